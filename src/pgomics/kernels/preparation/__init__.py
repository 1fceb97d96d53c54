"""Normalization, imputation, batch removal and collapsing. NaN is a missing cell."""

"""Derived datasets: selection, normalization, imputation, batch removal and collapsing."""

from pgomics.operations.preparation.replay import prepared_like

__all__ = ["prepared_like"]

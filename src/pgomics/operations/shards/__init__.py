"""Datasets whose cells lie on other servers."""

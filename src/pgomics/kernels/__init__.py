"""Numerical code: arrays in, arrays out. Knows no database."""

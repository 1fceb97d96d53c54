"""Correlation analyses.

`pairs` and `traits` hold the operations. `comparison` says which variables meet which, `filters`
says which pairs are wanted, and one of the engines computes them.
"""

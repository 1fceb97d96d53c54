"""Plots and the HTML report, from DataFrames. It knows no database."""

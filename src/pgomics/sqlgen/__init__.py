"""Builds SQL text; runs nothing."""

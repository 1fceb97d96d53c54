"""Quantization, and every perfect bicluster of a pattern."""

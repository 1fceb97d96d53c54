"""From a row per cell to a matrix."""

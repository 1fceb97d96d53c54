"""The singular value decomposition and the statistics built on it."""

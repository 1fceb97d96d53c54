"""`omics.bicluster`, and its stored results."""

"""Data conditioning, section 3.1 of the biclustering paper: from values to numbered levels."""

"""A file in, a matrix with annotations out. `stream.open_source` is the way in."""

"""A file in, a matrix with annotations out. `stream.open_matrix` is the way in.

Only the light modules are imported here, since the driver and the command start without Arrow.
"""

from pgomics.readers.options import ReadOptions

__all__ = ["LoadWarning", "ReadOptions"]


class LoadWarning(UserWarning):
    """A source was loaded, but something in it was renamed, left out or looks damaged."""

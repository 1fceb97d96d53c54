"""Driver methods."""

from pgomics.client.base import Handle


class LoadingMethods(Handle):
    """Methods of the connection."""

"""Driver methods."""

from pgomics.client.base import Handle


class EnrichmentMethods(Handle):
    """Methods of the connection."""

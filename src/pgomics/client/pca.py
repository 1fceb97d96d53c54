"""Driver methods."""

from pgomics.client.base import DatasetBase, Handle


class PcaMethods(DatasetBase):
    pass


class ModelMethods(Handle):
    """Methods of the connection."""

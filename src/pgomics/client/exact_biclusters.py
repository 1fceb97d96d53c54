"""Driver methods."""

from pgomics.client.base import DatasetBase


class ExactBiclusterMethods(DatasetBase):
    pass

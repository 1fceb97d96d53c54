"""Driver methods."""

from pgomics.client.base import DatasetBase


class RankedBiclusterMethods(DatasetBase):
    pass

"""Driver methods."""

from pgomics.client.base import DatasetBase


class CorrelationMethods(DatasetBase):
    pass

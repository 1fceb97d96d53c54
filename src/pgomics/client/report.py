"""Driver methods."""

from pgomics.client.base import DatasetBase


class ReportMethods(DatasetBase):
    pass

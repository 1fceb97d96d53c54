"""Driver methods for shards."""

import pandas as pd

from pgomics.client.base import DatasetBase, Handle


class ShardMethods(Handle):
    def add_shard(self, name: str, url: str, replace: bool = False) -> None:
        """Register a server that has pgomics installed. It takes a superuser.

        Args:
            name: The shard's name.
            url: How this server reaches it: postgresql://user:password@host:port/database.
            replace: Change the address of a shard of that name.
        """
        self._call("add_shard", locals())

    def drop_shard(self, name: str) -> None:
        """Forget a shard that no dataset uses.

        Args:
            name: The shard.
        """
        self._call("drop_shard", locals())

    def shards(self) -> pd.DataFrame:
        """The registered shards."""
        return self._session.sql("SELECT * FROM omics.shards ORDER BY name", None)

    def distribute_dataset(self, dataset: str | DatasetBase) -> pd.DataFrame:
        """Move a dataset's cells to the shards, and say how many genes each has.

        Args:
            dataset: The dataset.
        """
        return self._call("distribute_dataset", locals())

    def gather_dataset(self, dataset: str | DatasetBase) -> None:
        """Bring a dataset's cells back from the shards.

        Args:
            dataset: The dataset.
        """
        self._call("gather_dataset", locals())
        if self._session.plpython:
            self.sweep_shards()

    def sweep_shards(self) -> pd.DataFrame:
        """Delete what no dataset needs any more from each shard."""
        return self._call("sweep_shards", locals())

"""Driver methods for ranked biclusters and their stored results."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from pgomics.client.base import DatasetBase, Handle
from pgomics.operations.enrichment.universe import Match
from pgomics.operations.matrix import open_matrix
from pgomics.operations.ranked_biclusters.importing import COLUMNS, store_records
from pgomics.operations.ranked_biclusters.search import RankedPattern


class RankedBiclusterMethods(DatasetBase):
    def bicluster(
        self,
        pattern: RankedPattern = "auto",
        top: int = 100,
        min_genes: int = 3,
        min_samples: int = 3,
        max_residue: float | None = None,
        max_overlap: float = 0.25,
        anticorrelated: bool = True,
        seed: int = 0,
        result: str | None = None,
        replace: bool = False,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The most significant biclusters, best first.

        Args:
            pattern: What the biclusters look like; "auto" chooses for each.
            top: The most biclusters to return.
            min_genes: The fewest genes in a bicluster.
            min_samples: The fewest samples in a bicluster.
            max_residue: The largest mean squared residue, in the data's units squared.
            max_overlap: The largest Jaccard index of two biclusters' cells.
            anticorrelated: Whether genes may run against the others; they are then listed.
            seed: For the random starts.
            result: Also store the list under this name.
            replace: Whether it may take the place of a stored result.
        """
        return self._call("bicluster", locals())

    def store_biclusters(
        self, source: str | pd.DataFrame, result: str, replace: bool = False
    ) -> pd.DataFrame:
        """Store biclusters of this dataset as a result, such as some rows of `all_biclusters`.

        Args:
            source: A table, view or DataFrame with the columns genes and samples, and rank or id.
            result: The name to store them under.
            replace: Whether they may take the place of a stored result.
        """
        if isinstance(source, str):
            return self._call("store_biclusters", locals())
        records = pa.Table.from_pandas(source.filter(COLUMNS), preserve_index=False).to_pylist()
        with self._session.database() as db:
            matrix = open_matrix(db, self.name, self.owner)
            return pd.DataFrame(store_records(matrix, records, result, replace=replace))

    def enrich(
        self,
        genes: Sequence[str],
        collection: str,
        background: Sequence[str] | None = None,
        min_size: int = 1,
        max_size: int | None = None,
        match: Match = "auto",
        collection_owner: str | None = None,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """Test genes of this dataset for over-representation of each gene set.

        Args:
            genes: The genes, by name or symbol.
            collection: The gene sets.
            background: The genes that could have been chosen; by default all of the dataset.
            min_size: Test only sets with at least this many genes in the background.
            max_size: And at most this many.
            match: Whether the sets hold the genes' names or symbols; "auto" takes what fits more.
            collection_owner: Whose collection, if several have the name.
        """
        return self._call("enrich", locals())


class BiclusterResultMethods(Handle):
    """Methods of the connection. `owner` says whose result is meant, if several have the name."""

    def bicluster_results(self) -> pd.DataFrame:
        """The stored bicluster results that you can read."""
        return self._session.sql("SELECT * FROM omics.bicluster_results ORDER BY name, owner", None)

    def biclusters(
        self, result: str, owner: str | None = None, *, into: str | None = None
    ) -> pd.DataFrame:
        """The biclusters of a stored result."""
        return self._call("biclusters", locals())

    def bicluster_associations(
        self, result: str, owner: str | None = None, *, into: str | None = None
    ) -> pd.DataFrame:
        """Test each bicluster of a stored result against each sample annotation."""
        return self._call("bicluster_associations", locals())

    def drop_biclusters(self, result: str, if_exists: bool = False) -> None:
        """Delete a stored result of your own."""
        self._call("drop_biclusters", locals())

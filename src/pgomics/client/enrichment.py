"""Driver methods for gene sets and enrichment."""

import gzip
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from pgomics.client.ranked_biclusters import BiclusterResultMethods
from pgomics.errors import InvalidArgument, InvalidData, NotFound, nearest_hint
from pgomics.operations.enrichment.collections import GeneSet, store_collection
from pgomics.operations.enrichment.universe import Match


class EnrichmentMethods(BiclusterResultMethods):
    """Methods of the connection. `collection_owner` says whose collection is meant."""

    def load_gene_sets(
        self, path: str | os.PathLike[str], name: str | None = None, replace: bool = False
    ) -> pd.DataFrame:
        """Store the gene sets of a GMT file as a collection.

        Args:
            path: The file, in UTF-8; compressed if its name ends in .gz.
            name: Of the collection; by default the file's, without .gmt.
            replace: Whether it may take the place of a collection.
        """
        file = Path(path).expanduser()
        try:
            opener = gzip.open if file.suffix == ".gz" else open
            with opener(file, "rt", encoding="utf-8-sig") as text:
                gmt = text.read()
        except (OSError, EOFError, UnicodeDecodeError) as error:
            raise InvalidData(f'cannot read "{file}": {error}') from None
        if "\0" in gmt:
            raise InvalidData(f'"{file}" is not a text file')
        return self.import_gmt(
            name or file.name.removesuffix(".gz").removesuffix(".gmt"), gmt, replace
        )

    def import_gmt(self, name: str, gmt: str, replace: bool = False) -> pd.DataFrame:
        """Store gene sets from the contents of a GMT file; `load_gene_sets` takes a path."""
        return self._call("import_gmt", locals())

    def create_collection(
        self,
        name: str,
        source: str | pd.DataFrame | Mapping[str, Iterable[str]],
        set_column: str = "gene_set",
        gene_column: str = "gene",
        description_column: str | None = None,
        replace: bool = False,
    ) -> pd.DataFrame:
        """Store gene sets from a table with a row for each gene of each set.

        Args:
            name: Of the collection.
            source: A table, view or DataFrame; or the genes of each set by its name.
            set_column: The column with the names of the sets.
            gene_column: The column with the genes.
            description_column: A column that describes the sets.
            replace: Whether it may take the place of a collection.
        """
        if isinstance(source, str):
            return self._call("create_collection", locals())
        if isinstance(source, pd.DataFrame):
            sets = _sets_of_frame(source, set_column, gene_column, description_column)
        elif any(isinstance(genes, str) for genes in source.values()):
            raise InvalidArgument("the genes of each set must be a list of names")
        else:
            sets = [GeneSet(str(key), None, list(map(str, genes))) for key, genes in source.items()]
        with self._session.database() as db:
            return pd.DataFrame(store_collection(db, name, sets, replace=replace))

    def collections(self) -> pd.DataFrame:
        """The collections of gene sets that you can use."""
        return self._session.sql("SELECT * FROM omics.collections ORDER BY name, owner", None)

    def gene_sets(
        self, collection: str, collection_owner: str | None = None, *, into: str | None = None
    ) -> pd.DataFrame:
        """The sets of a collection."""
        return self._call("gene_sets", locals())

    def drop_collection(self, name: str, if_exists: bool = False) -> None:
        """Delete a collection of your own."""
        self._call("drop_collection", locals())

    def grant_collection(self, name: str, role: str) -> None:
        """Let a role and its members use a collection."""
        self._call("grant_collection", locals())

    def revoke_collection(self, name: str, role: str) -> None:
        """Take back what `grant_collection` gave."""
        self._call("revoke_collection", locals())

    def enrich(
        self,
        genes: Sequence[str],
        collection: str,
        background: Sequence[str] | None = None,
        dataset: str | None = None,
        min_size: int = 1,
        max_size: int | None = None,
        match: Match = "auto",
        collection_owner: str | None = None,
        owner: str | None = None,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """Test genes for over-representation of each gene set; see `Dataset.enrich`.

        Without `background` or `dataset`, the background is the dataset that has these genes, or
        failing that the collection's genes; a notice says which.
        """
        return self._call("enrich", locals())

    def enrich_biclusters(
        self,
        result: str,
        collection: str,
        max_fdr: float = 0.05,
        min_size: int = 1,
        max_size: int | None = None,
        match: Match = "auto",
        collection_owner: str | None = None,
        owner: str | None = None,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The gene sets that are enriched in each bicluster of a stored result.

        Args:
            result: The name given to `bicluster` or `store_biclusters`.
            collection: The gene sets.
            max_fdr: Return the sets up to this false discovery rate within each bicluster.
            min_size: Test only sets with at least this many genes in the dataset.
            max_size: And at most this many.
            match: Whether the sets hold the genes' names or symbols; "auto" takes what fits more.
            collection_owner: Whose collection, if several have the name.
            owner: Whose result, if several have the name.
        """
        return self._call("enrich_biclusters", locals())

    def bicluster_functions(
        self,
        result: str,
        collection: str,
        min_size: int = 1,
        max_size: int | None = None,
        match: Match = "auto",
        collection_owner: str | None = None,
        owner: str | None = None,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """By number of samples, how many biclusters have one function, none, both, or several.

        The arguments are those of `enrich_biclusters`.
        """
        return self._call("bicluster_functions", locals())


def _sets_of_frame(
    frame: pd.DataFrame, set_column: str, gene_column: str, description_column: str | None
) -> list[GeneSet]:
    columns = [set_column, gene_column, *([description_column] if description_column else [])]
    if unknown := [name for name in columns if name not in frame]:
        raise NotFound(
            f'the DataFrame has no column "{unknown[0]}"',
            hint=nearest_hint(unknown[0], map(str, frame.columns)),
        )
    # Entrez numbers stay whole, though a gap has made pandas hold them as floats.
    texts = frame[list(dict.fromkeys(columns))].convert_dtypes().astype("string")
    return [
        GeneSet(
            str(name),
            min(rows[description_column].dropna(), default=None) if description_column else None,
            sorted(rows[gene_column]),
        )
        for name, rows in texts.dropna(subset=[set_column, gene_column]).groupby(set_column)
    ]

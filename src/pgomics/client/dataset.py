"""A stored dataset."""

from collections.abc import Generator, Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pgomics.client.correlation import CorrelationMethods
from pgomics.client.exact_biclusters import ExactBiclusterMethods
from pgomics.client.pca import PcaMethods
from pgomics.client.pictures import PictureMethods
from pgomics.client.ranked_biclusters import RankedBiclusterMethods
from pgomics.client.report import ReportMethods
from pgomics.client.session import Session
from pgomics.errors import NotSupported
from pgomics.operations.limits import MOST_CELLS
from pgomics.operations.matrix import open_matrix

if TYPE_CHECKING:
    from anndata import AnnData


class Dataset(
    PictureMethods,
    CorrelationMethods,
    PcaMethods,
    ExactBiclusterMethods,
    RankedBiclusterMethods,
    ReportMethods,
):
    """A matrix in the database. Each method is the SQL function of the same name."""

    @classmethod
    def open(cls, session: Session, name: str, owner: str | None = None) -> Self:
        """Settles now whose dataset the name means, so that it cannot come to mean another's."""
        return cls(session, name, cls(session, name, owner).info["owner"])

    @property
    def info(self) -> dict[str, Any]:
        """Its row of `omics.datasets`."""
        rows = self._session.sql(
            """SELECT * FROM omics.datasets
               WHERE version = (SELECT omics_internal.version_of(%(name)s, %(owner)s))
                 AND omics_internal.version_of(%(name)s, %(owner)s) IS NOT NULL""",
            {"name": self.name, "owner": self.owner},
        )
        return {str(column): value for column, value in rows.to_dict("records")[0].items()}

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of genes and of samples."""
        info = self.info
        return info["n_genes"], info["n_samples"]

    def genes(self, *, into: str | None = None) -> pd.DataFrame:
        """Each gene with its annotations and the statistics of its observed cells."""
        return self._call("genes", locals())

    def samples(self, *, into: str | None = None) -> pd.DataFrame:
        """Each sample with its annotations and the statistics of its observed cells."""
        return self._call("samples", locals())

    def matrix(self, *, into: str | None = None) -> pd.DataFrame:
        """A row per gene with its values as an array. `to_pandas` gives the usual wide table."""
        return self._call("matrix", locals())

    def cells(self, *, into: str | None = None) -> pd.DataFrame:
        """A row per cell: gene, sample and value."""
        return self._call("cells", locals())

    def stream(self, function: str, /, **arguments: Any) -> Iterator[pd.DataFrame]:
        """The rows of `omics.<function>` on this dataset, some thousands at a time."""
        return self._session.stream(function, self._arguments(function, arguments))

    def to_pandas(self, genes: Sequence[str] | None = None) -> pd.DataFrame:
        """The matrix as genes × samples, NaN for a missing cell.

        Args:
            genes: Only these genes, by name or symbol.
        """
        genes = [genes] if isinstance(genes, str) else genes
        (whole,) = self._wide_tables(genes, MOST_CELLS)
        return whole

    def _wide_tables(
        self, genes: Sequence[str] | None, most_cells: int
    ) -> Generator[pd.DataFrame, None, None]:
        """One or more runs of genes. A transaction stays open until the last has been taken."""
        with self._session.reading() as db:
            matrix = open_matrix(db, self.name, self.owner)
            chosen = np.arange(matrix.n_genes) if genes is None else matrix.gene_positions([*genes])
            names = pd.Index(matrix.genes, name="gene")
            samples = pd.Index(matrix.samples, name="sample")
            step = max(1, most_cells // matrix.n_samples)
            for part in np.split(chosen, range(step, len(chosen), step)):
                yield pd.DataFrame(matrix.read(part), names[part], samples, copy=False)

    def to_anndata(self) -> "AnnData":
        """The matrix as samples × genes, with the annotations in `obs` and `var`."""
        try:
            from anndata import AnnData
        except ImportError:
            raise NotSupported(
                "the package anndata is not installed", hint="Run: pip install 'pgomics[h5ad]'"
            ) from None
        values = self.to_pandas().to_numpy().T
        return AnnData(values, obs=self.sample_annotations(), var=self.gene_annotations())

    def refresh(self) -> pd.DataFrame:
        """Rebuild it from its source, and say what changed."""
        return self._call("refresh_dataset", {"name": self})

    def add_samples(
        self, source: str | None = None, from_dataset: "str | Dataset | None" = None
    ) -> pd.DataFrame:
        """Append new samples, by default those that its source table has gained.

        Args:
            source: Another table with a row per cell, and the columns of its own.
            from_dataset: A dataset to take all the samples of.
        """
        return self._call("add_samples", locals())

    def drop(self) -> None:
        """Delete it."""
        self._call("drop_dataset", {"name": self})

    def __repr__(self) -> str:
        info = self.info
        return (
            f"<Dataset {self.name!r}: {info['n_genes']:,} genes × {info['n_samples']:,} samples,"
            f" {info['n_missing']:,} cells missing>"
        )

    def _repr_html_(self) -> str:
        first = self._session.sql(
            "SELECT gene FROM omics.matrix(%s, %s) LIMIT 5", [self.name, self.owner]
        )
        head = self.to_pandas(list(first["gene"])).to_html(max_cols=10)
        return f"<p>{escape(repr(self)[1:-1])}</p>{head}"

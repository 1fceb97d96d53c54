"""Commands that move data in and out."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from pgomics.cli.binding import forwards
from pgomics.cli.output import Output
from pgomics.cli.results import announce
from pgomics.cli.terminal import Terminal
from pgomics.client.connection import Connection
from pgomics.client.dataset import Dataset
from pgomics.client.frames import vertical

FOR_PYTHON_ONLY = ("source", "genes", "samples")
_EXPORTED_CELLS = 2_000_000  # At a time.
_DATASET_COLUMNS = ["name", "n_genes", "n_samples", "n_missing", "looks_like", "owner", "source"]


@forwards(Connection.load, but=FOR_PYTHON_ONLY)
def load(db: Connection, terminal: Terminal, files: list[Path], **options: Any) -> None:
    """Store an expression matrix, with its annotations, as a dataset.

    The format is told from the content: TSV, CSV, xlsx, Parquet, GEO, GCT, PCL, CDT,
    featureCounts, HTSeq, 10x or h5ad, plain or compressed. A load that fails stores nothing.

    Args:
        files: A file, several, a folder or an archive; - is standard input.
    """
    files = [Path("/dev/stdin") if file == Path("-") else file for file in files]
    announce(terminal, db.load(files if len(files) > 1 else files[0], **options))


def datasets(db: Connection, out: Output) -> None:
    """The datasets that you own or that are shared with you."""
    rows = db.datasets()
    out.write(rows[_DATASET_COLUMNS] if out.format == "table" else rows)


def export(
    ds: Dataset, out: Output, genes: Sequence[str] | None = None, long: bool = False
) -> None:
    """Write a dataset's matrix: a row for each gene, and a column for each sample.

    Args:
        genes: Only these genes, by name or symbol.
        long: Write a row for each cell: gene, sample and value.
    """
    with closing(ds._wide_tables(genes, _EXPORTED_CELLS)) as tables:
        out.write(map(vertical if long else _with_index, tables))


def genes(ds: Dataset, out: Output) -> None:
    """Each gene with the statistics of its observed cells, and its annotations."""
    out.write(_with_annotations(ds.genes(), ds.gene_annotations(), "gene"))


def samples(ds: Dataset, out: Output) -> None:
    """Each sample with the statistics of its observed cells, and its annotations."""
    out.write(_with_annotations(ds.samples(), ds.sample_annotations(), "sample"))


def sql(db: Connection, out: Output, query: str) -> None:
    """Run SQL, and write its rows in any format.

    Args:
        query: One or more statements; the rows are those of the last.
    """
    if len((rows := db.sql(query)).columns):
        out.write(rows)


def _with_index(wide: pd.DataFrame) -> pd.DataFrame:
    return wide.reset_index(allow_duplicates=True)


def _with_annotations(rows: pd.DataFrame, annotations: pd.DataFrame, key: str) -> pd.DataFrame:
    return rows.drop(columns="annotations").join(annotations, on=key, rsuffix="_annotation")

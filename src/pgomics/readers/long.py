"""Long tables, with a row for each gene in each sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pgomics.errors import InvalidData, quoted_list
from pgomics.readers.grid import Columns
from pgomics.readers.header import Table
from pgomics.readers.limits import check_shape
from pgomics.readers.matrix import Annotations, Floats, GeneBlock, Integers, RawMatrix, gene_block
from pgomics.readers.names import unique_names
from pgomics.readers.numbers import Numbers, blank_missing
from pgomics.readers.spool import CellSpool, Positions
from pgomics.text import excerpt


def read_long(table: Table, columns: Columns) -> RawMatrix:
    grid = table.grid
    genes, samples = Positions[str](), Positions[str]()
    titles = unique_names([table.title(column) for column in columns.texts[2:]])
    of_genes, of_samples = _Dependents(titles), _Dependents(titles)
    spool = CellSpool(grid.reading)
    for (gene_names, sample_names, *others), values in grid.batches(columns):
        rows, places = _positions(genes, gene_names), _positions(samples, sample_names)
        check_shape(grid.label, len(genes), len(samples))
        spool.add(rows, places, blank_missing(values[:, 0], grid.reading.options.missing))
        of_genes.update(rows, others)
        of_samples.update(places, others)
    for column, keys in zip(columns.texts, (genes, samples), strict=False):
        if "" in keys:
            raise InvalidData(
                f"column {excerpt(table.title(column))} of {grid.label} has an empty name",
                hint="Name the gene and the sample in every row.",
            )
    traits = of_samples.annotations(grid.numbers)
    properties = {t: c for t, c in of_genes.annotations(grid.numbers).items() if t not in traits}
    if unused := [title for title in titles if title not in traits and title not in properties]:
        grid.reading.note(f"left out, as they describe no gene or sample: {quoted_list(unused)}")
    blocks = _pivot(table, spool, list(genes), list(samples), properties)
    return RawMatrix(grid.label, list(samples), blocks, traits)


def _positions(known: Positions[str], names: pa.Array) -> Integers:
    encoded = names.dictionary_encode()
    indices: NDArray[np.int32] = encoded.indices.to_numpy()
    return known.of(encoded.dictionary.to_pylist())[indices]


class _Dependents:
    """The columns that have so far had one value for each key, and those values."""

    def __init__(self, titles: list[str]) -> None:
        self._titles = titles
        self._values = {column: pa.array([], pa.string()) for column in range(len(titles))}

    def update(self, keys: Integers, columns: list[pa.Array]) -> None:
        if not self._values:
            return
        distinct, first_rows = np.unique(keys, return_index=True)
        for column, known in list(self._values.items()):
            added = columns[column].take(first_rows[distinct >= len(known)])
            self._values[column] = pa.concat_arrays([known, added])
            if not self._values[column].take(keys).equals(columns[column]):
                del self._values[column]

    def annotations(self, numbers: Numbers) -> Annotations:
        return {
            self._titles[column]: numbers.with_points([cell or None for cell in values.to_pylist()])
            for column, values in self._values.items()
        }


def _pivot(
    table: Table, spool: CellSpool, genes: list[str], samples: list[str], properties: Annotations
) -> Iterator[GeneBlock]:
    options = table.grid.reading.options
    absent = 0.0 if options.absent == "zero" else np.nan
    for rows, cells in spool.blocks(len(genes), len(samples)):
        block = np.full((len(genes[rows]), len(samples)), absent)
        places = flat_places(cells, rows, len(samples))
        values = cells["value"]
        counts = np.bincount(places, minlength=1)
        if counts.max() > 1:
            if options.duplicates == "error":
                row, sample = divmod(int(np.argmax(counts > 1)), len(samples))
                raise InvalidData(
                    f"{table.grid.label} has {counts[counts > 1][0]} values for gene "
                    f"{excerpt(genes[rows][row])} in sample {excerpt(samples[sample])}",
                    hint="Pass duplicates='mean' to average them (or 'median', 'max', 'sum').",
                )
            places, values = _merge(places, values, options.duplicates)
        block.reshape(-1)[places] = values
        yield gene_block(genes, properties, rows, block)


def flat_places(cells: NDArray[Any], rows: slice, n_samples: int) -> Integers:
    """Where spooled cells lie in the flattened block of `rows`."""
    places: Integers = (cells["gene"].astype(np.int64) - rows.start) * n_samples + cells["sample"]
    return places


def _merge(places: Integers, values: Floats, rule: str) -> tuple[Integers, Floats]:
    import pandas as pd

    groups = pd.Series(values).groupby(places)
    merged = groups.agg(rule).where(groups.count() > 0)
    return merged.index.to_numpy(), merged.to_numpy()

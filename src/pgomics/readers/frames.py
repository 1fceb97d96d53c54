"""Tables whose columns have types: Parquet files and data frames."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgomics.errors import InvalidData
from pgomics.readers.delimited import as_matrix
from pgomics.readers.files import label_of, library_errors
from pgomics.readers.grid import HEAD_CELLS, HEAD_ROWS, Batch, Columns, Grid, Row
from pgomics.readers.header import Table
from pgomics.readers.limits import check_cells
from pgomics.readers.matrix import BLOCK_CELLS, Annotations, Reading
from pgomics.readers.names import unique_names
from pgomics.readers.vocabulary import NAME_WORDS

if TYPE_CHECKING:
    import pandas as pd

FRAME_LABEL = "the data frame"
BatchSource = Callable[[int], Iterator[pa.RecordBatch]]
"""Gives a table's rows from the start, so many at a time."""


class ArrowGrid(Grid):
    def __init__(self, label: str, source: BatchSource, width: int, reading: Reading) -> None:
        self._source = source
        n_rows = min(max(HEAD_ROWS.start, HEAD_CELLS // width), HEAD_ROWS[-1])
        with library_errors(label):
            first = next(source(n_rows), None)
            self._types = [column.type for column in first or ()]
            columns = [as_text(column).to_pylist() for column in first or ()]
        rows = (Row(line, list(cells)) for line, cells in enumerate(zip(*columns, strict=True), 1))
        super().__init__(label, rows, reading)

    def is_integer_typed(self, column: int) -> bool:
        return bool(self._types) and bool(pa.types.is_integer(self._types[column]))

    def _batches(self, columns: Columns) -> Iterator[Batch]:
        n_before = 0
        with library_errors(self.label):
            for batch in self._source(max(256, BLOCK_CELLS // len(columns.names))):
                numbers = [self._numbers(batch[c], c, n_before, columns) for c in columns.values]
                values = as_matrix(pa.table(numbers, names=[""] * len(numbers)))
                yield Batch([as_text(batch[column]) for column in columns.texts], values)
                n_before += len(batch)

    def _numbers(self, cells: pa.Array, column: int, n_before: int, columns: Columns) -> pa.Array:
        kind = cells.type
        if pa.types.is_floating(kind) or pa.types.is_integer(kind):
            return cells.cast(pa.float64(), safe=False)
        numbered = enumerate(as_text(cells).to_pylist(), n_before + 1)
        parsed = [self._parse_cell(cell.strip(), line, column, columns) for line, cell in numbered]
        return pa.array(parsed, pa.float64())


def as_text(cells: pa.Array) -> pa.Array:
    """Any column as strings, empty for null."""
    if pa.types.is_nested(cells.type):
        return pa.array(["" if cell is None else str(cell) for cell in cells.to_pylist()], "string")
    return pc.fill_null(cells.cast(pa.string()), "")


def parquet_table(path: Path, reading: Reading) -> Table:
    import pyarrow.parquet as pq

    label = label_of(path)
    with library_errors(label):
        file = reading.resources.enter_context(pq.ParquetFile(path))
        names = file.schema_arrow.names
        stored = file.schema_arrow.pandas_metadata or {}
        # pandas writes its index after the columns, and gives an unnamed one a stand-in name.
        index = [names.index(n) for n in stored.get("index_columns", ()) if isinstance(n, str)]
        order = index + sorted(set(range(len(names))).difference(index))
        names = ["" if names[c].startswith("__index_level_") else names[c] for c in order]
        check_cells(label, file.metadata.num_rows * len(names))

    def source(n_rows: int) -> Iterator[pa.RecordBatch]:
        return (batch.select(order) for batch in file.iter_batches(n_rows) if len(batch))

    return _table(label, source, names, len(index), reading)


def frame_table(frame: "pd.DataFrame", reading: Reading) -> Table:
    index = frame.index
    names = ["_".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
    arrays = [_as_arrow(column) for _, column in frame.items()]
    n_keys = 0 if _has_idle_index(frame, names) else index.nlevels
    keys = [_as_arrow(index.get_level_values(level)) for level in range(n_keys)]
    names = ["" if name is None else str(name) for name in index.names[:n_keys]] + names
    whole = pa.record_batch(keys + arrays, names=[""] * len(names))

    def source(n_rows: int) -> Iterator[pa.RecordBatch]:
        return (whole.slice(start, n_rows) for start in range(0, len(whole), n_rows))

    return _table(FRAME_LABEL, source, names, n_keys, reading)


def _has_idle_index(frame: "pd.DataFrame", names: list[str]) -> bool:
    """Whether the index is pandas' default, and a column could name the rows."""
    from pandas import RangeIndex
    from pandas.api.types import is_numeric_dtype

    if frame.index.name is not None or not isinstance(frame.index, RangeIndex) or not names:
        return False
    return names[0] in NAME_WORDS or not all(map(is_numeric_dtype, frame.dtypes))


def _table(
    label: str, source: BatchSource, names: list[str], n_keys: int, reading: Reading
) -> Table:
    if not names:
        raise InvalidData(f"{label} has no columns")
    grid = ArrowGrid(label, source, len(names), reading)
    table = Table(grid, names, name_column=0 if n_keys else None, index_columns=range(n_keys))
    # Filtering or sorting a frame leaves its old row numbers in the index.
    is_numbered = n_keys == 1 and not names[0] and grid.is_integer_typed(0)
    if is_numbered and len(names) > 2 and names[1] in NAME_WORDS:
        table.name_column = 1
    return table


def _as_arrow(column: Any) -> pa.Array:
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of mixed types
        array = pa.array(frame_texts(column), pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def frame_texts(column: Any) -> list[str | None]:
    """A series or an index as text. A gap turns whole numbers into floats; they stay whole here."""
    return [
        None if is_missing else _plain_text(value)
        for value, is_missing in zip(column.array, np.asarray(column.isna()), strict=True)
    ]


def _plain_text(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def frame_annotations(frame: "pd.DataFrame") -> Annotations:
    titles = unique_names([str(name) for name in frame.columns])
    return dict(zip(titles, (frame_texts(column) for _, column in frame.items()), strict=True))

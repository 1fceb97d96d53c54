"""Builds DataFrames from what the server sends: the rows or the CSV of a query."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from pgomics.sqlgen.wrappers import Field

ARROW_TYPES = {
    "double precision": pa.float64(),
    "real": pa.float64(),
    "numeric": pa.float64(),
    "smallint": pa.int64(),
    "integer": pa.int64(),
    "bigint": pa.int64(),
    "boolean": pa.bool_(),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}


def frame_from_rows(rows: Sequence[Sequence[Any]], names: Sequence[str]) -> pd.DataFrame:
    """pandas would turn integers with a NULL among them into floats, and round large ones."""
    frame = pd.DataFrame(rows, columns=list(names))
    for number, (_, values) in enumerate(frame.items()):
        known = values.first_valid_index() if values.dtype == float else None
        if isinstance(known, int) and type(rows[known][number]) is int:
            frame.isetitem(number, pd.array([row[number] for row in rows], "Int64"))
    return frame


def vertical(wide: pd.DataFrame) -> pd.DataFrame:
    """The rows of `omics.cells` from a matrix of genes × samples."""
    n_genes, n_samples = wide.shape
    cells = {
        "gene": wide.index.to_numpy().repeat(n_samples),
        "sample": np.tile(wide.columns.to_numpy(), n_genes),
        "value": wide.to_numpy().ravel(),
    }
    return pd.DataFrame(cells, copy=False)


def csv_expression(column: str, type_: str) -> str:
    """How a query's column is written so that `frame_from_csv` can read it."""
    if _is_json(type_):
        return f"pg_catalog.to_jsonb({column})"
    if type_.startswith("timestamp"):
        return f"pg_catalog.to_jsonb({column}) OPERATOR(pg_catalog.#>>) '{{}}'"
    return column


def frame_from_csv(text: bytes, columns: Sequence[Field]) -> pd.DataFrame:
    keys = [column.name for column in columns]
    types = [ARROW_TYPES.get(column.type, pa.string()) for column in columns]
    schema = pa.schema(zip(keys, types, strict=True))
    table = schema.empty_table()
    if text:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=2**26),
            pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=schema,
                null_values=[""],
                true_values=["t"],
                false_values=["f"],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    pairs = zip(columns, table.columns, strict=True)
    return pd.DataFrame({c.name: series_of(values, c.type) for c, values in pairs}, copy=False)


def _is_json(type_: str) -> bool:
    return type_.endswith("[]") or type_ in ("json", "jsonb")


def series_of(values: Any, type_: str) -> "pd.Series[Any]":
    if _is_json(type_):
        parsed = json.loads(f"[{','.join(values.fill_null('null').to_pylist())}]")
        return pd.Series(np.fromiter(parsed, object, len(parsed)), copy=False)
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    mapper = nullable.get if values.null_count else None
    series: pd.Series[Any] = values.to_pandas(types_mapper=mapper)
    return series

"""Builds DataFrames from what the server sends: encoded batches, or the CSV of a query."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pgomics.operations.batches import NULL_INTEGER
from pgomics.sqlgen.wrappers import NAME_SEPARATOR, Field

_ARROW_TYPES = {
    "double precision": pa.float64(),
    "real": pa.float64(),
    "numeric": pa.float64(),
    "smallint": pa.int64(),
    "integer": pa.int64(),
    "bigint": pa.int64(),
    "boolean": pa.bool_(),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}


def frame_from_batches(
    batches: Iterable[Sequence[bytes]], columns: Sequence[Field]
) -> pd.DataFrame:
    """Undoes `operations.batches.Encoder`."""
    pieces: list[list[Any]] = [[] for _ in columns]
    for batch in batches:
        for piece, payload, column in zip(pieces, batch, columns, strict=True):
            piece.append(_decode(payload, column.type))
    data = {}
    for piece, (name, type_) in zip(pieces, columns, strict=True):
        values = pa.chunked_array(piece, None if piece else _ARROW_TYPES.get(type_, pa.string()))
        if type_ == "text[]":
            lists = [text and text.split(NAME_SEPARATOR) for text in values.to_pylist()]
            data[name] = pd.Series([[] if names == "" else names for names in lists], dtype=object)
        elif type_.endswith("[]"):
            data[name] = _series(_brackets(values), type_)
        else:
            data[name] = _series(values, type_)
    return pd.DataFrame(data, copy=False)


def frame_from_rows(rows: Sequence[Sequence[Any]], names: Sequence[str]) -> pd.DataFrame:
    """pandas would turn integers with a NULL among them into floats, and round large ones."""
    frame = pd.DataFrame(rows, columns=list(names))
    for number, (_, values) in enumerate(frame.items()):
        known = values.first_valid_index() if values.dtype == float else None
        if isinstance(known, int) and type(rows[known][number]) is int:
            frame.isetitem(number, pd.array([row[number] for row in rows], "Int64"))
    return frame


def csv_expression(column: str, type_: str) -> str:
    """How a query's column is written so that `frame_from_csv` can read it."""
    if _is_json(type_):
        return f"pg_catalog.to_jsonb({column})"
    if type_.startswith("timestamp"):
        return f"pg_catalog.to_jsonb({column}) OPERATOR(pg_catalog.#>>) '{{}}'"
    return column


def frame_from_csv(text: bytes | bytearray, columns: Sequence[Field]) -> pd.DataFrame:
    keys = [str(number) for number in range(len(columns))]
    types = [_ARROW_TYPES.get(column.type, pa.string()) for column in columns]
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
    series = [_series(values, c.type) for values, c in zip(table.columns, columns, strict=True)]
    return pd.concat(series, axis=1).set_axis([column.name for column in columns], axis=1)


def _decode(payload: bytes, type_: str) -> Any:
    if type_ == "double precision":
        return pa.array(np.frombuffer(payload, np.float64))
    if type_ == "integer":
        integers = np.frombuffer(payload, np.int32)
        return pa.array(integers.astype(np.int64), mask=integers == NULL_INTEGER)
    separator, null, body = payload[:1], payload[1:2], payload[2:]
    texts = pc.split_pattern(pa.array([body]), separator).flatten().cast(pa.string())
    if null in body:
        texts = pc.if_else(pc.equal(texts, null.decode()), None, texts)
    if type_ == "boolean":
        return pc.equal(texts, "t")
    return texts.cast(_ARROW_TYPES.get(type_, pa.string()))


def _brackets(literals: Any) -> Any:
    return pc.replace_substring(pc.replace_substring(literals, "{", "["), "}", "]")


def _is_json(type_: str) -> bool:
    return type_.endswith("[]") or type_ in ("json", "jsonb")


def _series(values: Any, type_: str) -> "pd.Series[Any]":
    if _is_json(type_):
        return pd.Series([text and json.loads(text) for text in values.to_pylist()], dtype=object)
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    mapper = nullable.get if values.null_count else None
    series: pd.Series[Any] = values.to_pandas(types_mapper=mapper)
    return series

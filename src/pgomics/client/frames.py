"""Builds DataFrames from what the server sends: encoded batches, or the CSV of a query."""

import gc
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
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
            data[name] = _name_lists(values)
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


def vertical(wide: pd.DataFrame) -> pd.DataFrame:
    """The rows of `omics.cells` from a matrix of genes × samples."""
    n_genes, n_samples = wide.shape
    cells = {
        "gene": wide.index.repeat(n_samples),
        "sample": wide.columns.take(np.tile(np.arange(n_samples), n_genes)),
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


def _name_lists(joined: pa.ChunkedArray) -> "pd.Series[Any]":
    """The lists share one string for each name, which spares most of their time and memory."""
    lists: list[list[str] | None] = []
    with _without_garbage_collection():
        for chunk in joined.chunks:
            split = pc.split_pattern(chunk, NAME_SEPARATOR)
            coded = split.values.dictionary_encode()
            names = np.array(coded.dictionary.to_pylist(), object)[coded.indices].tolist()
            bounds = split.offsets.to_numpy().tolist()
            part = list(map(names.__getitem__, map(slice, bounds, bounds[1:])))
            for row in np.flatnonzero(pc.equal(chunk.fill_null(""), "")):
                part[row] = [] if chunk[row].is_valid else None
            lists += part
        return pd.Series(np.fromiter(lists, object, len(lists)), copy=False)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The collector would walk a growing heap again and again, looking for cycles in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _brackets(literals: Any) -> Any:
    return pc.replace_substring(pc.replace_substring(literals, "{", "["), "}", "]")


def _is_json(type_: str) -> bool:
    return type_.endswith("[]") or type_ in ("json", "jsonb")


def _series(values: Any, type_: str) -> "pd.Series[Any]":
    if _is_json(type_):
        parsed = json.loads(f"[{','.join(values.fill_null('null').to_pylist())}]")
        return pd.Series(np.fromiter(parsed, object, len(parsed)), copy=False)
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    mapper = nullable.get if values.null_count else None
    series: pd.Series[Any] = values.to_pandas(types_mapper=mapper)
    return series

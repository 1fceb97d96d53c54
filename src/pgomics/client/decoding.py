"""Builds DataFrames from the batches of an operation: undoes `operations.batches.Encoder`."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pgomics.client.frames import ARROW_TYPES, series_of
from pgomics.operations.batches import NULL_INTEGER, NUMBERED
from pgomics.sqlgen.wrappers import NAME_SEPARATOR, Field

Objects = NDArray[np.object_]


class Decoder:
    """For the batches of one call, in order. The rows share one string for each name."""

    def __init__(self, columns: Sequence[Field]) -> None:
        self._columns = columns
        self._names: dict[str, Objects] = {}

    def frame(self, batches: Iterable[Sequence[bytes]]) -> pd.DataFrame:
        pieces: dict[Field, list[NDArray[Any]]] = {column: [] for column in self._columns}
        for batch in batches:
            with _without_garbage_collection():
                for column, payload in zip(self._columns, batch, strict=True):
                    pieces[column].append(self._decode(payload, *column))
        data = {name: _series(piece, type_) for (name, type_), piece in pieces.items()}
        return pd.DataFrame(data, copy=False)

    def _decode(self, payload: bytes, column: str, type_: str) -> NDArray[Any]:
        if type_ in ("double precision", "integer"):
            return np.frombuffer(payload, np.int32 if type_ == "integer" else np.float64)
        if payload.startswith(NUMBERED):
            return self._named(payload, column)
        texts = _texts(payload)
        if type_ == "text[]":
            return np.fromiter(map(_split, texts), object, len(texts))
        return texts

    def _named(self, payload: bytes, column: str) -> Objects:
        n_bytes, n_offsets = np.frombuffer(payload, np.int32, 2, offset=1).tolist()
        if n_bytes or column not in self._names:
            self._names[column] = _texts(payload[9 : 9 + n_bytes])
        numbers = np.frombuffer(payload, np.int32, offset=9 + n_bytes)
        names: Objects = self._names[column].take(numbers[n_offsets:])
        if not n_offsets:
            return names
        bounds = numbers[:n_offsets].tolist()
        lists = map(names.tolist().__getitem__, map(slice, bounds, bounds[1:]))
        return np.fromiter(lists, object, n_offsets - 1)


def _texts(payload: bytes) -> Objects:
    text = payload.decode()
    separator, null, body = text[:1], text[1:2], text[2:]
    texts = np.array(body.split(separator) if text else [], object)
    if null in body:
        texts[texts == null] = None
    return texts


def _split(names: str | None) -> list[str] | None:
    return None if names is None else names.split(NAME_SEPARATOR) if names else []


def _series(pieces: list[NDArray[Any]], type_: str) -> "pd.Series[Any]":
    if type_ == "double precision":
        return pd.Series(np.concatenate([np.empty(0), *pieces]), copy=False)
    if type_ == "integer":
        integers = np.concatenate([np.empty(0, np.int64), *pieces])
        nulls = integers == NULL_INTEGER
        return pd.Series(
            pd.arrays.IntegerArray(integers, nulls) if nulls.any() else integers, copy=False
        )
    objects = np.concatenate([np.empty(0, object), *pieces])
    if type_ in ("text", "text[]"):
        return pd.Series(objects, copy=False)
    texts = pa.array(objects, pa.string())
    if type_.endswith("[]"):
        texts = pc.replace_substring(pc.replace_substring(texts, "{", "["), "}", "]")
    if type_ == "boolean":
        texts = pc.equal(texts, "t")
    return series_of(texts.cast(ARROW_TYPES.get(type_, pa.string())), type_)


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

"""What an operation yields: batches of columns, and their encoding for the way into SQL.

`sqlgen/wrappers.py` decodes them in SQL, and `client/decoding.py` in the driver.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgomics.errors import InvalidData
from pgomics.sqlgen.wrappers import NAME_SEPARATOR, Field

NULL_INTEGER = -(2**31)
# No separator, which is what texts begin with otherwise.
NUMBERED = b"\0"

# Small enough that the copies on the way to a row stay in the processor's cache.
_ROWS_PER_PIECE = 16_384
_NAMES_PER_PIECE = 131_072
_SPARE_CHARACTERS = [chr(code) for code in range(30, 0, -1)]


@dataclass(frozen=True)
class Names:
    """A text column: `names[p]` for each zero-based position p. Names are never NULL."""

    positions: NDArray[np.integer[Any]]
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.positions)


@dataclass(frozen=True)
class NameLists:
    """A text[] column: row i holds the names at `positions[offsets[i]:offsets[i + 1]]`."""

    offsets: NDArray[np.integer[Any]]
    positions: NDArray[np.integer[Any]]
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.offsets) - 1


Column = NDArray[Any] | Names | NameLists | Sequence[Any]
Batch = Mapping[str, Column]
Batches = Iterator[Batch]


def one_row(**values: object) -> Batch:
    return {name: [value] for name, value in values.items()}


class Encoder:
    """Turns the batches of one call into a bytes value per declared column.

    If `numbered`, names go as their positions, which only the driver decodes: `NUMBERED`, the
    length of the names and the number of offsets, the names if they are new to the column, any
    offsets, and the positions.
    """

    def __init__(self, columns: Sequence[Field], numbered: bool = False) -> None:
        self._columns, self._numbered = columns, numbered
        self._sent: dict[str, Sequence[str]] = {}
        self._vocabularies: dict[int, _Vocabulary] = {}

    def encode(self, batch: Batch) -> Iterator[list[bytes]]:
        if len(self._columns) == 1:
            values = list(batch.values())
        else:
            values = [batch[column.name] for column in self._columns]
        if len({len(column) for column in values}) != 1:
            raise ValueError("the columns of a batch differ in length")
        for rows in _pieces(values):
            yield [
                self._encode_column(column, rows, *declared)
                for column, declared in zip(values, self._columns, strict=True)
            ]

    def _encode_column(self, column: Column, rows: slice, name: str, type_: str) -> bytes:
        if self._numbered and isinstance(column, Names | NameLists):
            return self._number(column, rows, name)
        if isinstance(column, Names):
            return self._vocabulary(column.names).join(column.positions[rows])
        if isinstance(column, NameLists):
            offsets = column.offsets[rows.start : rows.stop + 1]
            return self._vocabulary(column.names).join_lists(offsets, column.positions)
        values = column[rows]
        if type_ == "double precision":
            return np.asarray(values, dtype=np.float64).tobytes()
        if type_ == "integer":
            return _integers(values).tobytes()
        listed = values.tolist() if isinstance(values, np.ndarray) else values
        return encode_texts([_as_text(value, type_) for value in listed])

    def _number(self, column: Names | NameLists, rows: slice, name: str) -> bytes:
        names = b"" if self._sent.get(name) is column.names else encode_texts(column.names)
        self._sent[name] = column.names
        offsets = column.positions[:0]
        if isinstance(column, NameLists):
            offsets = column.offsets[rows.start : rows.stop + 1]
            rows, offsets = slice(offsets[0], offsets[-1]), offsets - offsets[0]
        parts = [len(names), len(offsets)], offsets, column.positions[rows]
        sizes, *numbers = (np.asarray(part, np.int32).tobytes() for part in parts)
        return b"".join([NUMBERED, sizes, names, *numbers])

    def _vocabulary(self, names: Sequence[str]) -> "_Vocabulary":
        if id(names) not in self._vocabularies:
            self._vocabularies[id(names)] = _Vocabulary(names)
        return self._vocabularies[id(names)]


def encode_texts(values: Sequence[str | None]) -> bytes:
    """The form that `omics_internal.texts` reads."""
    if not values:
        return b""
    separator, null = _spare_characters("".join(filter(None, values)))
    body = separator.join([null if value is None else value for value in values])
    return (separator + null + body).encode()


def _spare_characters(text: str) -> tuple[str, str]:
    """Two control characters that `text` lacks: a separator and a marker for NULL."""
    spare = (character for character in _SPARE_CHARACTERS if character not in text)
    separator, null = next(spare, None), next(spare, None)
    if separator is None or null is None or "\0" in text:
        raise InvalidData("text holds binary data", hint="Remove its control characters.")
    return separator, null


class _Vocabulary:
    """The names of one axis, ready to be gathered by position."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = np.array(names, dtype=object)
        self._keep_alive = names  # The encoder knows it by its id.
        self._separator, null = _spare_characters("".join(names))
        self._header = self._separator + null

    def join(self, positions: NDArray[Any]) -> bytes:
        return (self._header + self._separator.join(self._names[positions].tolist())).encode()

    def join_lists(self, offsets: NDArray[Any], positions: NDArray[Any]) -> bytes:
        names = self._names[positions[offsets[0] : offsets[-1]]].tolist()
        bounds = (offsets - offsets[0]).tolist()
        lists = map(names.__getitem__, map(slice, bounds, bounds[1:]))
        return (self._header + self._separator.join(map(NAME_SEPARATOR.join, lists))).encode()


def _pieces(columns: Sequence[Column]) -> Iterator[slice]:
    n_rows, start = len(columns[0]), 0
    lists = [column.offsets for column in columns if isinstance(column, NameLists)]
    while start < n_rows:
        stops = [int(np.searchsorted(o, int(o[start]) + _NAMES_PER_PIECE)) for o in lists]
        stop = min(n_rows, start + _ROWS_PER_PIECE, *stops)
        yield slice(start, stop)
        start = stop


def _integers(values: NDArray[Any] | Sequence[Any]) -> NDArray[np.int32]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        return values.astype(np.int32, copy=False)
    return np.nan_to_num(np.asarray(values, dtype=np.float64), nan=NULL_INTEGER).astype(np.int32)


def _as_text(value: Any, type_: str) -> str | None:
    if value is None:
        return None
    if type_ == "text[]":
        return NAME_SEPARATOR.join(value)
    if type_ == "jsonb":
        return json.dumps(value, allow_nan=False)
    if type_ == "boolean":
        return "t" if value else "f"
    if type_.endswith("[]"):
        elements = json.dumps(np.asarray(value).tolist()).replace("NaN", "null")
        return elements.replace("[", "{").replace("]", "}")
    return str(value)

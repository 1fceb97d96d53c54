"""Rows of cells, whatever holds them: a look at the first ones, then batches of them all."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pgomics.errors import InvalidData
from pgomics.readers.limits import check_idle_lines
from pgomics.readers.matrix import BLOCK_CELLS, Floats, Reading
from pgomics.readers.numbers import SPREADSHEET_ERROR, Numbers, is_ambiguous, looks_numeric
from pgomics.text import counted, excerpt, shortened

HEAD_CELLS = 12_000
_MOST_SPELLINGS = 200
HEAD_ROWS = range(24, 1001)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def width(self) -> int:
        """The number of cells up to the last that is filled."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1]), 0)


@dataclass(frozen=True)
class Columns:
    """A table's column names, and which columns to read as text and which as numbers."""

    names: Sequence[str]
    texts: Sequence[int]
    values: Sequence[int]


class Batch(NamedTuple):
    """Consecutive rows: a string array for each text column, and the numbers as a matrix."""

    texts: list[pa.Array]
    values: Floats


class Grid:
    """`head` holds the next rows that are not blank. A subclass may read the rest faster."""

    row_word = "row"
    pads_rows = True
    """Whether a row may leave out its last cells when they are empty."""

    def __init__(
        self, label: str, rows: Iterator[Row], reading: Reading, usual_mark: str = "."
    ) -> None:
        self.label = label
        self.reading = reading
        self.numbers = Numbers(reading.options, usual_mark)
        self.head: list[Row] = []
        self._rows = rows
        self._n_blank = 0
        self._n_errors = 0
        self._first_error = ""
        self.take(0)

    def take(self, count: int) -> list[Row]:
        """Remove the next rows, and fill the head again."""
        taken, self.head = self.head[:count], self.head[count:]
        n_cells = sum(len(row.cells) for row in self.head)
        while len(taken) < count and (row := self._next_row()):
            taken.append(row)
        while len(self.head) < HEAD_ROWS.start or (
            len(self.head) + 1 in HEAD_ROWS and n_cells < HEAD_CELLS
        ):
            if (row := self._next_row()) is None:
                break
            self.head.append(row)
            n_cells += len(row.cells)
        return taken

    def rows(self) -> Iterator[Row]:
        """All the remaining rows, as text."""
        head, self.head = self.head, []
        yield from head
        yield from iter(self._next_row, None)

    def settle_decimal_mark(self, columns: Columns) -> None:
        some = columns.values[:: max(1, len(columns.values) * len(self.head) // HEAD_CELLS)]
        self.numbers.settle([row.cell(column) for row in self.head for column in some])

    def batches(self, columns: Columns) -> Iterator[Batch]:
        self.settle_decimal_mark(columns)
        yield from self._batches(columns)
        if self._n_errors:
            self.reading.note(
                f"{counted(self._n_errors, 'spreadsheet error value')} read as missing; "
                f"the first is {self._first_error}"
            )

    def place(self, line: int, column: int | None = None, name: str = "") -> str:
        within = "" if column is None else f", column {column + 1}"
        named = f" ({excerpt(name)})" if name else ""
        return f"{self.row_word} {line}{within}{named} of {self.label}"

    def check_width(self, row: Row, width: int) -> None:
        is_short = len(row.cells) < width and not self.pads_rows
        if is_short or any(row.cells[width:]):
            found = counted(len(row.cells) if is_short else row.width, "field")
            raise InvalidData(
                f"{self.place(row.line)} has {found} where the table has {width:,}",
                detail="The file is truncated or ragged.",
                hint="Mend that line. If the header or the separator was misjudged, "
                "pass header_line= or separator=.",
            )

    def _next_row(self) -> Row | None:
        for row in self._rows:
            if any(row.cells):
                return row
            self._n_blank += 1
            check_idle_lines(self.label, self._n_blank)
        return None

    def _batches(self, columns: Columns) -> Iterator[Batch]:
        while rows := self.take(max(1, BLOCK_CELLS // 8 // len(columns.names))):
            yield self._parse_rows(rows, columns)

    def _parse_rows(self, rows: list[Row], columns: Columns) -> Batch:
        values = np.empty((len(rows), len(columns.values)))
        for row, numbers in zip(rows, values, strict=True):
            self.check_width(row, len(columns.names))
            cells = row.cells + [""] * (len(columns.names) - len(row.cells))
            numbers[:] = self.numbers.parse_plain([cells[c] for c in columns.values]) or [
                self._parse_cell(cells[c], row.line, c, columns) for c in columns.values
            ]
        texts = [[row.cell(column) for row in rows] for column in columns.texts]
        return Batch([pa.array(cells, pa.string()) for cells in texts], values)

    def _parse_cell(self, cell: str, line: int, column: int, columns: Columns) -> float:
        value = self.numbers.parse(cell)
        if value is not None and math.isfinite(value):
            return value
        if value is None or math.isinf(value):
            place = self.place(line, column, columns.names[column])
            raise _bad_cell(cell, place, is_infinite=value is not None)
        if len(self.numbers.missing_spellings) < _MOST_SPELLINGS and "##" not in cell:
            self.numbers.missing_spellings.add(cell)
        if SPREADSHEET_ERROR.fullmatch(cell):
            if not self._n_errors:
                self._first_error = f"{cell} at {self.place(line, column, columns.names[column])}"
            self._n_errors += 1
        return value


def _bad_cell(cell: str, place: str, is_infinite: bool) -> InvalidData:
    shown = excerpt(cell)
    as_missing = f"Pass missing='{shortened(cell)}' to read it as a missing value"
    if is_infinite:
        return InvalidData(f"value {shown} at {place} is infinite", hint=f"{as_missing}.")
    if looks_numeric(cell):
        fault = "is ambiguous" if is_ambiguous(cell) else "does not fit the table's decimal mark"
        return InvalidData(
            f"value {shown} at {place} {fault}",
            hint="Pass decimal=',' or decimal='.'; the other mark then separates thousands.",
        )
    return InvalidData(
        f"value {shown} at {place} is not a number",
        hint=f"{as_missing}, or annotation_columns= if the column holds no measurements.",
    )

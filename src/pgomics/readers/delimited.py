"""Delimited text. Arrow parses it by the chunk; a chunk that it balks at is read line by line."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from pgomics.errors import InvalidData
from pgomics.readers.grid import Batch, Columns, Grid, Row
from pgomics.readers.limits import MAX_GENES, check_shape
from pgomics.readers.lines import Lines
from pgomics.readers.matrix import Floats, Reading
from pgomics.readers.numbers import SPREADSHEET_ERROR, Numbers, looks_numeric

CHUNK_CHARACTERS = 1 << 21


class Dialect(NamedTuple):
    separator: str
    is_quoted: bool = True
    is_aligned: bool = False
    """Whether a run of spaces is one separator."""

    def split(self, line: str, following: Iterator[str] | None = None) -> list[str]:
        """A line's cells. A quoted cell may run on into the `following` lines."""
        if not (self.is_quoted and '"' in line):
            cells = line.split(None if self.is_aligned else self.separator)
        else:
            line = line.strip() + "\n" if self.is_aligned else line
            cells = self._split_quoted([line], strict=False)
            # Only strict quoting may join lines, or a stray quote would swallow whole genes.
            if following is not None and cells[-1].endswith("\n"):
                cells = self._split_quoted(chain([line], following), strict=True)
        return [cell.strip() for cell in cells]

    def _split_quoted(self, lines: Iterable[str], strict: bool) -> list[str]:
        skips_spaces = self.is_aligned or self.separator != " "
        return next(
            csv.reader(
                lines, delimiter=self.separator, skipinitialspace=skips_spaces, strict=strict
            )
        )


TABS = Dialect("\t")
BARE_TABS = Dialect("\t", is_quoted=False)
SPACES = Dialect(" ", is_aligned=True)
_CANDIDATES = (Dialect(";"), Dialect(","), Dialect("|"), Dialect(" "), SPACES)


def find_dialect(lines: Lines, reading: Reading) -> Dialect:
    """The separator that was stated, or that cuts the first lines most evenly."""
    first = lines.peek(1)
    if stated := reading.options.separator:
        return Dialect(stated)
    if first.startswith("sep=") and first[4] in "\t,;|":  # a spreadsheet's own convention
        next(lines)
        return Dialect(first[4])
    text = lines.peek(max(1 << 16, 4 * len(first)))
    sample = [line[:4000] for line in text.split("\n")[:200] if line.strip()]
    sample = [line for line in sample if not line.startswith("#")] or sample
    if 2 * sum("\t" in line.strip() for line in sample) >= len(sample):
        return TABS
    return max((*_CANDIDATES, TABS), key=lambda dialect: _fit(dialect, sample))


def _fit(dialect: Dialect, sample: list[str]) -> tuple[bool, bool, int]:
    """Whether a dialect finds numbers, whether it cuts most lines, and how many it cuts alike."""
    rows = [dialect.split(line) for line in sample]
    widths = [len(cells) for cells in rows]
    usual, n_usual = Counter(widths).most_common(1)[0]
    n_numeric = sum(len(cells) > 1 and any(map(looks_numeric, cells[-20:])) for cells in rows)
    is_cut = 2 * sum(width > 1 for width in widths) >= len(rows)
    if max(map(len, sample)) == 4000:  # the lines were cut short, so widths cannot agree
        return n_numeric > 0, is_cut, sum(looks_numeric(c) for cells in rows[:5] for c in cells)
    has_short_header = widths[0] == usual - 1 > 1
    has_gaps = dialect.separator == " " and any("" in cells[1:] for cells in rows[:1])
    return 3 * n_numeric >= len(rows), is_cut, n_usual + has_short_header - has_gaps


class DelimitedGrid(Grid):
    """The rows from here to the end of the file, or to a line that starts with `end_mark`."""

    row_word = "line"
    pads_rows = False

    def __init__(
        self, lines: Lines, dialect: Dialect, reading: Reading, end_mark: str | None = None
    ) -> None:
        self._lines = lines
        self._dialect = dialect
        self._end_mark = end_mark
        self._is_ended = False
        usual_mark = "," if dialect.separator == ";" else "."
        super().__init__(lines.label, self._split_lines(), reading, usual_mark)

    def _split_lines(self) -> Iterator[Row]:
        lines = self._lines
        for line in lines:
            if self._end_mark and line.lstrip('" ').lower().startswith(self._end_mark):
                self._is_ended = True
                return
            number = lines.number
            try:
                cells = self._dialect.split(line, lines)
            except csv.Error as error:
                raise InvalidData(
                    f"line {number} of {lines.label} opens a quote that is not closed",
                    detail=f"The file is truncated, or has a stray quote: {error}.",
                ) from None
            if len(cells) > MAX_GENES:
                check_shape(lines.label, len(cells), 1)
            yield Row(number, cells)
        if self._end_mark:
            raise lines.truncated(self._end_mark)
        if lines.last_is_unended:
            self.reading.note(
                f"{lines.label} ends without a line end; if it was cut short, so is its last value"
            )

    def _batches(self, columns: Columns) -> Iterator[Batch]:
        if not self.head:
            return
        n_fields = max(len(self.head[-1].cells), len(columns.names))
        # Arrow pays for each column of each chunk, so wide tables get larger ones.
        largest = min(max(CHUNK_CHARACTERS, 1000 * n_fields), 8 * CHUNK_CHARACTERS)
        size = largest
        rows, self.head = self.head, []
        while rows:
            yield self._parse_rows(rows, columns)
            parser = _ChunkParser(self.numbers, self._dialect, columns, n_fields)
            chunk = ""
            while not self._is_ended and (chunk := self._lines.peek(size, self._end_mark)):
                if batch := parser.parse(chunk):
                    self._lines.skip(chunk)
                    self._n_errors += parser.count_errors(chunk, batch)
                    size = min(2 * size, largest)
                    yield batch
                elif size > largest // 64:  # close in on the line at fault
                    size //= 4
                else:
                    break
            rows = self._rows_through(self._lines.number + chunk.count("\n"))

    def _rows_through(self, last_line: int) -> list[Row]:
        rows = []
        while row := self._next_row():
            rows.append(row)
            if row.line >= last_line:
                break
        return rows


class _ChunkParser:
    """Accepts only chunks with a row to each line, all of which read as they would singly."""

    def __init__(self, numbers: Numbers, dialect: Dialect, columns: Columns, n_fields: int) -> None:
        self._errors = list(filter(SPREADSHEET_ERROR.fullmatch, numbers.missing_spellings))
        self._dialect = dialect
        self._names = [str(column) for column in range(n_fields)]
        self._texts = [str(column) for column in columns.texts]
        self._values = [str(column) for column in columns.values]
        self._spare = self._names[len(columns.names) :]
        self._parse_options = arrow_csv.ParseOptions(
            delimiter=dialect.separator, quote_char='"' if dialect.is_quoted else False
        )
        self._convert_options = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(self._texts + self._spare, pa.string())
            | dict.fromkeys(self._values, pa.float64()),
            include_columns=self._values + self._texts + self._spare,
            null_values=[s for s in numbers.missing_spellings if s or not dialect.is_aligned],
            decimal_point=numbers.mark,
            check_utf8=False,
        )

    def parse(self, chunk: str) -> Batch | None:
        has_quotes = self._dialect.is_quoted and '"' in chunk
        # Arrow lets a quote stay open at the end, and ignores one that follows a space.
        if has_quotes and (chunk.count('"') % 2 or f'{self._dialect.separator} "' in chunk):
            return None
        data = chunk.encode()
        read_options = arrow_csv.ReadOptions(
            column_names=self._names, use_threads=False, block_size=len(data) + 1
        )
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(data), read_options, self._parse_options, self._convert_options
            )
        except pa.ArrowInvalid:
            return None
        if not len(table) or (has_quotes and len(table) != chunk.rstrip("\n").count("\n") + 1):
            return None
        values = as_matrix(table.select(range(len(self._values))))
        texts = [
            pc.utf8_trim_whitespace(c.combine_chunks()) for c in table.columns[len(self._values) :]
        ]
        texts, spare = texts[: len(self._texts)], texts[len(self._texts) :]
        if np.isinf(values).any() or any(pc.any(pc.not_equal(c, "")).as_py() for c in spare):
            return None
        is_unnamed = np.asarray(pc.equal(texts[0], "")) if texts else slice(None)
        may_be_blank = np.isnan(values[is_unnamed]).all(axis=1)
        return None if may_be_blank.any() else Batch(texts, values)

    def count_errors(self, chunk: str, batch: Batch) -> int:
        """The spreadsheet error values that were read as missing."""
        return sum(
            chunk.count(error)
            - sum(pc.sum(pc.count_substring(t, error)).as_py() for t in batch.texts)
            for error in self._errors
        )


def as_matrix(table: pa.Table) -> Floats:
    """A table of float64 columns as rows × columns, with NaN for null."""
    parts = [np.asarray(batch.to_tensor(null_to_nan=True)) for batch in table.to_batches()]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)

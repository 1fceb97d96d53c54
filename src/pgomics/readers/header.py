"""Finds a table's header among the titles, comments and annotation rows around it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from pgomics.errors import InvalidArgument, InvalidData, nearest_hint, quoted_list
from pgomics.readers.grid import Grid, Row
from pgomics.readers.numbers import is_integer, looks_numeric
from pgomics.readers.vocabulary import GENE_WORDS, NAME_WORDS
from pgomics.text import counted, excerpt, shortened

_PROBED_COLUMNS = 300


@dataclass
class Table:
    """A grid whose next row is the first of its data."""

    grid: Grid
    names: list[str]
    header_line: int = 1
    """0 where there is no header."""
    extra_rows: list[Row] = field(default_factory=list)
    """Rows beside the header that say more about each column."""
    doubt: InvalidData | None = None
    """What to raise if a table taken to have no header turns out not to be HTSeq's."""
    name_column: int | None = None
    """The column that names the rows, where the source says which."""
    index_columns: range = range(0)
    """The columns of a data frame's index, which never hold measurements."""

    def column(self, reference: str) -> int:
        """The column that an option gives by name, or else by its number from 1."""
        if reference in self.names:
            return self.names.index(reference)
        if reference.isdecimal() and 1 <= int(reference[:9]) <= len(self.names):
            return int(reference) - 1
        raise InvalidArgument(
            f"{self.grid.label} has no column {excerpt(reference)}",
            hint=nearest_hint(reference, filter(None, self.names)),
        )

    def title(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def describe_columns(self) -> str:
        shown = (shortened(self.title(column)) for column in range(len(self.names)))
        return f"The columns are {quoted_list(shown, most=10)}."

    def cells(self, column: int) -> list[str]:
        """A column's first cells."""
        return [row.cell(column) for row in self.grid.head]

    @cached_property
    def text_columns(self) -> frozenset[int]:
        return frozenset(filter(self._holds_text, range(len(self.names)))).union(self.index_columns)

    def _holds_text(self, column: int) -> bool:
        """A word or two among numbers are faults to report, so do not make a column text."""
        cells = self.cells(column)
        if self.grid.numbers.parse_plain(cells):
            return False
        words = list(filter(self.grid.numbers.is_text, cells))
        if not words:
            return False
        n_numbers = sum(map(looks_numeric, cells))
        return n_numbers == 0 or (len(words) > n_numbers and len(set(words)) > 2)


def find_header(grid: Grid) -> Table:
    if not grid.head:
        raise InvalidData(f"{grid.label} is empty")
    stated = grid.reading.options.header_line
    if stated == 0:
        return _without_header(grid)
    if stated is not None:
        skip_to_line(grid, stated)
    numeric = _numeric_columns(grid)
    if stated is None:
        start = _first_table_row(grid, numeric)
        has_header = not numeric or _is_header(grid, grid.head[start:], numeric)
        if not has_header and start and _is_ragged_header(grid, grid.head[start - 1]):
            start, has_header = start - 1, True
        is_titled = not all(map(_is_comment, grid.head[:start]))
        _skip_titles(grid, start)
        if not has_header:
            return _presumed_counts(grid, numeric, is_titled)
    rows = grid.take(_count_header_rows(grid, numeric))
    distinct = (row for row in rows if _names_each(row, numeric))
    header = rows[0] if stated or _is_short(rows[0], grid.head) else next(distinct, rows[0])
    extra_rows = [row for row in rows if row is not header]
    return Table(grid, column_names(grid, header), header.line, extra_rows)


def skip_to_line(grid: Grid, line: int) -> None:
    while count := sum(row.line < line for row in grid.head):
        grid.take(count)
    if not grid.head or grid.head[0].line != line:
        raise InvalidArgument(f"{grid.place(line)} is empty, so it cannot be the header")


def column_names(grid: Grid, header: Row) -> list[str]:
    """A name for each column of the rows that follow."""
    names = header.cells[: header.width]
    if _is_short(header, grid.head):
        first = grid.head[0]
        has_corner = names[0] in GENE_WORDS or names[0].lower() in ("id", "name")
        if has_corner and looks_numeric(first.cell(1)) and first.cells[0] != "1":  # lost a name
            grid.check_width(max(grid.head, key=lambda row: row.width), len(names))
        return ["", *names]
    has_names_last = grid.head and all(grid.numbers.is_text(r.cell(len(names))) for r in grid.head)
    return [*names, ""] if has_names_last else names


def _is_short(header: Row, body: list[Row]) -> bool:
    """Whether the header, like R's, has no field above the row names."""
    width = header.width + 1
    n_filled = sum(row.width == width for row in body)
    n_longer = sum(len(row.cells) > len(header.cells) for row in body)
    if n_longer == len(body) and len({len(row.cells) for row in body}) == 1:
        return n_filled > 0
    return 2 * min(n_filled, n_longer) > len(body)


def _numeric_columns(grid: Grid) -> list[int]:
    """Columns after the first that hold numbers, judged far from the top."""
    body = grid.head[len(grid.head) // 2 :][-30:]
    width = max(row.width for row in body)
    numeric = []
    for column in range(1, width, max(1, width // _PROBED_COLUMNS)):
        cells = [row.cell(column) for row in body]
        if sum(map(looks_numeric, cells)) >= max(1, sum(map(grid.numbers.is_text, cells))):
            numeric.append(column)
    return numeric


def _first_table_row(grid: Grid, numeric: list[int]) -> int:
    """The place in the head of the first row that is neither a title nor a comment."""
    head = grid.head
    if not numeric:
        return first_full_row(head)
    for place, (row, following) in enumerate(pairwise(head)):
        precedes_words = _is_wordy(grid, following, numeric)
        stands_apart = _is_comment(row) or following.line > row.line + 1
        if stands_apart and (precedes_words or _is_comment(following)):
            continue
        is_lesser = row.width < following.width or (len(numeric) == 1 and precedes_words)
        if is_lesser and following.cells[0] in GENE_WORDS and row.cells[0] not in GENE_WORDS:
            continue
        if 2 * sum(bool(row.cell(column)) for column in numeric) > len(numeric):
            return place
        if not precedes_words and not _is_comment(row) and _is_short(row, head[place + 1 :][:30]):
            return place
    return len(head) - 1


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#")


def first_full_row(head: list[Row]) -> int:
    """The place of the first row that is about as wide as most."""
    usual = Counter(row.width for row in head).most_common(1)[0][0]
    return next(
        place
        for place, row in enumerate(head)
        if row.width >= usual or (row.width > 1 and _is_short(row, head[place + 1 :]))
    )


def _skip_titles(grid: Grid, count: int) -> None:
    if titles := [row for row in grid.take(count) if not _is_comment(row)]:
        first = next(filter(None, titles[0].cells))
        skipped = counted(len(titles), grid.row_word)
        grid.reading.note(f"skipped {skipped} above the table, from {excerpt(first)} on")


def _is_wordy(grid: Grid, row: Row, numeric: list[int]) -> bool:
    return 2 * sum(grid.numbers.is_text(row.cell(column)) for column in numeric) > len(numeric)


def _names_each(row: Row, numeric: list[int]) -> bool:
    return len({row.cell(column) for column in numeric} - {""}) == len(numeric)


def _is_header(grid: Grid, rows: list[Row], numeric: list[int]) -> bool:
    """Samples may be named by numbers, so a row of them can still be a header."""
    first, *body = rows
    corner = first.cells[0]
    if not corner or corner in NAME_WORDS or _is_short(first, body):
        return True
    cells = [first.cell(column) for column in numeric]
    if any(
        grid.numbers.is_text(cell) or (cell[:1] == "0" and cell[1:].isdigit()) for cell in cells
    ):
        return True
    below = [cell for row in body[:30] for c in numeric if looks_numeric(cell := row.cell(c))]
    return (
        len(numeric) > 2
        and _names_each(first, numeric)
        and all(map(is_integer, cells))
        and 10 * sum(map(is_integer, below)) < len(below)
    )


def _is_ragged_header(grid: Grid, row: Row) -> bool:
    return not _is_comment(row) and sum(map(grid.numbers.is_text, row.cells)) > 1


def _count_header_rows(grid: Grid, numeric: list[int]) -> int:
    """The header and the rows of words below it. In one column, a word is only a bad value."""
    count = 1
    for row in grid.head[1:-1]:
        has_numbers = any(looks_numeric(row.cell(column)) for column in numeric)
        is_wordy = len(numeric) > 1 and _is_wordy(grid, row, numeric)
        lacks_corner = len(numeric) > 1 and not grid.head[0].cells[0]
        is_header = row.cells[0] in GENE_WORDS and (is_wordy or lacks_corner)
        is_units = bool(numeric) and not row.cells[0] and grid.head[-1].cells[0]
        if not is_header and (has_numbers or not (is_wordy or is_units)):
            break
        count += 1
    return count


def _without_header(grid: Grid) -> Table:
    width = Counter(row.width for row in grid.head).most_common(1)[0][0]
    if grid.pads_rows or len({len(row.cells) for row in grid.head}) == 1:
        width = max(row.width for row in grid.head)
    return Table(grid, [""] * width, header_line=0)


def _presumed_counts(grid: Grid, numeric: list[int], is_titled: bool) -> Table:
    """HTSeq writes no header. Only its last rows tell its output from numbered samples."""
    table = _without_header(grid)
    if len(numeric) == 1 and not is_titled:
        return table
    first = grid.head[0]
    table.doubt = InvalidData(
        f"{grid.place(first.line, numeric[0])} holds the number "
        f"{excerpt(first.cell(numeric[0]))} where a name is expected",
        hint=f"Pass header_line={first.line} if that {grid.row_word} is the header, "
        "or header_line=0 if there is none.",
    )
    if is_titled or not all(row.cell(column).isdigit() for row in grid.head for column in numeric):
        raise table.doubt
    return table

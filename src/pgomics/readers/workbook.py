"""Excel workbooks. A sheet's cells are read as the text that a table would have for them."""

import datetime
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pgomics.errors import InvalidArgument, InvalidData, nearest_hint, quoted_list
from pgomics.readers.files import label_of, library_errors
from pgomics.readers.grid import Grid, Row
from pgomics.readers.matrix import Reading
from pgomics.readers.numbers import looks_numeric
from pgomics.text import excerpt


def open_sheet(path: Path, reading: Reading, first: bool = False) -> Grid:
    """The stated sheet, or else the first that is mostly numbers (with `first`, any table)."""
    import openpyxl

    label, stated = label_of(path), reading.options.sheet
    with library_errors(label), warnings.catch_warnings(action="ignore"):
        file = reading.resources.enter_context(path.open("rb"))
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if stated is not None and stated not in sheets:
        raise InvalidArgument(
            f"{label} has no sheet {excerpt(stated)}", hint=nearest_hint(stated, sheets)
        )
    shown = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
    grids = {}
    for title in (shown or sheets) if stated is None else [stated]:
        where = label if len(sheets) == 1 else f"sheet {excerpt(title)} of {label}"
        grids[title] = Grid(where, _rows(sheets[title], where, reading), reading)
    if not grids:
        raise InvalidData(f"{label} has no sheets")
    ranks = {title: _likeness_to_matrix(grid)[2 * first :] for title, grid in grids.items()}
    chosen, *others = (title for title, rank in ranks.items() if rank == max(ranks.values()))
    if others:
        reading.note(
            f"read sheet {excerpt(chosen)} of {label}, not {quoted_list(others)}; "
            "sheet= chooses another"
        )
    return grids[chosen]


def _likeness_to_matrix(grid: Grid) -> tuple[bool, bool, bool]:
    """Whether a sheet's last rows in view have half their cells numeric, any, or are a table."""
    rows = grid.head[len(grid.head) // 2 :]
    cells = [cell for row in rows for cell in row.cells if cell]
    n_numbers = sum(map(looks_numeric, cells))
    is_table = len(grid.head) > 1 and len(cells) >= 2 * len(rows)
    return is_table and 2 * n_numbers >= len(cells), is_table and n_numbers > 0, is_table


def _rows(sheet: Any, label: str, reading: Reading) -> Iterator[Row]:
    sheet.reset_dimensions()  # writers state them wrongly, and rows would be cut to fit
    mark = reading.options.decimal or "."
    numbered = enumerate(sheet.iter_rows(values_only=True), 1)
    while True:
        with library_errors(label), warnings.catch_warnings(action="ignore"):
            some = list(islice(numbered, 32))
        if not some:
            return
        for line, values in some:
            row = Row(line, [_as_text(value, mark) for value in values])
            yield Row(line, row.cells[: row.width])


def _as_text(value: object, mark: str) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).strip()

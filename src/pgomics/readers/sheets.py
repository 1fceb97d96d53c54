"""Tables that describe the samples or genes of a matrix, matched to them by name."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from math import isnan
from pathlib import Path, PurePosixPath
from typing import Any

from pgomics.errors import InvalidArgument, InvalidData, quoted_list
from pgomics.readers.delimited import DelimitedGrid, find_dialect
from pgomics.readers.files import find_files, identify, label_of, library_errors
from pgomics.readers.formats import is_path, text_format
from pgomics.readers.frames import frame_annotations
from pgomics.readers.geo_fields import sample_record
from pgomics.readers.grid import Grid, Row
from pgomics.readers.header import column_names, first_full_row
from pgomics.readers.limits import MAX_GENES, check_shape
from pgomics.readers.lines import Lines
from pgomics.readers.matrix import Annotations, Reading, as_annotations
from pgomics.readers.names import check_storable, unique_names
from pgomics.readers.numbers import SPREADSHEET_ERROR
from pgomics.readers.options import ReadOptions
from pgomics.readers.series_matrix import read_series
from pgomics.readers.soft import entities, platform_columns
from pgomics.readers.workbook import open_sheet
from pgomics.text import counted, excerpt

_NO_VALUE = ("NA", "N/A", "#N/A", "NaN", "nan")
_LOCAL_NUMBER = re.compile(r"\d[,'\u00a0\u202f]\d|−")


@dataclass
class Sheet:
    label: str
    columns: Annotations

    def key(self, names: Sequence[str], noun: str, excluded: str | None = None) -> str:
        """The column that holds most of `names`; of equals, the first."""
        wanted = set(names)
        n_found = {
            title: len(wanted.intersection(column))
            for title, column in self.columns.items()
            if title != excluded
        }
        if not any(n_found.values()):
            first = next(iter(self.columns.values()), [])
            raise InvalidData(
                f"no column of {self.label} names any {noun} of the matrix",
                detail=f"The matrix has {quoted_list(names, most=3)}; "
                f"the first column has {quoted_list(filter(None, first), most=3) or 'nothing'}.",
            )
        return max(n_found, key=n_found.__getitem__)


def read_sheet(source: Any, reading: Reading, of_samples: bool) -> Sheet:
    """A table of any format, a GEO file, a data frame, a series or a dictionary."""
    label = "the sample sheet" if of_samples else "the table of symbols"
    if is_path(source):
        # The options that describe the matrix's own layout do not apply.
        given = reading.options
        kept = ReadOptions(encoding=given.encoding, platform=given.platform, decimal=given.decimal)
        path, *others = find_files(Path(source), reading)
        if others:
            raise InvalidArgument(f"{label} must be one file, not {len(others) + 1:,}")
        own = replace(reading, options=kept, notes=[])
        columns = _read_file(path, own, of_samples)
        for note in own.notes:
            if "without a line end" not in note:  # usual in a sheet written by hand
                reading.note(note)
        return Sheet(label_of(path), columns)
    import pandas as pd

    if not isinstance(source, pd.DataFrame | pd.Series | Mapping):
        raise InvalidArgument(f"{label} must be a path or a DataFrame, not {type(source).__name__}")
    with library_errors(label):
        frame = source if isinstance(source, pd.DataFrame) else pd.Series(source).to_frame()
        is_numbered = isinstance(frame.index, pd.RangeIndex) and frame.shape[1] > 1
        columns = frame_annotations(frame.reset_index(drop=is_numbered, allow_duplicates=True))
    for title, column in columns.items():
        check_storable([title, *column], label)
    return Sheet(label, columns)


def _read_file(path: Path, reading: Reading, of_samples: bool) -> Annotations:
    kind, path = identify(path, reading)
    if kind == "workbook":
        return _grid_columns(open_sheet(path, reading, first=True), of_samples)
    if kind == "parquet":
        import pandas as pd

        with library_errors(label_of(path)):
            return read_sheet(pd.read_parquet(path), reading, of_samples).columns
    lines = Lines(path, reading)
    match text_format(lines):
        case "series_matrix":
            return as_annotations(read_series(lines).samples)
        case "soft" if of_samples:
            samples = (e for e in entities(lines, reading) if e.kind == "sample")
            return as_annotations([{"id": e.name} | sample_record(e.attributes) for e in samples])
        case "soft":
            return _platform(lines, reading)
        case _:
            grid = DelimitedGrid(lines, find_dialect(lines, reading), reading)
            return _grid_columns(grid, of_samples)


def _platform(lines: Lines, reading: Reading) -> Annotations:
    for entity in entities(lines, reading):
        is_wanted = entity.kind == "platform" and reading.options.platform in (None, entity.name)
        if entity.table and (is_wanted or entity.kind in ("annotation", "dataset")):
            return platform_columns(entity.table)
    raise InvalidData(f"{lines.label} has no platform table")


def _grid_columns(grid: Grid, has_numbers: bool) -> Annotations:
    while len(grid.head) > 1 and all(row.cells[0].startswith("#") for row in grid.head[:2]):
        grid.take(1)
    if len(grid.head) < 2:
        raise InvalidData(f"{grid.label} has no rows below a header")
    comment, following = grid.head[:2]
    ends_comments = comment.line > 1 and comment.cells[0].startswith("#")
    start = 1 if ends_comments and following.width >= comment.width else first_full_row(grid.head)
    names = column_names(grid, grid.take(start + 1)[-1])
    grid.pads_rows = True  # hand-written sheets leave out their last cells
    rows = list(islice(grid.rows(), MAX_GENES + 1))
    check_shape(grid.label, len(rows), 1)
    for row in rows:
        grid.check_width(row, len(names))
    titles = unique_names([name or f"column {column}" for column, name in enumerate(names, 1)])
    if has_numbers:
        return {title: _plain_numbers(grid, rows, c, title) for c, title in enumerate(titles)}
    return {title: [row.cell(c) or None for row in rows] for c, title in enumerate(titles)}


def _plain_numbers(grid: Grid, rows: list[Row], column: int, title: str) -> list[str | None]:
    """A column without spreadsheet errors; if it holds numbers such as 0,5, spelled as 0.5."""
    cells = [row.cell(column) for row in rows]
    if n_errors := sum(SPREADSHEET_ERROR.fullmatch(cell) is not None for cell in cells):
        errors = counted(n_errors, "spreadsheet error value")
        grid.reading.note(f"{errors} in column {excerpt(title)} of {grid.label} read as missing")
        cells = ["" if SPREADSHEET_ERROR.fullmatch(cell) else cell for cell in cells]
    numbers = copy(grid.numbers)
    is_local = any(_LOCAL_NUMBER.search(cell) for cell in cells)
    if not is_local or any(map(numbers.is_text, cells)):
        return [cell or None for cell in cells]
    numbers.settle(cells)
    values = list(map(numbers.parse, cells))
    if None in values:
        row = rows[values.index(None)]
        grid.reading.note(
            f"value {excerpt(row.cell(column))} at {grid.place(row.line, column, title)} is "
            "ambiguous, so the column stays text; pass decimal=',' or decimal='.'"
        )
        return [cell or None for cell in cells]
    return [None if value is None or isnan(value) else f"{value:.15g}" for value in values]


def sample_annotations(sheet: Sheet, samples: list[str], reading: Reading) -> Annotations:
    """The sheet's other columns, in the order of `samples`."""
    listed = {cell for column in sheet.columns.values() for cell in column}
    # featureCounts names a sample by the path of its alignment file.
    names = [next((name for name in (s, *_file_names(s)) if name in listed), s) for s in samples]
    key = sheet.key(names, "sample")
    others = {title: column for title, column in sheet.columns.items() if title != key}
    wanted = set(names)
    rows: dict[str, int] = {}
    for row, name in enumerate(sheet.columns[key]):
        if name is not None and name in wanted:
            first = rows.setdefault(name, row)
            if title := next((t for t, c in others.items() if c[first] != c[row]), None):
                raise InvalidData(
                    f"{sheet.label} lists sample {excerpt(name)} twice, "
                    f"with different values in column {excerpt(title)}"
                )
    if unlisted := [
        sample for sample, name in zip(samples, names, strict=True) if name not in rows
    ]:
        reading.note(
            f"{sheet.label} lacks {counted(len(unlisted), 'sample')}: {quoted_list(unlisted)}"
        )
    return {
        title: [_value(column[rows[name]]) if name in rows else None for name in names]
        for title, column in others.items()
    }


def _file_names(sample: str) -> list[str]:
    path = PurePosixPath(sample)
    return [path.name, path.stem] if path.suffix in (".bam", ".sam") else []


def _value(cell: str | None) -> str | None:
    return None if cell in _NO_VALUE else cell

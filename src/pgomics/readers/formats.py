"""Tells a source's format from its content, and hands it to that format's reader."""

import os
import re
from pathlib import Path
from typing import Any, Literal

from pgomics.errors import InvalidArgument, InvalidData
from pgomics.readers import gct
from pgomics.readers.arrays import read_anndata, read_array, read_h5ad
from pgomics.readers.delimited import DelimitedGrid, find_dialect
from pgomics.readers.files import find_files, identify, label_of, library_errors, stem_of
from pgomics.readers.frames import FRAME_LABEL, frame_table, parquet_table
from pgomics.readers.grid import Grid
from pgomics.readers.header import find_header
from pgomics.readers.lines import Lines
from pgomics.readers.matrix import RawMatrix, Reading
from pgomics.readers.series_matrix import read_series_matrix
from pgomics.readers.several import read_several
from pgomics.readers.soft import read_soft
from pgomics.readers.tables import read_table
from pgomics.readers.tenx import read_tenx, without_companions
from pgomics.readers.workbook import open_sheet
from pgomics.text import shortened

TextFormat = Literal["series_matrix", "soft", "matrix_market", "table"]

_OPENINGS: dict[TextFormat, str] = {
    "soft": r"^\^(database|dataset|series|platform|sample|annotation)\b",
    "series_matrix": r'^[" ]*!(series|sample)_',
    "matrix_market": r"\A%%MatrixMarket",
}


def text_format(lines: Lines) -> TextFormat:
    """A title may stand above the opening line."""
    start = lines.peek(1000).lstrip()
    found = (name for name, mark in _OPENINGS.items() if re.search(mark, start, re.I | re.M))
    return next(found, "table")


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _given_paths(source: Any) -> list[Path]:
    """Empty for a source that is in memory."""
    if is_path(source):
        return [Path(source)]
    if isinstance(source, list | tuple) and all(map(is_path, source)):
        return list(map(Path, source))
    return []


def describe_source(source: Any) -> tuple[str, str | None]:
    """A source in a few words, and the name that it suggests for its dataset."""
    paths = _given_paths(source)
    if not paths:
        return type(source).__name__, None
    first = Path(os.path.abspath(paths[0]))
    label = shortened(first.name)
    if len(paths) > 1:
        return f"{label} and {len(paths) - 1:,} more", None
    is_pattern = not os.path.exists(first) and re.search(r"[*?[]", str(paths[0]))
    return label, None if is_pattern else stem_of(first).removesuffix("_series_matrix")


def read_source(source: Any, reading: Reading) -> RawMatrix:
    is_array = hasattr(source, "ndim") and not hasattr(source, "index")
    if (reading.options.genes or reading.options.samples) and not is_array:
        raise InvalidArgument(
            "genes and samples name the rows and columns of an array; this source names its own"
        )
    if given := _given_paths(source):
        paths = without_companions([file for path in given for file in find_files(path, reading)])
        if len(paths) > 1:
            return read_several(paths, reading, _read_file)
        return _read_file(paths[0], stem_of(paths[0]), reading)
    if hasattr(source, "obs") and hasattr(source, "var"):
        return read_anndata(source, reading)
    if hasattr(source, "columns") and hasattr(source, "index"):
        with library_errors(FRAME_LABEL):
            table = frame_table(source, reading)
        return read_table(table, "sample")
    if is_array:
        return read_array(source, reading)
    raise InvalidArgument(
        f"cannot load from this {type(source).__name__}",
        hint="Pass a path, a list of paths, a pandas DataFrame, an array or an AnnData object.",
    )


def _read_file(path: Path, stem: str, reading: Reading) -> RawMatrix:
    kind, path = identify(path, reading)
    if kind == "hdf5":
        return read_h5ad(path, reading)
    if kind == "parquet":
        return read_table(parquet_table(path, reading), stem)
    if kind == "workbook":
        return _read_grid(open_sheet(path, reading), stem)
    if kind != "text":
        raise InvalidData(
            f"{label_of(path)} is an archive among other files", hint="Load it alone."
        )
    lines = Lines(path, reading)
    match text_format(lines):
        case "series_matrix":
            return read_series_matrix(lines, reading)
        case "soft":
            return read_soft(lines, reading)
        case "matrix_market":
            return read_tenx(lines, path, reading)
        case "table":
            return _read_grid(DelimitedGrid(lines, find_dialect(lines, reading), reading), stem)


def _read_grid(grid: Grid, stem: str) -> RawMatrix:
    for n_titles, row in enumerate(grid.head[:5]):
        if row.cells[0] in gct.VERSIONS:
            grid.take(n_titles)
            return gct.read_gct(grid)
    return read_table(find_header(grid), stem)

"""10x Genomics' Matrix Market files, with their lists of features and barcodes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pgomics.errors import InvalidData, NotFound, quoted_list
from pgomics.readers.delimited import SPACES, TABS, DelimitedGrid
from pgomics.readers.files import label_of
from pgomics.readers.grid import Columns, Row
from pgomics.readers.limits import check_idle_lines, check_shape
from pgomics.readers.lines import Lines
from pgomics.readers.long import flat_places
from pgomics.readers.matrix import Annotations, GeneBlock, RawMatrix, Reading, gene_block
from pgomics.readers.spool import CellSpool

_BANNER = re.compile(
    r"%%MatrixMarket\s+matrix\s+coordinate\s+(integer|real|double)\s+general", re.I
)
_SIZES = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})\s*")
_MATRIX_NAME = re.compile(r"(.*?)(matrix|counts?)?\.mtx(\.\w+)?", re.I | re.S)
_LIST_NAME = re.compile(r"(.*?)(features|genes|barcodes)\.(tsv|txt)(\.\w+)?", re.I | re.S)
_FEATURE_FIELDS = ("symbol", "feature_type", "chromosome", "start", "end")


def without_companions(paths: list[Path]) -> list[Path]:
    """Only the matrices, among files that include some."""
    return [path for path in paths if _MATRIX_NAME.fullmatch(path.name)] or paths


def read_tenx(lines: Lines, path: Path, reading: Reading) -> RawMatrix:
    n_genes, n_samples, n_entries = _read_sizes(lines)
    check_shape(lines.label, n_genes, n_samples)
    features = _read_list(_companion(path, ("features", "genes")), n_genes, reading)
    barcodes = _read_list(_companion(path, ("barcodes",)), n_samples, reading)
    annotations: Annotations = {
        name: [row.cell(column) or None for row in features]
        for column, name in enumerate(_FEATURE_FIELDS, 1)
    }
    if len(types := Counter(filter(None, annotations["feature_type"]))) > 1:
        reading.note(f"features of {len(types)} types were all kept: {quoted_list(types)}")
    genes = [row.cells[0] for row in features]
    spool = _read_entries(lines, n_genes, n_samples, n_entries, reading)
    blocks = _blocks(spool, genes, n_samples, annotations)
    return RawMatrix(lines.label, [row.cells[0] for row in barcodes], blocks)


def _read_sizes(lines: Lines) -> tuple[int, ...]:
    if not _BANNER.match(next(lines)):
        raise InvalidData(
            f"line 1 of {lines.label} does not declare a general coordinate matrix of numbers",
            hint="Write it in that form, as 10x's tools do.",
        )
    for line in lines:
        check_idle_lines(lines.label, lines.number)
        if sizes := _SIZES.fullmatch(line):
            return tuple(map(int, sizes.groups()))
        if line.strip() and not line.startswith("%"):
            raise InvalidData(f"line {lines.number} of {lines.label} must hold three sizes")
    raise lines.truncated("its sizes")


def _companion(path: Path, kinds: tuple[str, ...]) -> Path:
    """The list beside a matrix that shares its prefix, as in GSM1_barcodes.tsv.gz."""
    matrix = _MATRIX_NAME.fullmatch(path.name)
    prefix = matrix[1].rstrip("._-") if matrix else ""
    found = {
        match[1].rstrip("._-"): other
        for other in sorted(path.parent.iterdir())
        if (match := _LIST_NAME.fullmatch(other.name)) and match[2].lower() in kinds
    }
    # GEO series often have one list of features for all their matrices.
    shared = list(found.values()) if len(found) == 1 and "features" in kinds else [None]
    if companion := found.get(prefix) or found.get("") or shared[0]:
        return companion
    raise NotFound(
        f"{label_of(path)} has no {kinds[0]}.tsv beside it",
        hint="Put the matrix, its features and its barcodes in one folder.",
    )


def _read_list(path: Path, n_declared: int, reading: Reading) -> list[Row]:
    rows = []
    for row in DelimitedGrid(Lines(path, reading), TABS, reading).rows():
        rows.append(row)
        check_shape(label_of(path), len(rows), 1)
    if len(rows) != n_declared:
        raise InvalidData(
            f"{label_of(path)} has {len(rows):,} lines where its matrix declares {n_declared:,}",
            detail="A file is truncated, or the files do not belong together.",
        )
    return rows


def _read_entries(
    lines: Lines, n_genes: int, n_samples: int, n_entries: int, reading: Reading
) -> CellSpool:
    """Streamed as a table of three columns, since scipy.io.mmread holds every entry at once."""
    dialect = TABS if "\t" in lines.peek(1) else SPACES
    plain = replace(reading, options=replace(reading.options, missing=(), decimal="."))
    grid = DelimitedGrid(lines, dialect, plain)
    spool = CellSpool(reading)
    n_read = 0
    for _, entries in grid.batches(Columns(["row", "column", "value"], [], range(3))):
        places = entries[:, :2]
        is_inside = (places >= 1) & (places <= (n_genes, n_samples)) & (places == np.rint(places))
        if not is_inside.all():
            wrong = int(np.argmin(is_inside.all(axis=1)))
            raise InvalidData(
                f"entry {n_read + wrong + 1:,} of {lines.label}, at row {places[wrong, 0]:g} and "
                f"column {places[wrong, 1]:g}, lies outside its {n_genes:,} × {n_samples:,} matrix"
            )
        rows, columns = places.T.astype(np.int64) - 1
        spool.add(rows, columns, entries[:, 2])
        n_read += len(entries)
    if n_read != n_entries:
        raise InvalidData(
            f"{lines.label} has {n_read:,} entries where it declares {n_entries:,}",
            detail="The file is truncated, or was edited.",
        )
    return spool


def _blocks(
    spool: CellSpool, genes: list[str], n_samples: int, annotations: Annotations
) -> Iterator[GeneBlock]:
    """Absent entries are zero and repeated ones add up, as in any sparse matrix."""
    for rows, cells in spool.blocks(len(genes), n_samples):
        n_rows = rows.stop - rows.start
        sums = np.bincount(flat_places(cells, rows, n_samples), cells["value"], n_rows * n_samples)
        values = sums.astype(np.float64, copy=False).reshape(n_rows, n_samples)
        yield gene_block(genes, annotations, rows, values)

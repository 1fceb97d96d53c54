"""Any table to a matrix: TSV, CSV, a sheet or a data frame, and the PCL and CDT dialects."""

import re

from pgomics.errors import InvalidData, quoted_list
from pgomics.readers.closing import without_closing_rows
from pgomics.readers.grid import Columns
from pgomics.readers.header import Table
from pgomics.readers.layout import find_layout, long_columns, wide_columns
from pgomics.readers.long import read_long
from pgomics.readers.matrix import RawMatrix
from pgomics.readers.vocabulary import MEASURE_WORDS
from pgomics.readers.wide import read_genes_in_rows, read_samples_in_rows

_CLUSTER_ROWS = ("EWEIGHT", "EORDER")
_CLUSTER_COLUMNS = ("NAME", "GWEIGHT", "GORDER")
_TREE_LEAF = re.compile(r"GENE\d+X", re.IGNORECASE)


def read_table(table: Table, stem: str) -> RawMatrix:
    """`stem` names the samples of a table that does not."""
    grid, reading = table.grid, table.grid.reading
    is_cluster = _is_cluster_table(table)
    if is_cluster:
        _take_cluster_rows(table)
    elif table.extra_rows:
        lines = ", ".join(str(row.line) for row in table.extra_rows)
        reading.note(
            f"{grid.place(table.header_line)} was taken as the header, and {grid.row_word} "
            f"{lines} as annotations; header_line= chooses another"
        )
    if not grid.head:
        raise InvalidData(f"{grid.label} has a header but no data", detail=table.describe_columns())
    if is_cluster:
        return _read_genes(table, _cluster_columns(table))
    layout = find_layout(table)
    if layout == "long":
        columns = long_columns(table)
        used = [table.title(column) for column in (*columns.texts[:2], *columns.values)]
        reading.note(f"read as a long table of gene, sample and value: {quoted_list(used)}")
        return read_long(table, columns)
    columns = wide_columns(table, layout)
    if described := [table.names[c] for c in columns.texts[1:] if table.names[c]]:
        reading.note(f"kept as annotations: {quoted_list(described, most=12)}")
    if not table.header_line:
        _name_after_file(table, columns, stem)
    if layout == "samples_in_rows":
        reading.note("rows were read as samples, and columns as genes")
        return read_samples_in_rows(table, columns)
    matrix = _read_genes(table, columns)
    if reading.options.value_column and all(name in MEASURE_WORDS for name in matrix.samples):
        matrix.samples = [stem]
    return matrix


def _read_genes(table: Table, columns: Columns) -> RawMatrix:
    matrix = read_genes_in_rows(table, columns)
    matrix.blocks = without_closing_rows(matrix.blocks, table.grid.reading)
    return matrix


def _name_after_file(table: Table, columns: Columns, stem: str) -> None:
    for number, column in enumerate(columns.values, 1):
        table.names[column] = stem if len(columns.values) == 1 else f"{stem}_{number}"
    table.grid.reading.note("there is no header, so samples are named after their file")


def _is_cluster_table(table: Table) -> bool:
    """Whether the table follows Cluster and TreeView, as PCL and CDT files do."""
    first_cells = (row.cells[0] for row in (*table.extra_rows, *table.grid.head[:2]))
    return (
        "GWEIGHT" in map(str.upper, table.names)
        or (table.names[0].upper() == "GID" and any(map(_TREE_LEAF.fullmatch, table.cells(0))))
        or any(cell.upper() in _CLUSTER_ROWS for cell in first_cells)
    )


def _take_cluster_rows(table: Table) -> None:
    """Every row down to EWEIGHT or EORDER describes the samples."""
    marks = [place for place, cell in enumerate(table.cells(0), 1) if cell.upper() in _CLUSTER_ROWS]
    table.extra_rows += table.grid.take(max(marks, default=0))
    first = [cell.upper() for row in table.grid.head[:1] for cell in row.cells]
    if first[:1] == ["AID"] and first[-1].startswith("ARRY"):
        table.extra_rows += table.grid.take(1)


def _cluster_columns(table: Table) -> Columns:
    """Every column up to the last of NAME, GWEIGHT and GORDER describes the genes."""
    names = table.names
    if names[0].upper() == "GID" and len(names) > 2:  # the leaf of the tree; the gene comes next
        table.name_column = 1
    last = max((c for c, name in enumerate(names) if name.upper() in _CLUSTER_COLUMNS), default=0)
    columns = wide_columns(table, "genes_in_rows")
    values = [column for column in columns.values if column > last] or columns.values
    texts = [*columns.texts, *(column for column in columns.values if column < values[0])]
    return Columns(names, texts, values)

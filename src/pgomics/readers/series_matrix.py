"""GEO's series matrix: a line for each attribute of the samples, then their table."""

import re
from typing import NamedTuple

from pgomics.errors import InvalidData, quoted_list
from pgomics.readers.delimited import TABS, DelimitedGrid, Dialect
from pgomics.readers.files import library_errors
from pgomics.readers.geo_fields import sample_record
from pgomics.readers.grid import Columns
from pgomics.readers.header import Table
from pgomics.readers.limits import check_idle_lines
from pgomics.readers.lines import Lines
from pgomics.readers.matrix import RawMatrix, Reading, as_annotations
from pgomics.readers.wide import read_genes_in_rows

_BEGIN = "!series_matrix_table_begin"
_WANTED = re.compile(r'[" ]*!(sample_|series_supplementary_file|series_matrix)', re.IGNORECASE)
_END = "!series_matrix_table_end"


class Series(NamedTuple):
    samples: list[dict[str, str]]
    supplementary_files: list[str]
    dialect: Dialect


def read_series(lines: Lines) -> Series:
    """Everything above the table."""
    first = re.search(r'!\w+[" ]*([\t,;])', lines.peek(1000))
    dialect = Dialect(first[1]) if first else TABS
    attributes: list[tuple[str, list[str]]] = []
    files = []
    for line in lines:
        check_idle_lines(lines.label, lines.number)
        if not _WANTED.match(line):
            continue
        with library_errors(lines.label):
            name, *values = dialect.split(line)
        if name.lower() == _BEGIN:
            break
        if name.lower().startswith("!sample_"):
            attributes.append((name[len("!sample_") :], values))
        elif name.lower() == "!series_supplementary_file":
            files += [url.rpartition("/")[2] for url in values if url]
    else:
        raise lines.truncated(_BEGIN)
    records = [
        sample_record((name, values[place]) for name, values in attributes if place < len(values))
        for place in range(max((len(values) for _, values in attributes), default=0))
    ]
    return Series(records, files, dialect)


def read_series_matrix(lines: Lines, reading: Reading) -> RawMatrix:
    series = read_series(lines)
    grid = DelimitedGrid(lines, series.dialect, reading, _END)
    headers = grid.take(1)
    if not grid.head:
        raise no_values(lines.label, series.supplementary_files)
    table = Table(grid, headers[0].cells[: headers[0].width], headers[0].line)
    matrix = read_genes_in_rows(table, Columns(table.names, [0], range(1, len(table.names))))
    by_accession = {record.get("geo_accession"): record for record in series.samples}
    records = [record for record in series.samples if record]
    if any(name in by_accession for name in matrix.samples) or len(records) != len(matrix.samples):
        records = [by_accession.get(name, {}) for name in matrix.samples]
    matrix.sample_annotations = as_annotations(records)
    return matrix


def no_values(label: str, supplementary_files: list[str]) -> InvalidData:
    listed = f" ({quoted_list(supplementary_files)})" if supplementary_files else ""
    return InvalidData(
        f"{label} describes its samples, but its table of values is empty",
        detail="GEO keeps RNA-seq counts in supplementary files.",
        hint=f"Load the series' supplementary counts{listed} instead. "
        "Pass the series matrix as sample_sheet= to keep its annotations.",
    )

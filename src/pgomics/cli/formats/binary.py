"""Parquet and Excel, where a name is text by its type."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa

from pgomics.cli.formats.text import as_text, is_number
from pgomics.errors import InvalidData, LimitExceeded

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767


def write_parquet(tables: Iterator[pa.Table], out: BinaryIO) -> None:
    import pyarrow.parquet

    first = next(tables)
    with pyarrow.parquet.ParquetWriter(out, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def write_xlsx(tables: Iterable[pa.Table], out: BinaryIO) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    rows = list(_sheet_rows(tables))
    for text in (value for row in rows for value in row if isinstance(value, str)):
        if len(text) > _CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
            raise InvalidData(
                f"an Excel cell cannot hold {text[:40]!r}, of {len(text):,} characters",
                detail=f"It takes at most {_CELL_CHARACTERS:,}, and no control characters.",
                hint="Choose another format.",
            )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("pgomics")

    def typed(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"  # openpyxl would take "=1+1" for a formula.
        return cell

    for row in rows:
        sheet.append([typed(value) for value in row])
    book.save(out)


def _sheet_rows(tables: Iterable[pa.Table]) -> Iterator[Iterable[Any]]:
    count = 0
    for number, table in enumerate(tables):
        count += table.num_rows
        if count > _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
            raise LimitExceeded(
                f"an Excel sheet holds at most {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns",
                hint="Choose another format.",
            )
        if number == 0:
            yield table.column_names
        for batch in table.to_batches():
            columns = (c if is_number(c.type) else as_text(c) for c in batch.columns)
            yield from zip(*(column.to_pylist() for column in columns), strict=True)

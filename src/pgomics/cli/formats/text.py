"""TSV, CSV and JSON, with every digit of every number."""

import json
import math
from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA_START = r"^([=+\-@\t\r])"


def write_delimited(
    tables: Iterable[pa.Table], out: BinaryIO, separator: str, *, protect_formulas: bool
) -> int:
    """Write a header and the rows; return how many names a spreadsheet would take for formulas.

    Arrow's own writer quotes every name or none, and that of pandas is ten times as slow.
    """
    formulas = 0

    def fields(column: pa.Array) -> pa.Array:
        nonlocal formulas
        text = as_text(column)
        if is_number(column.type):
            return text
        if count := pc.match_substring_regex(text, _FORMULA_START).true_count:
            formulas += count
            if protect_formulas:
                text = pc.replace_substring_regex(text, _FORMULA_START, r"'\1")
        return _quoted_where_needed(text, separator)

    for number, table in enumerate(tables):
        if number == 0:
            header = fields(pa.array(table.column_names, pa.string()))
            out.write(f"{separator.join(header.to_pylist())}\n".encode())
        for batch in table.to_batches(max(1, 1_000_000 // table.num_columns)):
            columns = map(fields, batch.columns)
            lines = pc.binary_join_element_wise(*columns, separator, null_handling="replace")
            all_lines = pa.ListArray.from_arrays([0, len(lines)], lines)
            if len(lines):
                out.write(pc.binary_join(all_lines, "\n")[0].as_buffer())
                out.write(b"\n")
    return formulas


def write_json(tables: Iterable[pa.Table], out: BinaryIO) -> None:
    """An array with an object per row, one to a line."""
    out.write(b"[")
    separator = "\n"
    for table in tables:
        for row in table.to_pylist():
            finite = {name: _spell_infinity(value) for name, value in row.items()}
            out.write(f"{separator}{json.dumps(finite, ensure_ascii=False, default=str)}".encode())
            separator = ",\n"
    out.write(b"\n]\n")


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def as_text(column: pa.Array) -> pa.Array:
    """A list becomes its items with commas between them, quoted as in CSV if they hold one."""
    if not pa.types.is_list(column.type):
        return column.cast(pa.string())
    items = _quoted_where_needed(as_text(column.values).fill_null(""), ",")
    return pc.binary_join(pa.ListArray.from_arrays(column.offsets, items), ",")


def _quoted_where_needed(text: pa.Array, separator: str) -> pa.Array:
    needed = pc.match_substring_regex(text, f'["\r\n{separator}]')
    if not needed.true_count:
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, text)


def _spell_infinity(value: Any) -> Any:
    """JSON has no number for it; these are the strings that PostgreSQL writes."""
    return json.dumps(value) if isinstance(value, float) and math.isinf(value) else value

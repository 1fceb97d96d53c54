"""TSV, CSV and JSON, with every digit of every number."""

import json
from collections.abc import Callable, Iterable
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
        for batch in _batches(table):
            columns = map(fields, batch.columns)
            lines = pc.binary_join_element_wise(*columns, separator, null_handling="replace")
            out.write(joined(lines, "\n"))
            out.write(b"\n")
    return formulas


def write_json(tables: Iterable[pa.Table], out: BinaryIO) -> None:
    """An array with an object per row, one to a line."""
    out.write(b"[")
    separator = b"\n"
    for batch in (batch for table in tables for batch in _batches(table)):
        parts: list[Any] = []
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            parts += [
                f"{', ' if parts else '{'}{_json(name)}: ",
                _as_json(column).fill_null("null"),
            ]
        out.write(separator)
        out.write(joined(pc.binary_join_element_wise(*parts, "}", ""), ",\n"))
        separator = b",\n"
    out.write(b"\n]\n")


def joined(lines: pa.Array, separator: str) -> Any:
    """The bytes of one or more lines, with the separator between them."""
    (text,) = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), separator)
    return text.as_buffer()


def map_distinct(text: pa.Array, function: Callable[[str], str]) -> pa.Array:
    """Calls the function once for each distinct value; names repeat all through a result."""
    coded = text.dictionary_encode()
    return pa.array(map(function, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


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


def _batches(table: pa.Table) -> list[pa.RecordBatch]:
    return [batch for batch in table.to_batches(max(1, 1_000_000 // table.num_columns)) if batch]


def _as_json(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type):
        items = pa.ListArray.from_arrays(column.offsets, _as_json(column.values).fill_null("null"))
        lists = pc.binary_join_element_wise("[", pc.binary_join(items, ", "), "]", "")
        return pc.if_else(column.is_valid(), lists, None)
    text = as_text(column)
    if pa.types.is_floating(column.type) and pc.is_inf(column).true_count:
        # JSON has no number for it; these are the strings that PostgreSQL writes.
        return pc.replace_substring_regex(text, "^(-?)inf$", r'"\1Infinity"')
    is_bare = is_number(column.type) or pa.types.is_boolean(column.type)
    return text if is_bare else map_distinct(text, _json)


def _json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

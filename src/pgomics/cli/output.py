"""Where a command's rows go, and in which format."""

import gzip
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Literal, cast

import pandas as pd
import pyarrow as pa

from pgomics.cli.files import check_destination, whole_file
from pgomics.cli.formats import binary, networks, text
from pgomics.cli.terminal import Terminal
from pgomics.errors import InvalidArgument
from pgomics.text import counted

Format = Literal["table", "tsv", "csv", "json", "parquet", "xlsx", "graphml", "edges"]

_BY_SUFFIX: dict[str, Format] = {
    ".csv": "csv",
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".graphml": "graphml",
    ".edges": "edges",
}
# A TSV under such a name would mislead whatever opens it.
_UNWRITTEN_SUFFIXES = (
    *(".h5ad", ".h5", ".loom", ".mtx", ".gct", ".rds", ".xls", ".feather", ".jsonl", ".html"),
    *(".pdf", ".png", ".svg", ".zip", ".bz2", ".xz", ".zst"),
)
_KEPT_KINDS = (
    *(pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean),
    *(pa.types.is_timestamp, pa.types.is_date, pa.types.is_null),
    *(pa.types.is_string, pa.types.is_large_string),
)


class Output:
    def __init__(
        self,
        terminal: Terminal,
        format: Format | None = None,
        output: Path | None = None,
        spreadsheet: bool | None = None,
    ) -> None:
        """Check the destination before any work is done.

        Args:
            format: By default what the file's suffix says; else a table on a terminal, and TSV
                elsewhere.
            output: Write to this file, compressed if it ends in .gz.
            spreadsheet: Put ' before names that a spreadsheet would run as formulas. By default
                in CSV only.
        """
        self._terminal = terminal
        self._path = None if output == Path("-") else output
        self._on_screen = self._path is None and sys.stdout.isatty()
        suffix = Path(str(output).lower().removesuffix(".gz")).suffix
        self.format = format or _BY_SUFFIX.get(suffix, "table" if self._on_screen else "tsv")
        self._protect_formulas = self.format == "csv" if spreadsheet is None else spreadsheet
        if format is None and suffix in _UNWRITTEN_SUFFIXES:
            raise InvalidArgument(
                f"cannot write a {suffix} file",
                hint=f"End its name in .tsv, {', '.join(_BY_SUFFIX)}, or one of them and .gz.",
            )
        if self._path:
            check_destination(self._path)
        if self._on_screen and self.format in ("parquet", "xlsx"):
            raise InvalidArgument(
                f"{self.format} is not for a terminal", hint="Pass --output FILE."
            )

    def write(self, rows: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
        """Write one frame, or a stream of at least one."""
        frames = iter([rows] if isinstance(rows, pd.DataFrame) else rows)
        frames = chain([next(frames)], frames)  # Errors and progress come before the first rows.
        with ExitStack() as stack:
            out = stack.enter_context(whole_file(self._path)) if self._path else sys.stdout.buffer
            if self._path and self._path.suffix.lower() == ".gz":
                out = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 1, out)))
            if self.format == "table":
                self._write_table(frames, out)
            else:
                if self._path is None:
                    self._terminal.pause()
                self._write_data(map(_arrow, frames), out)

    def _write_table(self, frames: Iterable[pd.DataFrame], out: BinaryIO) -> None:
        from pgomics.cli.tables import first_rows, table_text

        table = table_text(*first_rows(frames), styled=self._on_screen)
        self._terminal.pause()
        out.write(table.encode())

    def _write_data(self, tables: Iterator[pa.Table], out: BinaryIO) -> None:
        match self.format:
            case "json":
                text.write_json(tables, out)
            case "parquet":
                binary.write_parquet(tables, out)
            case "xlsx":
                binary.write_xlsx(tables, out)
            case "graphml":
                networks.write_graphml(networks.edge_list(tables), out)
            case "edges":
                self._write_delimited([networks.edge_list(tables)], out, "\t")
            case _:
                self._write_delimited(tables, out, "," if self.format == "csv" else "\t")

    def _write_delimited(self, tables: Iterable[pa.Table], out: BinaryIO, separator: str) -> None:
        protect = self._protect_formulas
        if count := text.write_delimited(tables, out, separator, protect_formulas=protect):
            found = f"a spreadsheet would take {counted(count, 'name')} for a formula"
            if protect:
                hint = "Pass --no-spreadsheet to keep names exactly."
                self._terminal.notice(f"{found}; each now begins with '", hint)
            else:
                self._terminal.notice(found, "For a spreadsheet, pass --spreadsheet or write xlsx.")


def _arrow(frame: pd.DataFrame) -> pa.Table:
    columns = [_arrow_column(values) for _, values in frame.items()]
    return pa.Table.from_arrays(columns, [str(name) for name in frame.columns])


def _arrow_column(values: "pd.Series[Any]") -> pa.Array:
    """Numbers, booleans, times, text and lists of them keep their types; all else becomes text."""
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        column = None
    if column is not None:
        if pa.types.is_dictionary(column.type) or pa.types.is_null(column.type):
            return column.cast(pa.string())
        item = column.type.value_type if pa.types.is_list(column.type) else column.type
        if any(is_kind(item) for is_kind in _KEPT_KINDS):
            return column
    return pa.array(values.map(_other_text, "ignore"), pa.string(), from_pandas=True)


def _other_text(value: object) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)

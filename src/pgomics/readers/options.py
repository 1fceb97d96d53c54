"""What a caller may say about a source. `Connection.load` documents each option."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

from pgomics.errors import InvalidArgument, nearest_hint

Layout = Literal["auto", "genes_in_rows", "samples_in_rows", "long"]
Duplicates = Literal["error", "mean", "median", "max", "sum"]
Absent = Literal["auto", "missing", "zero"]
MultipleSymbols = Literal["first", "drop", "keep"]


@dataclass(frozen=True)
class ReadOptions:
    missing: tuple[str, ...] = ()
    layout: Layout = "auto"
    gene_column: str | None = None
    sample_column: str | None = None
    value_column: str | None = None
    annotation_columns: tuple[str, ...] = ()
    data_columns: tuple[str, ...] = ()
    header_line: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    layer: str | None = None
    platform: str | None = None
    duplicates: Duplicates = "error"
    absent: Absent = "auto"
    symbol_column: str | None = None
    multiple_symbols: MultipleSymbols = "first"
    genes: tuple[str, ...] = ()
    samples: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Takes a number for a text, and one value for several, as callers write them."""
        options = dict(given)
        for name, value in given.items():
            if getattr(cls, name) == ():
                options[name] = _as_texts(value)
            elif name.endswith("_column") or name in ("sheet", "layer", "platform"):
                options[name] = None if value is None else str(value)
        if options.get("separator") in ("\\t", "tab"):  # a tab is hard to type in a shell
            options["separator"] = "\t"
        return cls(**options)

    def __post_init__(self) -> None:
        _check_choice("layout", self.layout, get_args(Layout))
        _check_choice("duplicates", self.duplicates, get_args(Duplicates))
        _check_choice("absent", self.absent, get_args(Absent))
        _check_choice("multiple_symbols", self.multiple_symbols, get_args(MultipleSymbols))
        if self.decimal is not None:
            _check_choice("decimal", self.decimal, (".", ","))
        if self.separator is not None and not _can_separate(self.separator):
            raise InvalidArgument(
                f"separator must be a tab, a space or a punctuation mark, not {self.separator!r}"
            )
        line = self.header_line
        if line is not None and (type(line) is not int or line < 0):
            raise InvalidArgument(f"header_line must be a line number, or 0 for none, not {line!r}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, TypeError, ValueError):
            raise InvalidArgument(f"encoding {self.encoding!r} is unknown") from None


def _as_texts(value: object) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return () if value is None else (str(value),)


def _check_choice(option: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InvalidArgument(
            f"{option} cannot be {value!r}", hint=nearest_hint(str(value), choices)
        )


def _can_separate(separator: object) -> bool:
    return isinstance(separator, str) and len(separator) == 1 and separator in "\t ,;|:!$%&*/=@^~"

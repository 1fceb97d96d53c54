"""Cells to numbers: missing values, decimal marks and thousands separators."""

import math
import re
from collections.abc import Iterable

import numpy as np

from pgomics.readers.matrix import Floats
from pgomics.readers.options import ReadOptions

_MISSING = (
    *("", "NA", "N/A", "N.A.", "<NA>", "NaN", "-NaN", "Null", "None", "Missing"),
    *(".", "-", "--", "---", "–", "\N{EM DASH}", "?", "\\N"),
)
# Excel's in any language (#DIV/0!, #NAME?, #WERT!, #N/A, #NV), and LibreOffice's.
SPREADSHEET_ERROR = re.compile(r"#[^\W\d][\w/¡¿]*[!?]|#[¡¿][\w/]+[!?]|#N/?[ABDV]|#{3,}|Err:\d{3}")

_OTHER_MARK = {".": ",", ",": "."}
_FRACTION = re.compile(r"[-+−]?\d*([.,])\d+([eE][-+]?\d+)?")
_ONE_GROUP = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<gap>[.,' \u00a0\u202f])\d{3}((?P=gap)\d{3})*((?!(?P=gap))[.,]\d+)?"
)
_WITH_COMMA = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?")
_INTEGER = re.compile(r"[-+]?\d+")


def is_integer(cell: str) -> bool:
    return _INTEGER.fullmatch(cell) is not None


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    if _plain_float(cell.replace(",", ".")) is not None:
        return cell.lstrip("+-").casefold() != "nan"
    return _GROUPED.fullmatch(cell) is not None


def is_fraction(cell: str) -> bool:
    value = _plain_float(cell.replace(",", "."))
    return value is not None and math.isfinite(value) and not value.is_integer()


def is_ambiguous(cell: str) -> bool:
    """Whether a cell, like 1,234, is a fraction to some and thousands to others."""
    return _ONE_GROUP.fullmatch(cell) is not None


def blank_missing(values: Floats, tokens: Iterable[str]) -> Floats:
    """NaN for the values that a numeric token such as -1 marks, however the file spells them."""
    marks = [mark for token in tokens if (mark := _plain_float(token)) is not None]
    return np.where(np.isin(values, marks), np.nan, values) if marks else values


class Numbers:
    """How one table writes its numbers."""

    def __init__(self, options: ReadOptions, usual_mark: str = ".") -> None:
        self.mark = options.decimal or usual_mark
        self._is_stated = options.decimal is not None
        self._is_settled = self._is_stated
        tokens = (*_MISSING, *(token.strip() for token in options.missing))
        self._missing = {token.casefold() for token in tokens}
        cased = {s for token in tokens for s in (token, token.lower(), token.upper())}
        self.missing_spellings = cased | {f" {spelling}" for spelling in cased}
        """Those that are usual, and those met so far."""

    def is_missing(self, cell: str) -> bool:
        return cell.casefold() in self._missing or SPREADSHEET_ERROR.fullmatch(cell) is not None

    def is_text(self, cell: str) -> bool:
        return not looks_numeric(cell) and not self.is_missing(cell)

    def settle(self, cells: list[str]) -> None:
        """Take the decimal mark from the cells that can be read in one way only."""
        if self._is_settled:
            return
        fractions = [match for cell in cells if (match := _FRACTION.fullmatch(cell))]
        marks = [match[1] for match in fractions if not is_ambiguous(match[0])]
        if marks:
            self.mark = max(".,", key=marks.count)
            self._is_settled = True
        elif {m[1] for m in fractions} == {"."} and not any(map(is_integer, cells)):
            self.mark = "."  # points between thousands would leave the small values without one

    def with_points(self, column: list[str | None]) -> list[str | None]:
        """An annotation as it is stored: if it holds numbers, their decimal mark is a point."""
        cells = filter(None, column)
        if self.mark == "," and all(_WITH_COMMA.fullmatch(c) or self.is_missing(c) for c in cells):
            return [cell and cell.replace(",", ".") for cell in column]
        return column

    def parse_plain(self, cells: list[str]) -> list[float] | None:
        """The values of cells that are all finite numbers in the commonest spelling, at once."""
        try:
            values = list(map(float, cells))
        except ValueError:
            return None
        is_plain = self.mark == "." and "_" not in "".join(cells)
        return values if is_plain and math.isfinite(sum(values)) else None

    def parse(self, cell: str) -> float | None:
        """A cell's value, NaN if it is missing, or None if it is neither or is ambiguous."""
        if self.is_missing(cell):
            return math.nan
        cell = cell.replace("−", "-")
        if _OTHER_MARK[self.mark] not in cell:
            if (value := _plain_float(cell.replace(",", "."))) is not None:
                return value
        elif is_ambiguous(cell) and not self._is_stated:
            return None
        if (grouped := _GROUPED.fullmatch(cell)) and not (
            self._is_settled and grouped["gap"] == self.mark
        ):
            return float(cell.replace(grouped["gap"], "").replace(",", "."))
        if not self._is_settled and _FRACTION.fullmatch(cell):
            self.settle([cell])
            return self.parse(cell)
        return None


def _plain_float(text: str) -> float | None:
    try:
        return None if "_" in text else float(text.replace("−", "-"))
    except ValueError:
        return None

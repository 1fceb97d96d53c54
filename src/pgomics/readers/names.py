"""Makes names unique, and spots those that a spreadsheet has changed."""

import re
from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from pgomics.errors import InvalidData, quoted_list
from pgomics.readers.matrix import Reading
from pgomics.text import counted, excerpt

UNNAMED = "unnamed"

_MONTH = r"(jan|feb|mar|mär|mrz|apr|may|mai|jun|jul|aug|sept?|oct|okt|nov|dec|dez)\.?"
_DAY_AND_MONTH = rf"\d\d?[-./ ] ?{_MONTH}([-./ ]\d{{2,4}})?|{_MONTH}[- ]\d\d"
_FULL_DATE = r"\d{4}([-/])\d\d?[-/]\d\d?([ T]00:00:00)?|\d\d?/\d\d?/\d{2,4}|\d\d\.\d\d\.\d{4}"
_DATE = rf"(?i)^({_DAY_AND_MONTH}|{_FULL_DATE}|\d\.\d\dE\+\d\d)$"
_DAY_NUMBER = r"^(3[6-9]|4[0-9])\d{3}$"  # a date of 1998 to 2036, unformatted


class UniqueNames:
    """Gives a repeated name the suffix __2, __3 and so on. Its first use keeps the name."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.originals: dict[int, str] = {}
        """What the renamed ones were called, by position."""
        self._taken: set[str] = set()
        self._repeats = Counter[str]()

    def add(self, names: list[str]) -> list[str]:
        taken, fresh = self._taken, set(names)
        if len(fresh) == len(names) and "" not in fresh and taken.isdisjoint(fresh):
            taken |= fresh
            self.names += names
            return names
        unique: list[str] = []
        for original in names:
            name = stem = original or UNNAMED
            while name in taken:
                self._repeats[stem] += 1
                name = f"{stem}__{self._repeats[stem] + 1}"
            taken.add(name)
            if name != original:
                self.originals[len(self.names) + len(unique)] = original
            unique.append(name)
        self.names += unique
        return unique

    def as_given(self) -> list[str]:
        given = self.names.copy()
        for place, original in self.originals.items():
            given[place] = original
        return given

    def report(self, noun: str, reading: Reading) -> None:
        repeated = [place for place, name in self.originals.items() if name]
        if repeated:
            first = repeated[0]
            reading.note(
                f"{counted(len(repeated), f'repeated {noun} name')} made unique, as "
                f"{excerpt(self.originals[first])} to {excerpt(self.names[first])}; the duplicates "
                f"are {quoted_list(dict.fromkeys(self.originals[place] for place in repeated))}"
            )
        if n_empty := len(self.originals) - len(repeated):
            reading.note(f'{counted(n_empty, noun)} without a name called "{UNNAMED}"')


def unique_names(names: list[str]) -> list[str]:
    return UniqueNames().add(names)


def check_storable(texts: Iterable[str | None], label: str) -> None:
    """PostgreSQL's text holds neither NUL nor half of a surrogate pair."""
    text = "\n".join(filter(None, texts))
    is_plain = text.isascii() and "\0" not in text  # Far quicker to tell.
    if not is_plain and (found := re.search("[\0\ud800-\udfff]", text)):
        start = text.rfind("\n", 0, found.start()) + 1
        raise InvalidData(
            f"{label} has a character that cannot be stored in {excerpt(text[start : found.end()])}"
        )


def report_dates(names: list[str], noun: str, reading: Reading) -> None:
    """Spreadsheets turn SEPT2 into 2-Sep, and 2310009E13 into 2.31E+19."""
    texts = pa.array(names, pa.large_string())
    changed, day_numbers = (
        texts.filter(pc.match_substring_regex(texts, pattern)).to_pylist()
        for pattern in (_DATE, _DAY_NUMBER)
    )
    if day_numbers and len(day_numbers) == sum(map(str.isdigit, names)) < len(names) / 2:
        changed += day_numbers
    if changed:
        reading.note(
            f"{counted(len(changed), noun)} may have been turned into dates or numbers "
            f"by a spreadsheet: {quoted_list(dict.fromkeys(changed))}"
        )

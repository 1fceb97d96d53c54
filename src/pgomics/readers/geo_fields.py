"""GEO's attributes of a sample, as annotations."""

import re
from collections.abc import Iterable

_BOILERPLATE = re.compile(
    r"contact_.*|.*_protocol(_ch\d)?|data_processing|status|data_row_count|channel_count"
)
_TAGGED = re.compile(r"([^:]{1,80}):(?!//)(.*)", re.DOTALL)


def sample_record(attributes: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Fields from pairs like ("source_name_ch1", "liver"). Each characteristic gets its own."""
    fields: dict[str, list[str]] = {}
    characteristics: dict[str, list[str]] = {}
    for name, value in attributes:
        name = name.lower().removesuffix("_ch1")
        if not value or _BOILERPLATE.fullmatch(name):
            continue
        if name.startswith("characteristics"):
            channel = name.removeprefix("characteristics")
            for tag, text in _split_characteristics(value):
                characteristics.setdefault(tag + channel, []).append(text)
        else:
            fields.setdefault(name, []).append(value)
    for tag, texts in characteristics.items():
        fields[f"characteristics_{tag}" if tag in fields else tag] = texts
    return {name: "; ".join(filter(None, texts)) for name, texts in fields.items()}


def _split_characteristics(value: str) -> list[tuple[str, str]]:
    """One "tag: value", or as older records have it, several between semicolons."""
    for parts in ([part for part in value.split(";") if part.strip()], [value]):
        matches = [match for part in parts if (match := _TAGGED.fullmatch(part.strip()))]
        if matches and len(matches) == len(parts):
            return [(match[1].strip(), match[2].strip()) for match in matches]
    return [("characteristics", value)]

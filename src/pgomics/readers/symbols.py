"""The `symbol` annotation, from a matrix's own columns, a GEO platform or a mapping table."""

import re

from pgomics.errors import InvalidArgument, InvalidData, nearest_hint, quoted_list
from pgomics.readers.matrix import Annotations, Reading
from pgomics.readers.names import report_dates
from pgomics.readers.sheets import Sheet
from pgomics.readers.vocabulary import GENE_WORDS, SYMBOL_WORDS
from pgomics.text import counted, excerpt

_ASSIGNMENT = "gene_assignment"  # Affymetrix: "accession // symbol // title // ... /// ..."
_NO_SYMBOL = ("", "-", "---", "NA", "N/A", "#N/A", "EMPTY", "--Control", "--empty")
_OUTCOMES = {"first": "took the first", "drop": "got none", "keep": "kept them joined"}


def own_symbols(genes: list[str], annotations: Annotations, reading: Reading) -> Annotations:
    """From the annotations that came with the matrix, if one holds symbols."""
    title = _symbol_column(annotations, reading.options.symbol_column, "the matrix")
    if title is None and genes[0].startswith("ENS"):
        # GTEx's Description, or the gene_name that HTSeq adds without a header.
        title = next((t for t in ("Description", "column 2") if t in annotations), None)
        if title and any(" " in (cell or "") for cell in annotations[title]):
            return {}
    if title is None:
        return {}
    return _by_rule([_split(cell, title) for cell in annotations[title]], reading)


def mapped_symbols(genes: list[str], sheet: Sheet, reading: Reading) -> Annotations:
    title = _symbol_column(sheet.columns, reading.options.symbol_column, sheet.label)
    key = sheet.key(genes, "gene", excluded=title)
    others = [other for other in sheet.columns if other != key]
    if title is None and len(others) != 1:
        title = next((other for other in others if other.lower() == "gene"), None)
        if title is None:
            raise InvalidData(
                f"no column of {sheet.label} is named like gene symbols",
                detail=f"Its columns are {quoted_list(sheet.columns, most=20)}.",
                hint="Pass symbol_column= with the name of the one to use.",
            )
    title = title or others[0]
    found: dict[str | None, list[str]] = {}
    if key not in GENE_WORDS and title not in GENE_WORDS:
        found[key] = _split(title, title)  # what passed for a header may be the first row
    for name, cell in zip(sheet.columns[key], sheet.columns[title], strict=True):
        found.setdefault(name, []).extend(_split(cell, title))
    symbols = [list(dict.fromkeys(found.get(gene, ()))) for gene in genes]
    n_named = sum(map(bool, symbols))
    reading.note(f"{sheet.label} gave symbols to {n_named:,} of {counted(len(genes), 'gene')}")
    return _by_rule(symbols, reading)


def _symbol_column(columns: Annotations, stated: str | None, label: str) -> str | None:
    if stated is not None:
        if stated not in columns:
            raise InvalidArgument(
                f"{label} has no annotation column {excerpt(stated)}",
                hint=nearest_hint(stated, columns),
            )
        return stated
    named = [title for title in columns if title in SYMBOL_WORDS]
    named.sort(key=lambda title: "sym" not in title.lower())  # a "gene name" may be a phrase
    usual = [title for title in (_ASSIGNMENT, "IDENTIFIER") if title in columns]
    return next(iter(named + usual), None)


def _split(cell: str | None, title: str) -> list[str]:
    parts = (cell or "").split("///")
    if title == _ASSIGNMENT:
        parts = [fields[1] for part in parts if len(fields := re.split(r"\s//\s", part)) > 1]
    return [part for part in dict.fromkeys(map(str.strip, parts)) if part not in _NO_SYMBOL]


def _by_rule(symbols: list[list[str]], reading: Reading) -> Annotations:
    rule = reading.options.multiple_symbols
    joined = [" /// ".join(found) or None for found in symbols]
    chosen = [
        whole if len(found) < 2 or rule == "keep" else found[0] if rule == "first" else None
        for found, whole in zip(symbols, joined, strict=True)
    ]
    report_dates(list(filter(None, chosen)), "gene symbol", reading)
    if not (n_multiple := sum(len(found) > 1 for found in symbols)):
        return {"symbol": chosen}
    reading.note(
        f"{counted(n_multiple, 'gene')} with several symbols {_OUTCOMES[rule]}; "
        "multiple_symbols= changes that"
    )
    return {"symbol": chosen, "all_symbols": joined}

"""Queries that read a vertical table as a few rows of long columns.

They run under the caller's search_path, which a view may need, so every name is qualified.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pgomics.sqlgen.quoting import identifier, literal
from pgomics.sqlgen.wrappers import NAME_SEPARATOR

NULL_KEY = -(2**63)


class Key(NamedTuple):
    column: str
    #: Of an integer key, in bytes; 0 for any other, which is read as text.
    width: int


class Vertical(NamedTuple):
    relation: str
    gene: Key
    sample: Key
    value: str
    known_samples: Sequence[str] = ()

    @property
    def pairs_keys(self) -> bool:
        """Whether `genes` holds gene · 2³² + sample. An aggregate costs as much as the scan."""
        return 0 < self.gene.width <= 4 and 0 < self.sample.width <= 4


class Pages(NamedTuple):
    table: str
    first: int
    #: None for the last range, should the table have been rewritten since it was measured.
    end: int | None


def chunks_by_page(source: Vertical, ranges: Sequence[Pages]) -> str:
    """A chunk for each range of the source or of a partition. They can be read in parallel."""
    scans = []
    for table, first, end in ranges:
        bound = "" if end is None else f" AND ctid OPERATOR(pg_catalog.<) '({end},0)'"
        scans.append(
            f"SELECT {_aggregates(source)}\nFROM ONLY {table}\n"
            f"WHERE ctid OPERATOR(pg_catalog.>=) '({first},0)'{bound} AND {_is_new(source)}"
        )
    return "\nUNION ALL\n".join(scans)


def chunks_by_count(source: Vertical, rows: int) -> str:
    """A chunk for each `rows` rows of any relation."""
    renamed = source._replace(
        gene=source.gene._replace(column="g"), sample=source.sample._replace(column="s"), value="v"
    )
    return f"""\
SELECT {_aggregates(renamed)}
FROM (SELECT {identifier(source.gene.column)} AS g, {identifier(source.sample.column)} AS s,
             {identifier(source.value)} AS v,
             pg_catalog.row_number() OVER (ROWS CURRENT ROW) OPERATOR(pg_catalog./) {rows} AS chunk
      FROM {source.relation} WHERE {_is_new(source)}) AS numbered
GROUP BY chunk"""


def _is_new(source: Vertical) -> str:
    """True of a NULL key too, which must not pass unnoticed."""
    known, column = source.known_samples, identifier(source.sample.column)
    if source.sample.width:
        known, type_ = [name for name in known if re.fullmatch(r"0|-?[1-9][0-9]*", name)], "bigint"
    else:
        type_ = "pg_catalog.text"
    if not known:
        return "true"
    # With both sides of one type, the server looks each key up in a hash table.
    names = f"ARRAY[{', '.join(map(literal, known))}]::{type_}[]"
    return f"({column}::{type_} OPERATOR(pg_catalog.=) ANY ({names})) IS NOT TRUE"


def _aggregates(source: Vertical) -> str:
    value = f"coalesce({identifier(source.value)}::double precision, 'NaN')"
    if source.pairs_keys:
        high = f"({identifier(source.gene.column)} OPERATOR(pg_catalog.*) {2**32})"
        pair = f"{high} OPERATOR(pg_catalog.+) {identifier(source.sample.column)}"
        keys = f"{_integers(pair)} AS genes"
    else:
        keys = f"{_keys(source.gene)} AS genes,\n       {_keys(source.sample)} AS samples"
    return f"{keys},\n       omics_internal.pack(pg_catalog.array_agg({value})) AS cells"


def _integers(key: str) -> str:
    return f"omics_internal.pack(pg_catalog.array_agg(coalesce({key}, '{NULL_KEY}')))"


def _keys(key: Key) -> str:
    column = identifier(key.column)
    if key.width:
        return _integers(f"{column}::bigint")
    separator = f"pg_catalog.chr({ord(NAME_SEPARATOR)})"
    joined = f"pg_catalog.string_agg(coalesce({column}::pg_catalog.text, ''), {separator})"
    return f"pg_catalog.convert_to({joined}, 'UTF8')"

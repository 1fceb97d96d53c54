"""Stores biclusters that were found some other way, so that they can be tested too."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pgomics.errors import InvalidData, NotFound, quoted_list
from pgomics.operations.arguments import operation
from pgomics.operations.batches import Batch, Batches, one_row
from pgomics.operations.database import Database
from pgomics.operations.matrix import Matrix, open_matrix
from pgomics.operations.ranked_biclusters.results import BiclusterRow, claim_result, write_rows
from pgomics.operations.relations import as_caller, open_relation

COLUMNS = ("id", *BiclusterRow._fields)
# Of Python objects, for each byte of JSON.
_MEMORY_PER_BYTE = 12


@operation
def store_biclusters(
    db: Database, *, dataset: str, source: str, result: str, replace: bool, owner: str | None
) -> Batches:
    matrix = open_matrix(db, dataset, owner)
    relation = open_relation(db, source)
    for required in ("genes", "samples"):
        relation.column(required)
    present = ", ".join(name for name in COLUMNS if name in relation.columns)
    as_json = f"""SELECT pg_catalog.to_json(b)::pg_catalog.text AS record
                  FROM (SELECT {present} FROM {relation.sql}) AS b"""
    records, n_bytes = [], 0
    with as_caller(db):
        for row in db.stream(as_json):
            n_bytes += _MEMORY_PER_BYTE * len(row["record"])
            db.require_memory(n_bytes, f"reading table {relation.name}")
            records.append(json.loads(row["record"]))
    yield store_records(matrix, records, result, replace=replace)


def store_records(
    matrix: Matrix, records: Sequence[Mapping[str, Any]], result: str, *, replace: bool
) -> Batch:
    """Each record has some of `COLUMNS`. Without a rank or an id, its place is its rank."""
    genes, samples = set(matrix.genes), set(matrix.samples)
    rows = [
        BiclusterRow(
            rank=_rank(record.get("rank", record.get("id", place))),
            pattern=None if record.get("pattern") is None else str(record["pattern"]),
            residue=_number(record, "residue"),
            p=_number(record, "p"),
            score=_number(record, "score"),
            genes=_names(matrix, "gene", record.get("genes"), genes),
            samples=_names(matrix, "sample", record.get("samples"), samples),
            anticorrelated=_names(matrix, "gene", marked, genes)
            if (marked := record.get("anticorrelated"))
            else [],
        )
        for place, record in enumerate(records, 1)
    ]
    for rank, count in Counter(row.rank for row in rows).most_common(1):
        if count > 1:
            raise InvalidData(f"{count:,} biclusters have rank {rank}", hint="Number them anew.")
    write_rows(matrix.db, claim_result(matrix, result, {}, replace=replace), rows)
    return one_row(result=result, n_biclusters=len(rows))


def _rank(value: object) -> int:
    if type(value) is not int or not 0 <= value < 2**31:
        raise InvalidData(f"a bicluster's rank or id must be a whole number, not {value!r}")
    return value


def _number(record: Mapping[str, Any], column: str) -> float | None:
    value = record.get(column)
    if value is not None and not isinstance(value, int | float):
        raise InvalidData(f"a bicluster's {column} must be a number, not {value!r}")
    return value


def _names(matrix: Matrix, noun: str, names: object, known: Collection[str]) -> list[str]:
    if not isinstance(names, list) or not names or not all(isinstance(n, str) for n in names):
        raise InvalidData(
            f"a bicluster's {noun}s must be an array of one or more names, not {str(names)[:60]}"
        )
    if unknown := [name for name in names if name not in known]:
        raise NotFound(f'dataset "{matrix.name}" has no {noun} {quoted_list(unknown)}')
    return list(dict.fromkeys(names))

"""Stores, reads, shares and drops collections of gene sets."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pgomics.errors import InvalidData
from pgomics.operations.arguments import operation
from pgomics.operations.batches import Batch, Batches, one_row
from pgomics.operations.database import Database
from pgomics.operations.limits import check_names, check_unique
from pgomics.operations.owned_names import drop_own, grant_own, insert_own, revoke_own
from pgomics.operations.relations import as_caller, open_relation
from pgomics.sqlgen.quoting import identifier
from pgomics.sqlgen.wrappers import NAME_SEPARATOR

_SETS_PER_STATEMENT = 1000
_BYTES_PER_MEMBERSHIP = 120


class GeneSet(NamedTuple):
    name: str
    description: str | None
    genes: Sequence[str]


@operation
def create_collection(
    db: Database,
    *,
    name: str,
    source: str,
    set_column: str,
    gene_column: str,
    description_column: str | None,
    replace: bool,
) -> Batches:
    relation = open_relation(db, source)
    set_, gene, description = (
        f"{'NULL' if column is None else identifier(relation.column(column).name)}::pg_catalog.text"
        for column in (set_column, gene_column, description_column)
    )
    grouped = f"""SELECT {set_} AS name, pg_catalog.min({description}) AS description,
                         pg_catalog.array_agg({gene} ORDER BY {gene}) AS genes
                  FROM {relation.sql} WHERE {set_} IS NOT NULL AND {gene} IS NOT NULL
                  GROUP BY 1 ORDER BY 1"""
    with as_caller(db):
        sets = _collected(db, (GeneSet(**row) for row in db.stream(grouped)))
    yield store_collection(db, name, sets, replace=replace)


@operation
def import_gmt(db: Database, *, name: str, gmt: str, replace: bool) -> Batches:
    lines = enumerate(gmt.split("\n"), 1)
    sets = _collected(db, (_gmt_line(number, line) for number, line in lines if line.strip()))
    yield store_collection(db, name, sets, replace=replace)


def store_collection(db: Database, name: str, sets: Sequence[GeneSet], *, replace: bool) -> Batch:
    genes = list({gene for gene_set in sets for gene in gene_set.genes})
    if not genes:
        raise InvalidData(f'collection "{name}" would have no genes')
    check_names("gene", genes)
    check_names("gene set", [gene_set.name for gene_set in sets])
    check_unique("gene set", [gene_set.name for gene_set in sets])
    counts = {"n_sets": len(sets), "n_genes": len(genes)}
    collection_id = insert_own(db, "collection", name, counts, replace=replace)
    for start in range(0, len(sets), _SETS_PER_STATEMENT):
        names, descriptions, members = zip(*sets[start : start + _SETS_PER_STATEMENT], strict=True)
        db.execute(
            """INSERT INTO omics_store.gene_set
               SELECT $1, position, name, description, string_to_array(genes, $2)
               FROM unnest($3, $4, $5, $6) AS given (position, name, description, genes)""",
            collection_id,
            NAME_SEPARATOR,
            np.arange(start + 1, start + len(names) + 1),
            list(names),
            list(descriptions),
            [NAME_SEPARATOR.join(dict.fromkeys(genes)) for genes in members],
        )
    return one_row(name=name, **counts)


def read_collection(db: Database, name: str, owner: str | None) -> list[GeneSet]:
    (found,) = db.query("SELECT omics_internal.find('collection', $1, $2) AS id", name, owner)
    rows = db.stream(
        f"""SELECT name, description, array_to_string(genes, chr({ord(NAME_SEPARATOR)})) AS genes
            FROM omics_store.gene_set WHERE collection = {found["id"]:d} AND genes <> '{{}}'
            ORDER BY position"""
    )
    return _collected(
        db, (GeneSet(r["name"], r["description"], r["genes"].split(NAME_SEPARATOR)) for r in rows)
    )


@operation
def drop_collection(db: Database, *, name: str, if_exists: bool) -> None:
    drop_own(db, "collection", name, if_exists=if_exists)


@operation
def grant_collection(db: Database, *, name: str, role: str) -> None:
    grant_own(db, "collection", name, role)


@operation
def revoke_collection(db: Database, *, name: str, role: str) -> None:
    revoke_own(db, "collection", name, role)


def _collected(db: Database, sets: Iterable[GeneSet]) -> list[GeneSet]:
    collected, n_memberships = [], 0
    for gene_set in sets:
        n_memberships += len(gene_set.genes) + 1
        db.require_memory(_BYTES_PER_MEMBERSHIP * n_memberships, "reading the gene sets")
        collected.append(gene_set)
        if len(collected) % _SETS_PER_STATEMENT == 0:
            db.workers.check()
    return collected


def _gmt_line(number: int, line: str) -> GeneSet:
    fields = [field.strip() for field in line.split("\t")]
    if len(fields) < 2:
        raise InvalidData(
            f"line {number:,} of the GMT text has no tab",
            detail=f'It begins with "{line[:60]}".',
            hint="Each line has a name, a description and genes, separated by tabs.",
        )
    return GeneSet(fields[0], fields[1] or None, [gene for gene in fields[2:] if gene])

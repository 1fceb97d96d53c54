"""Creates and drops datasets."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pgomics.errors import AlreadyExists, InvalidArgument, NotFound, PermissionDenied
from pgomics.operations.arguments import operation
from pgomics.operations.batches import Batches, one_row
from pgomics.operations.database import Database
from pgomics.operations.limits import check_names
from pgomics.operations.matrix import Matrix
from pgomics.operations.owned_names import enrol
from pgomics.operations.relations import Relation, open_relation
from pgomics.operations.shards.parts import sweep
from pgomics.operations.versions import NamedBlock, Version, write_version
from pgomics.sqlgen.quoting import identifier


@operation
def create_dataset(
    db: Database,
    *,
    name: str,
    source: str,
    gene_column: str,
    sample_column: str,
    value_column: str,
    replace: bool,
    absent: Literal["missing", "zero"],
    duplicates: Literal["error", "mean", "median", "max", "sum"],
    distribute: bool,
) -> Batches:
    from pgomics.operations.pivot import Pivot, PivotOptions

    relation = open_relation(db, source)
    options = PivotOptions(gene_column, sample_column, value_column, absent, duplicates)
    origin = {
        "kind": "table",
        "label": f"{relation.schema}.{relation.name}",
        "schema": relation.schema,
        "table": relation.name,
        "options": options._asdict(),
    }
    dataset_id = claim_name(db, name, origin, replace=replace)
    pivot = Pivot(db, relation, options)
    version = write_version(db, dataset_id, pivot.samples, pivot.blocks(), distribute=distribute)
    yield one_row(name=name, **version._asdict())


def store_dataset(
    db: Database,
    name: str,
    samples: Sequence[str],
    blocks: Iterable[NamedBlock],
    *,
    replace: bool,
    label: str,
    distribute: bool = False,
) -> Version:
    """Store a matrix that comes from outside the database; `label` says from where."""
    dataset_id = claim_name(db, name, {"kind": "loaded", "label": label}, replace=replace)
    return write_version(db, dataset_id, samples, blocks, distribute=distribute)


def claim_name(db: Database, name: str, source: Mapping[str, Any], *, replace: bool) -> int:
    """The id of the caller's dataset `name`, locked and ready for a version."""
    check_names("dataset", [name])
    enrol(db, db.user)
    on_conflict = "DO UPDATE SET source = excluded.source" if replace else "DO NOTHING"
    claimed = db.execute(
        f"""INSERT INTO omics_store.dataset (name, source) VALUES ($1, $2)
            ON CONFLICT (name, owner) {on_conflict}
            RETURNING id, version IS NOT NULL AS existed, cardinality(readers) > 0 AS shared""",
        name,
        source,
    )
    if not claimed:
        raise AlreadyExists(
            f'dataset "{name}" already exists',
            hint="Choose another name, or pass replace => true.",
        )
    dataset_id: int = claimed[0]["id"]
    if claimed[0]["existed"]:
        # What was said of other data, and who might see it, does not carry over.
        db.execute("DELETE FROM omics_store.annotation WHERE dataset = $1", dataset_id)
        db.execute("UPDATE omics_store.dataset SET readers = '{}' WHERE id = $1", dataset_id)
        if claimed[0]["shared"]:
            db.notice(
                f'dataset "{name}" is no longer shared', hint="omics.grant_dataset shares it."
            )
    return dataset_id


def read_source(db: Database, name: str, owner: str) -> dict[str, Any]:
    """How a dataset was made; empty if the caller sees none of that name and owner."""
    rows = db.query(
        "SELECT source::text FROM omics_store.dataset WHERE name = $1 AND owner = $2", name, owner
    )
    return dict(json.loads(rows[0]["source"])) if rows else {}


def source_relation(matrix: Matrix, source: Mapping[str, Any]) -> Relation:
    """The table that a dataset was pivoted from."""
    if source["kind"] != "table":
        raise InvalidArgument(
            f'dataset "{matrix.name}" has no source table', hint="Pass source or from_dataset."
        )
    table = identifier(source["schema"], source["table"])
    if not matrix.db.query("SELECT to_regclass($1) IS NOT NULL AS found", table)[0]["found"]:
        raise NotFound(
            f'table {source["label"]}, the source of dataset "{matrix.name}", does not exist',
            hint="Call omics.create_dataset with the new source and replace => true. To rebuild"
            " only a dataset derived from it, pass upstream => false.",
        )
    return open_relation(matrix.db, table)


def lineage(db: Database, name: str, owner: str) -> dict[tuple[str, str], dict[str, Any]]:
    """The source of a dataset, then of each that it derives from, by name and owner."""
    sources: dict[tuple[str, str], dict[str, Any]] = {}
    while (name, owner) not in sources and (source := read_source(db, name, owner)):
        sources[name, owner] = source
        if source["kind"] == "derived":
            name, owner = source["label"], source["owner"]
    return sources


@operation
def drop_dataset(db: Database, *, name: str, if_exists: bool, owner: str | None) -> None:
    try:
        with db.savepoint():
            (found,) = db.query(
                """SELECT id, owner::text, omics_internal.shard_names(version) AS shards,
                          ARRAY(SELECT v.id FROM omics_store.version AS v WHERE v.dataset = d.id)
                              AS versions
                   FROM omics_store.dataset AS d
                   WHERE id = (SELECT omics_internal.find('dataset', $1, $2))
                     AND omics_internal.find('dataset', $1, $2) IS NOT NULL""",
                name,
                owner,
            )
    except NotFound:
        if if_exists:
            return
        raise
    # An administrator drops another's dataset only by naming its owner.
    dropped = found["owner"] in (db.user, owner) and db.execute(
        "DELETE FROM omics_store.dataset WHERE id = $1 RETURNING id", found["id"]
    )
    if not dropped and found["owner"] != db.user:
        raise PermissionDenied(
            f'dataset "{name}" belongs to role "{found["owner"]}"',
            hint="Its owner can drop it, and so can a superuser who passes owner.",
        )
    for swept in sweep(db, found["versions"]) if found["shards"] else ():
        if swept["error"]:
            db.notice(
                f'shard "{swept["shard"]}" keeps its rows for now: {swept["error"]}',
                hint="Call omics.sweep_shards once it is back.",
            )

"""`omics.derive_dataset`, and storing what it prepares."""

from functools import partial
from typing import Annotated, Any

from pgomics.errors import InvalidArgument
from pgomics.operations.annotations import annotation_names, annotation_texts, store_annotations
from pgomics.operations.arguments import Axis, Count, Fraction, Range, operation
from pgomics.operations.batches import Batches, one_row
from pgomics.operations.database import Database
from pgomics.operations.datasets import claim_name, lineage
from pgomics.operations.matrix import Matrix, open_matrix
from pgomics.operations.preparation.pipeline import Collapse, Imputation, Options, Prepared, prepare
from pgomics.operations.versions import write_version


@operation
def derive_dataset(
    db: Database,
    *,
    name: str,
    dataset: str,
    genes: list[str] | None,
    samples: list[str] | None,
    transform: str | None,
    top_variable: Count | None,
    impute: Imputation | None,
    where_genes: dict[str, Any] | None,
    where_samples: dict[str, Any] | None,
    max_missing: Fraction | None,
    min_expression: float | None,
    min_expressed_samples: Count,
    min_sd: Annotated[float, Range(0)] | None,
    pseudocount: Annotated[float, Range(0)],
    neighbors: Count,
    batch: str | None,
    keep: list[str] | None,
    collapse_by: str | None,
    collapse: Collapse,
    replace: bool,
    distribute: bool,
    owner: str | None,
) -> Batches:
    given = locals()
    options = Options(**{field: given[field] for field in Options._fields})
    parent = open_matrix(db, dataset, owner)
    if (name, db.user) in lineage(db, parent.name, parent.owner):
        raise InvalidArgument(
            f'dataset "{name}" cannot be derived from itself', hint="Give the result a new name."
        )
    dataset_id = claim_name(db, name, derived_source(parent, options), replace=replace)
    prepared = prepare(parent, options)
    table = prepared.table
    version = write_version(
        db,
        dataset_id,
        table.samples,
        table.blocks(),
        recipe(parent, prepared),
        distribute=distribute,
    )
    inherit_annotations(name, parent, prepared)
    yield one_row(name=name, **version._asdict())


def derived_source(parent: Matrix, options: Options) -> dict[str, Any]:
    return {
        "kind": "derived",
        "label": parent.name,
        "owner": parent.owner,
        "version": parent.version,
        "options": options._asdict(),
    }


def recipe(parent: Matrix, prepared: Prepared) -> dict[str, Any] | None:
    """Every step since the data came into the database, and what it looked like then."""
    so_far = parent.recipe or {"looked_like": parent.looks_like, "steps": []}
    steps = so_far["steps"] + prepared.table.steps
    return so_far | {"steps": steps} if steps else None


def inherit_annotations(name: str, parent: Matrix, prepared: Prepared) -> None:
    db, table = parent.db, prepared.table
    axes: dict[Axis, list[str]] = {"samples": table.samples, "genes": table.genes}
    for axis, names in axes.items():
        old_names = names
        if axis == "genes" and prepared.probes:
            old_names = [prepared.probes[gene] for gene in names]
        found = {a: annotation_texts(parent, axis, a) for a in annotation_names(parent, axis)}
        if found:
            texts = {a: list(map(by_name.get, old_names)) for a, (_, by_name) in found.items()}
            types = {annotation: type_ for annotation, (type_, _) in found.items()}
            db.with_new_snapshot(partial(_annotate, db, name, axis, names, texts, types))


def _annotate(db: Database, name: str, *annotations: Any) -> None:
    store_annotations(open_matrix(db, name, db.user), *annotations)

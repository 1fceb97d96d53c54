"""Annotations of genes and samples: storing, typing and reading them."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from pgomics.errors import InvalidArgument, InvalidData, NotFound, nearest_hint, quoted_list
from pgomics.kernels.arrays import Floats
from pgomics.operations.arguments import Axis, operation
from pgomics.operations.batches import Batches, one_row
from pgomics.operations.database import Database
from pgomics.operations.limits import check_names
from pgomics.operations.matrix import SYMBOL, Matrix, lock_own_dataset
from pgomics.operations.relations import as_caller, open_relation
from pgomics.sqlgen.quoting import identifier

AnnotationType = Literal["numeric", "categorical"]

_NUMBER = re.compile(r"[-+]?([0-9]{1,50}\.?[0-9]{0,50}|\.[0-9]{1,50})([eE][-+]?[0-2]?[0-9]{1,2})?")
_LEADING_ZERO = re.compile(r"0[0-9]")
# As text these may be values ("NA" for North America); among numbers they can only be gaps.
_GAPS = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "?", "."}
_MOST_CODED_LEVELS = 12
_MOST_UNMATCHED_SHOWN = 20


class Annotation(NamedTuple):
    """One value per gene or sample, in the matrix's order, NaN where there is none.

    A categorical value is a position in `levels`, which are in order: the first is the reference.
    """

    name: str
    type: AnnotationType
    values: Floats
    levels: list[str]


class Stored(NamedTuple):
    annotation: str
    type: AnnotationType
    n_values: int
    n_distinct: int
    n_unmatched: int
    unmatched: list[str]


def annotation_names(matrix: Matrix, axis: Axis) -> list[str]:
    rows = matrix.db.query(
        """SELECT name FROM omics_store.annotation WHERE dataset = $1 AND axis = $2
           ORDER BY position""",
        matrix.dataset_id,
        axis,
    )
    return [row["name"] for row in rows]


def annotation_texts(
    matrix: Matrix, axis: Axis, name: str
) -> tuple[AnnotationType, dict[str, str]]:
    """An annotation's type, and its text by gene or sample name."""
    found = matrix.annotation_values(axis, name)
    if found is None:
        raise NotFound(
            f'dataset "{matrix.name}" has no {axis[:-1]} annotation "{name}"',
            hint=nearest_hint(name, annotation_names(matrix, axis))
            or f"omics.annotations lists them, and omics.annotate_{axis} adds them.",
        )
    return "numeric" if found[0] == "numeric" else "categorical", found[1]


def read_annotation(matrix: Matrix, axis: Axis, name: str) -> Annotation:
    type_, by_name = annotation_texts(matrix, axis, name)
    texts = [by_name.get(key) for key in (matrix.genes if axis == "genes" else matrix.samples)]
    if type_ == "numeric":
        numbers = [np.nan if text is None else float(text) for text in texts]
        return Annotation(name, "numeric", np.array(numbers), [])
    levels = sorted({text for text in texts if text is not None})
    if all(map(_NUMBER.fullmatch, levels)):
        levels.sort(key=float)
    code: dict[str | None, int] = {level: position for position, level in enumerate(levels)}
    return Annotation(
        name, "categorical", np.array([code.get(t, np.nan) for t in texts], float), levels
    )


def sample_annotation(matrix: Matrix, name: str) -> Annotation:
    return read_annotation(matrix, "samples", name)


def sample_annotations(matrix: Matrix) -> list[Annotation]:
    return [sample_annotation(matrix, name) for name in annotation_names(matrix, "samples")]


def store_annotations(
    matrix: Matrix,
    axis: Axis,
    keys: Sequence[str | None],
    columns: Mapping[str, Sequence[str | None]],
    types: Mapping[str, AnnotationType] | None = None,
) -> list[Stored]:
    """Give the genes or samples named by `keys` the texts in `columns`; others keep theirs.

    The matrix is the caller's own, and locked: see `lock_own_dataset`.
    """
    types = types or {}
    if stray := [name for name in types if name not in columns]:
        raise InvalidArgument(
            f'types names "{stray[0]}", which is not among the annotations',
            hint=nearest_hint(stray[0], columns),
        )
    names = matrix.genes if axis == "genes" else matrix.samples
    known = set(names)
    unmatched = [key or "" for key in keys if key not in known]
    if len(unmatched) == len(keys):
        raise InvalidData(
            f'none of the {len(keys):,} rows names one of the {axis} of dataset "{matrix.name}"',
            detail=f"The rows name {quoted_list(unmatched, 3) or 'nothing'};"
            f" the dataset has {quoted_list(names, 3)}.",
            hint="Check which column holds the names, and that they kept any leading zeros.",
        )
    report = []
    for name, texts in columns.items():
        check_names("annotation", [name])
        given = _by_key(name, [(k, t) for k, t in zip(keys, texts, strict=True) if k in known])
        type_, by_name = _merge(matrix, axis, name, given, types.get(name))
        distinct = len(set(by_name.values()))
        shown = unmatched[:_MOST_UNMATCHED_SHOWN]
        report.append(Stored(name, type_, len(by_name), distinct, len(unmatched), shown))
    return report


def infer_type(texts: Collection[str]) -> AnnotationType:
    """Numbers are numeric, unless they look like labels: 007, or repeated codes such as 1, 2, 3."""
    numbers = [text for text in texts if text.lower() not in _GAPS]
    distinct = set(numbers)
    if not numbers or not all(
        _NUMBER.fullmatch(t) and not _LEADING_ZERO.match(t) for t in distinct
    ):
        return "categorical"
    levels = sorted(set(map(float, distinct)))
    coded = (
        len(levels) <= min(_MOST_CODED_LEVELS, len(numbers) / 2)
        and levels[0] in (0, 1)
        and levels == [levels[0] + step for step in range(len(levels))]
    )
    return "categorical" if coded else "numeric"


@operation
def annotate_samples(
    db: Database,
    *,
    dataset: str,
    source: str,
    key_column: str,
    columns: list[str] | None,
    types: dict[str, AnnotationType] | None,
) -> Batches:
    return _annotate(lock_own_dataset(db, dataset), "samples", source, key_column, columns, types)


@operation
def annotate_genes(
    db: Database,
    *,
    dataset: str,
    source: str,
    key_column: str,
    columns: list[str] | None,
    types: dict[str, AnnotationType] | None,
) -> Batches:
    return _annotate(lock_own_dataset(db, dataset), "genes", source, key_column, columns, types)


@operation
def set_annotation_type(
    db: Database, *, dataset: str, annotation: str, type: AnnotationType, axis: Axis
) -> None:
    matrix = lock_own_dataset(db, dataset)
    annotation_texts(matrix, axis, annotation)
    _merge(matrix, axis, annotation, {}, type)


@operation
def drop_annotation(db: Database, *, dataset: str, annotation: str, axis: Axis) -> None:
    matrix = lock_own_dataset(db, dataset)
    annotation_texts(matrix, axis, annotation)
    db.execute(
        "DELETE FROM omics_store.annotation WHERE dataset = $1 AND axis = $2 AND name = $3",
        matrix.dataset_id,
        axis,
        annotation,
    )


def _annotate(
    matrix: Matrix,
    axis: Axis,
    source: str,
    key_column: str,
    columns: list[str] | None,
    types: Mapping[str, AnnotationType] | None,
) -> Batches:
    relation = open_relation(matrix.db, source)
    names = (
        [name for name in relation.columns if name != key_column] if columns is None else columns
    )
    aggregates = ", ".join(
        f"pg_catalog.array_agg({identifier(relation.column(name).name)}::pg_catalog.text) AS c{i}"
        for i, name in enumerate([key_column, *names])
    )
    if not names:
        raise InvalidArgument(f"no column of table {relation.name} is left to annotate with")
    with as_caller(matrix.db):
        (row,) = matrix.db.query(f"SELECT {aggregates} FROM {relation.sql}")
    keys, *texts = (column or [] for column in row.values())
    for stored in store_annotations(
        matrix, axis, keys, dict(zip(names, texts, strict=True)), types
    ):
        yield one_row(**stored._asdict())


def _by_key(name: str, cells: Sequence[tuple[str | None, str | None]]) -> dict[str | None, str]:
    by_key: dict[str | None, str] = {}
    for key, text in cells:
        text = (text or "").strip()
        if by_key.setdefault(key, text) != text:
            raise InvalidData(
                f'"{key}" has two values of annotation "{name}": "{by_key[key]}" and "{text}"',
                hint="Keep one row for each name.",
            )
    return by_key


def _merge(
    matrix: Matrix,
    axis: Axis,
    name: str,
    given: Mapping[str | None, str],
    declared: AnnotationType | None,
) -> tuple[AnnotationType, dict[str, str]]:
    """Lay `given` over the stored values. A type that the user once declared holds."""
    where = (matrix.dataset_id, axis, name)
    old = matrix.db.execute(
        """SELECT CASE WHEN declared THEN type END AS declared, by_name::text
           FROM omics_store.annotation WHERE dataset = $1 AND axis = $2 AND name = $3""",
        *where,
    )
    merged = {**json.loads(old[0]["by_name"]), **given} if old else given
    by_name = {key: text for key, text in merged.items() if key and text}
    declared = declared or (old[0]["declared"] if old else None)
    type_ = declared or ("categorical" if name == SYMBOL else infer_type(by_name.values()))
    texts = set(by_name.values())
    others = {text for text in texts if not _NUMBER.fullmatch(text)}
    if type_ == "numeric" and (words := sorted(t for t in others if t.lower() not in _GAPS)):
        raise InvalidData(
            f'annotation "{name}" cannot be numeric: it holds {quoted_list(words, 3)}',
            hint="Give it the type 'categorical', or mend those values.",
        )
    if (type_ == "numeric" or others < texts) and all(text.lower() in _GAPS for text in others):
        by_name = {key: text for key, text in by_name.items() if text not in others}
    matrix.db.execute(
        """INSERT INTO omics_store.annotation
           SELECT $1, $2, $3, coalesce(max(position), 0) + 1, $4, $5, $6
           FROM omics_store.annotation WHERE dataset = $1 AND axis = $2
           ON CONFLICT (dataset, axis, name) DO UPDATE
           SET type = excluded.type, declared = excluded.declared, by_name = excluded.by_name""",
        *where,
        type_,
        declared is not None,
        by_name,
    )
    return type_, by_name

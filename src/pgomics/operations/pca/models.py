"""Stored PCA models: writing, opening and dropping them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pgomics.errors import InvalidArgument, InvalidData
from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.pca.decomposition import Decomposition
from pgomics.kernels.pca.standardization import Standardization
from pgomics.operations.arguments import operation
from pgomics.operations.database import Database
from pgomics.operations.owned_names import drop_own, insert_own
from pgomics.operations.pca.inputs import Input
from pgomics.sqlgen.wrappers import NAME_SEPARATOR

_BYTES_PER_STATEMENT = 2**20


@dataclass
class Model:
    """Arrays by component have a row for each. A sample that was left out is NaN."""

    db: Database
    id: int
    name: str
    owner: str
    dataset_id: int
    dataset: str
    n_genes: int
    n_components: int

    @cached_property
    def recipe(self) -> dict[str, Any] | None:
        """How its data were prepared, if they were derived."""
        (row,) = self.db.query("SELECT recipe FROM omics_store.model WHERE id = $1", self.id)
        return json.loads(row["recipe"]) if row["recipe"] else None

    @cached_property
    def genes(self) -> list[str]:
        return self._names("genes")

    @cached_property
    def samples(self) -> list[str]:
        return self._names("samples")

    def match(self, genes: Sequence[str]) -> tuple[Integers, Integers]:
        """The positions of the shared genes in `genes`, and in the model."""
        if genes == self.genes:
            return np.arange(len(genes)), np.arange(len(genes))
        known = dict(zip(self.genes, range(len(self.genes)), strict=True))
        places = np.array([known.get(gene, -1) for gene in genes], np.int64)
        shared = np.flatnonzero(places >= 0)
        return shared, places[shared]

    def by_gene(self) -> tuple[Floats, Floats]:
        """The centre and the weight with which each gene was standardized."""
        weight = "coalesce(weight, array_fill(1::float8, ARRAY[n_genes]))"
        return self._vector("center", len(self.genes)), self._vector(weight, len(self.genes))

    def sample_squares(self) -> Floats:
        return self._vector("sample_squares", len(self.samples))

    def loadings(self, count: int | None = None) -> Floats:
        count = self.count(count)
        self.db.require_memory(2 * 8 * count * self.n_genes, f'reading model "{self.name}"')
        return self._by_component("loadings", count, len(self.genes))

    def right_vectors(self, count: int | None = None) -> Floats:
        return self._by_component("right_vector", self.count(count), len(self.samples))

    def scores(self, count: int | None = None) -> Floats:
        singular_values = self._by_component("ARRAY[singular_value]", self.count(count), 1)
        return singular_values * self.right_vectors(count)

    def count(self, k: int | None) -> int:
        if k is not None and k > self.n_components:
            raise InvalidArgument(
                f'model "{self.name}" has {self.n_components:,} components, not {k:,}',
                hint="Lower k, or fit the model again with more.",
            )
        return k or self.n_components

    def _names(self, column: str) -> list[str]:
        (row,) = self.db.query(
            f"SELECT array_to_string({column}, $2) AS names FROM omics_store.model WHERE id = $1",
            self.id,
            NAME_SEPARATOR,
        )
        names: list[str] = row["names"].split(NAME_SEPARATOR)
        return names

    def _vector(self, expression: str, length: int) -> Floats:
        query = (
            f"SELECT omics_internal.pack({expression}) AS v FROM omics_store.model WHERE id = $1"
        )
        return self._checked(self.db.query(query, self.id)[0]["v"], (length,))

    def _by_component(self, expression: str, count: int, length: int) -> Floats:
        rows, step = np.empty((count, length)), _per_statement(length)
        for start in range(0, count, step):
            part = rows[start : start + step]
            (row,) = self.db.query(
                f"""SELECT string_agg(omics_internal.pack({expression}), '' ORDER BY component) AS v
                    FROM omics_store.component WHERE model = $1 AND component BETWEEN $2 AND $3""",
                self.id,
                start + 1,
                start + len(part),
            )
            part[:] = self._checked(row["v"], part.shape)
        return rows

    def _checked(self, packed: bytes | None, shape: tuple[int, ...]) -> Floats:
        values = self.db.unpack(packed, np.float64)
        if values.size != np.prod(shape):
            raise InvalidData(
                f'the stored rows of model "{self.name}" do not match its shape',
                hint="Fit it again.",
            )
        return values.reshape(shape)


def open_model(db: Database, name: str, owner: str | None) -> Model:
    """Gives a notice if the model is stale."""
    db.query("SELECT omics_internal.open_model($1, $2)", name, owner)
    return find_model(db, name, owner)


def find_model(db: Database, name: str, owner: str | None) -> Model:
    (found,) = db.query("SELECT omics_internal.find('model', $1, $2) AS id", name, owner)
    (row,) = db.query(
        """SELECT id, name, owner::text, dataset AS dataset_id, dataset_name AS dataset, n_genes,
                  (SELECT count(*) FROM omics_store.component WHERE model = $1) AS n_components
           FROM omics_store.model WHERE id = $1""",
        found["id"],
    )
    return Model(db, **row)


def store_model(
    name: str,
    chosen: Input,
    z: Standardization,
    found: Decomposition,
    sample_squares: Floats,
    options: Mapping[str, object],
) -> None:
    """Takes the place of the caller's model of that name."""
    matrix, db = chosen.matrix, chosen.matrix.db
    if db.execute("SELECT 1 FROM omics_store.model WHERE name = $1 AND owner = current_user", name):
        db.notice(f'replaced model "{name}"', hint="Pass another name as model to keep both.")

    def by_sample(values: Floats) -> Floats:
        spread = np.full((*values.shape[:-1], matrix.n_samples), np.nan)
        spread[..., chosen.samples] = values
        return spread

    columns = {
        "dataset": matrix.dataset_id,
        "dataset_name": matrix.name,
        "version": matrix.version,
        "options": options,
        "recipe": matrix.recipe_text,
        "n_genes": len(chosen.genes),
        "n_samples": len(chosen.samples),
        "n_missing": chosen.n_missing,
        "iterations": chosen.iterations,
        "converged": chosen.converged,
        "squares": z.squares,
        "sample_squares": by_sample(sample_squares),
        "genes": [],
        "samples": matrix.samples,
        "center": chosen.moments.mean,
        "weight": z.weight,
    }
    given = {column: value for column, value in columns.items() if value is not None}
    model = insert_own(db, "model", name, given, replace=True)
    _store_genes(model, chosen)
    for number, (value, left, right) in enumerate(zip(*found, strict=True), 1):
        db.execute(
            """INSERT INTO omics_store.component
                   (model, component, singular_value, right_vector, loadings)
               VALUES ($1, $2, $3, $4, $5)""",
            model,
            number,
            value,
            by_sample(right),
            left,
        )


def _store_genes(model: int, chosen: Input) -> None:
    """Copying the version's array is quickest, if a refresh has not just deleted it."""
    matrix = chosen.matrix
    copy = """UPDATE omics_store.model AS m SET genes = v.genes FROM omics_store.version AS v
              WHERE m.id = $1 AND v.id = m.version RETURNING m.id"""
    if chosen.selection is not None or not matrix.db.execute(copy, model):
        genes = matrix.gene_names(chosen.genes)
        matrix.db.execute("UPDATE omics_store.model SET genes = $2 WHERE id = $1", model, genes)


@operation
def drop_model(db: Database, *, name: str, if_exists: bool) -> None:
    drop_own(db, "model", name, if_exists=if_exists)


def _per_statement(length: int) -> int:
    return max(1, _BYTES_PER_STATEMENT // (8 * length))

"""`omics.pca` and `omics.svd`."""

from typing import Annotated

import numpy as np

from pgomics.errors import InvalidArgument, NotSupported
from pgomics.kernels.pca.decomposition import Decomposition, flip, opposed
from pgomics.operations.arguments import Count, Range, operation
from pgomics.operations.batches import Batches, Names
from pgomics.operations.database import Database
from pgomics.operations.limits import check_names
from pgomics.operations.matrix import open_matrix
from pgomics.operations.pca.completion import complete
from pgomics.operations.pca.inputs import Center, Input, Missing, select_input, standardize
from pgomics.operations.pca.models import Model, open_model, store_model
from pgomics.operations.pca.solving import EngineName, Side, solve

_DEFAULT_K = 10


@operation
def pca(
    db: Database,
    *,
    dataset: str,
    k: Count | None,
    scale: bool,
    engine: EngineName,
    model: str | None,
    store: bool,
    variance: Annotated[float, Range(0, 1, above=True)] | None,
    top_variable: Count | None,
    missing: Missing,
    align_to: str | None,
    side: Side,
    max_iterations: Count,
    owner: str | None,
) -> Batches:
    matrix = open_matrix(db, dataset, owner)
    store = _will_store(db, model, store)
    reference = None if align_to is None else open_model(db, align_to, None)
    k = k if variance is None else None
    matrix.notice_if_counts()

    chosen = select_input(matrix, missing, top_variable)
    if missing == "fit" and chosen.n_missing:
        chosen = complete(chosen, k, variance, scale, max_iterations)
    z = standardize(chosen, "gene", scale)
    found, sample_squares = solve(chosen, z, k, variance, engine, side)
    _report_rank(db, k, found)
    if reference is not None:
        _align(chosen, found, reference)
    if store:
        options = {
            "scale": scale,
            "engine": "blas" if engine == "auto" else engine,
            "variance": variance,
            "top_variable": top_variable,
            "missing": missing,
            "align_to": align_to,
        }
        store_model(model or matrix.name, chosen, z, found, sample_squares(), options)
    squares = found.values**2
    yield {
        "component": np.arange(1, len(squares) + 1),
        "sdev": found.values / np.sqrt(len(chosen.samples) - 1),
        "variance_ratio": np.minimum(squares / z.squares, 1),
        "cumulative_ratio": np.minimum(np.cumsum(squares) / z.squares, 1),
    }


@operation
def svd(
    db: Database,
    *,
    dataset: str,
    k: Count | None,
    center: Center,
    engine: EngineName,
    missing: Missing,
    side: Side,
    max_iterations: Count,
    owner: str | None,
) -> Batches:
    matrix = open_matrix(db, dataset, owner)
    chosen = select_input(matrix, missing, None)
    if missing == "fit" and chosen.n_missing:
        chosen = complete(chosen, k, None, False, max_iterations)
    found, _ = solve(chosen, standardize(chosen, center), k, None, engine, side)
    _report_rank(db, k, found)

    count, factors = len(found.values), ["S", "V", "U", "US"]
    yield {
        "factor": ["S"] * count,
        "name": [None] * count,
        "component": np.arange(1, count + 1),
        "value": found.values,
    }
    samples, genes = Names(chosen.samples, matrix.samples), Names(chosen.genes, matrix.genes)
    scores = (value * left for value, left in zip(found.values, found.left, strict=True))
    for factor, names, vectors in (
        (1, samples, found.right),
        (2, genes, found.left),
        (3, genes, scores),
    ):
        for component, vector in enumerate(vectors, 1):
            yield {
                "factor": Names(np.full(len(names), factor), factors),
                "name": names,
                "component": np.full(len(names), component),
                "value": vector,
            }


def _will_store(db: Database, model: str | None, store: bool) -> bool:
    if model is not None:
        check_names("model", [model])
        if not store:
            raise InvalidArgument(f'model "{model}" is named, but store is false')
        if not db.can_write:
            raise NotSupported(
                f'model "{model}" cannot be stored in a read-only transaction',
                hint="Pass store => false. omics.svd gives the vectors without storing them.",
            )
    elif store and not db.can_write:
        db.notice(
            "the model is not stored, since the transaction is read-only",
            hint="omics.svd gives the vectors without storing them.",
        )
    return store and db.can_write


def _report_rank(db: Database, k: int | None, found: Decomposition) -> None:
    """Nobody asked for the default, so to fall short of it is no news."""
    if k not in (None, _DEFAULT_K) and len(found.values) < k:
        db.notice(f"k is {k:,}, but the matrix has rank {len(found.values):,}")


def _align(chosen: Input, found: Decomposition, reference: Model) -> None:
    here, there = reference.match(chosen.matrix.gene_names(chosen.genes))
    if not len(here):
        raise InvalidArgument(
            f'model "{reference.name}" shares no gene with dataset "{chosen.matrix.name}"',
            hint="Align to a model of the same genes.",
        )
    for component in opposed(found.left[:, here], reference.loadings()[:, there]):
        flip(found.left[component], found.right[component])

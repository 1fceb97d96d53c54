"""Uses a stored model: on other samples, and to give its own data back."""

import numpy as np

from pgomics.errors import InvalidData, NotFound, nearest_hint, quoted_list
from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.pca.projection import project
from pgomics.operations.arguments import Count, Fraction, operation
from pgomics.operations.batches import Batches, Names
from pgomics.operations.database import Database
from pgomics.operations.matrix import Matrix, open_matrix
from pgomics.operations.pca.models import Model, open_model

_CELLS_PER_BATCH = 2**17


@operation
def pca_project(
    db: Database,
    *,
    model: str,
    dataset: str,
    min_coverage: Fraction,
    dataset_owner: str | None,
    owner: str | None,
) -> Batches:
    from pgomics.operations.preparation import prepared_like

    fitted = open_model(db, model, owner)
    matrix = prepared_like(db, open_matrix(db, dataset, dataset_owner), fitted.recipe)
    center, weight = fitted.by_gene()
    # A gene that was constant in the fit has no loading, so its absence loses nothing.
    n_wanted = int(np.count_nonzero(weight))
    here, there = fitted.match(matrix.genes)
    here, there = here[weight[there] > 0], there[weight[there] > 0]
    _check_shared(fitted, matrix, len(here), n_wanted, min_coverage)

    k, center, weight = fitted.n_components, center[there, None], weight[there, None]
    if matrix.n_missing:
        db.require_memory(8 * matrix.n_samples * k * k, "projecting samples with missing cells")
    rows = matrix.rows(here)
    scores, n_observed = project(
        rows.then(lambda block: (block.values - center[block.rows]) * weight[block.rows]),
        fitted.loadings().T[there],
    )
    coverage = n_observed / n_wanted
    scores[coverage < min_coverage] = np.nan
    _report_unplaced(fitted, matrix, scores)
    for component in range(k):
        yield {
            "sample": Names(np.arange(matrix.n_samples), matrix.samples),
            "component": np.full(matrix.n_samples, component + 1),
            "score": scores[:, component],
            "coverage": coverage,
        }


@operation
def pca_reconstruct(
    db: Database, *, model: str, k: Count | None, genes: list[str] | None, owner: str | None
) -> Batches:
    fitted = open_model(db, model, owner)
    loadings, scores, (center, weight) = fitted.loadings(k), fitted.scores(k), fitted.by_gene()
    unit = 1 / np.where(weight > 0, weight, 1.0)
    wanted = np.arange(len(center)) if genes is None else _positions(fitted, genes)
    n_samples = scores.shape[1]
    step = max(1, _CELLS_PER_BATCH // n_samples)
    for start in range(0, len(wanted), step):
        rows = wanted[start : start + step]
        values = loadings[:, rows].T @ scores * unit[rows, None] + center[rows, None]
        yield {
            "gene": Names(np.repeat(rows, n_samples), fitted.genes),
            "sample": Names(np.tile(np.arange(n_samples), len(rows)), fitted.samples),
            "value": values.ravel(),
        }


def _positions(fitted: Model, genes: list[str]) -> Integers:
    names = list(dict.fromkeys(genes))
    here, there = fitted.match(names)
    if len(here) < len(names):
        unknown = names[np.setdiff1d(np.arange(len(names)), here)[0]]
        raise NotFound(
            f'model "{fitted.name}" has no gene "{unknown}"',
            hint=nearest_hint(unknown, fitted.genes),
        )
    return there


def _check_shared(
    fitted: Model, matrix: Matrix, n_shared: int, n_wanted: int, min_coverage: float
) -> None:
    if n_shared == n_wanted:
        return
    shared = (
        f'dataset "{matrix.name}" has {n_shared:,} of the {n_wanted:,} genes'
        f' of model "{fitted.name}" ({n_shared / n_wanted:.1%})'
    )
    if not n_shared or n_shared / n_wanted < min_coverage:
        raise InvalidData(
            f"coverage is too low: {shared}",
            detail=f"The model has {quoted_list(fitted.genes, 3)};"
            f" the dataset has {quoted_list(matrix.genes, 3)}.",
            hint="Check that both name their genes the same way, or lower min_coverage.",
        )
    matrix.db.notice(f"coverage is partial: {shared}", hint="The scores are fitted on those.")


def _report_unplaced(fitted: Model, matrix: Matrix, scores: Floats) -> None:
    unplaced = [matrix.samples[position] for position in np.flatnonzero(np.isnan(scores[:, 0]))]
    if len(unplaced) == matrix.n_samples:
        raise InvalidData(
            f'no sample of dataset "{matrix.name}" has enough genes to place it on the'
            f' {fitted.n_components:,} components of model "{fitted.name}"',
            hint="Lower min_coverage, or fit fewer components.",
        )
    if unplaced:
        matrix.db.notice(f"samples with too few observed genes get NULL: {quoted_list(unplaced)}")

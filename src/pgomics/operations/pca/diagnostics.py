"""What a fit says: how many components matter, what they follow, and which samples stand out."""

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np

from pgomics.errors import InvalidArgument, NotFound
from pgomics.kernels.association import associate
from pgomics.kernels.pca.outliers import hotelling_t2, residual_distance
from pgomics.kernels.statistics import benjamini_hochberg
from pgomics.operations.arguments import Count, Range, operation
from pgomics.operations.batches import Batches, Names
from pgomics.operations.database import Database
from pgomics.operations.matrix import open_matrix
from pgomics.operations.pca.inputs import select_input, standardize
from pgomics.operations.pca.models import open_model
from pgomics.operations.pca.solving import solve

Alpha = Annotated[float, Range(0, 1, above=True)]


@operation
def pca_parallel_analysis(
    db: Database,
    *,
    dataset: str,
    k: Count | None,
    scale: bool,
    top_variable: Count | None,
    missing: Literal["mean", "zero", "drop_genes", "error"],
    permutations: Annotated[int, Range(1, 100_000)],
    alpha: Alpha,
    seed: Annotated[int, Range(0, 2**31 - 1)],
    owner: str | None,
) -> Batches:
    if 1 / (permutations + 1) > alpha:
        raise InvalidArgument(
            f"{permutations:,} permutations cannot give a p of {alpha} or less",
            hint=f"Pass permutations => {math.ceil(1 / alpha)} or more.",
        )
    from pgomics.kernels.pca.permutation import shuffled

    chosen = select_input(open_matrix(db, dataset, owner), missing, top_variable).held()
    z = standardize(chosen, "gene", scale)
    observed = solve(chosen, z, k, loadings=False).decomposition.values ** 2 / z.squares
    null = np.zeros((permutations, len(observed)))
    for number, ratios in enumerate(null):
        # Shuffling within a gene leaves its mean and sd, and so the standardization, as they are.
        rows = chosen.rows.then(partial(shuffled, key=seed << 32 | number))
        found, _ = solve(replace(chosen, rows=rows), z, len(observed), loadings=False)
        ratios[: len(found.values)] = found.values**2 / z.squares
        db.progress("permutations", number + 1, permutations)
    p = (1 + (null >= observed * (1 - 1e-9)).sum(axis=0)) / (1 + permutations)
    yield {
        "component": np.arange(1, len(observed) + 1),
        "variance_ratio": observed,
        "null_ratio": np.quantile(null, 1 - alpha, axis=0),
        "p": p,
        "retained": np.logical_and.accumulate(p <= alpha),
    }


@operation
def pca_associations(db: Database, *, model: str, owner: str | None) -> Batches:
    from pgomics.operations.annotations import sample_annotations

    fitted = open_model(db, model, owner)
    found = db.query(
        "SELECT name, owner::text FROM omics_store.dataset WHERE id = $1", fitted.dataset_id
    )
    if not found:
        raise NotFound(
            f'dataset "{fitted.dataset}" of model "{model}" does not exist',
            detail="The sample annotations went with it.",
        )
    matrix = open_matrix(db, found[0]["name"], found[0]["owner"])
    matrix.samples = fitted.samples  # Annotations go by name, so a stale model finds its own.
    annotations = sample_annotations(matrix)
    if not annotations:
        db.notice(
            f'dataset "{matrix.name}" has no sample annotations',
            hint="omics.annotate_samples adds them.",
        )
        return
    scores, k = fitted.scores(), fitted.n_components
    tests = [associate(scores, a.values, categorical=a.type == "categorical") for a in annotations]
    statistic, r_squared, p = (
        np.column_stack([getattr(test, name) for test in tests]).ravel()
        for name in ("statistic", "r_squared", "p")
    )
    yield {
        "component": np.repeat(np.arange(1, k + 1), len(tests)),
        "annotation": [annotation.name for annotation in annotations] * k,
        "test": [test.test for test in tests] * k,
        "n": [test.n for test in tests] * k,
        "statistic": statistic,
        "r_squared": r_squared,
        "p": p,
        "fdr": benjamini_hochberg(p),
    }


@operation
def pca_outliers(
    db: Database, *, model: str, k: Count | None, alpha: Alpha, owner: str | None
) -> Batches:
    fitted = open_model(db, model, owner)
    squares = fitted.sample_squares()
    fit = np.flatnonzero(~np.isnan(squares))
    within = hotelling_t2(fitted.right_vectors(k)[:, fit])
    away = residual_distance(fitted.scores(k)[:, fit], squares[fit])
    adjusted = benjamini_hochberg(np.concatenate([within.p, away.p])).reshape(2, -1)
    yield {
        "sample": Names(fit, fitted.samples),
        "t2": within.distance,
        "t2_p": within.p,
        "residual": away.distance,
        "residual_p": away.p,
        "outlier": np.fmin(*adjusted) <= alpha,
    }

"""Algorithm 1, and the ways to look at what it gives."""

from typing import TYPE_CHECKING

import numpy as np

from pgomics.errors import InvalidArgument, NotFound
from pgomics.kernels.quantization import MISSING, Missing, Rule, Scale, Scope, count_levels
from pgomics.operations.arguments import Count, operation
from pgomics.operations.batches import Batches, Names
from pgomics.operations.database import Database
from pgomics.operations.exact_biclusters.rules import (
    BYTES_PER_STORED_CELL,
    Positive,
    Quantiles,
    choose_rule,
    report_choice,
    rows_and_grid,
)
from pgomics.operations.matrix import Matrix, open_matrix

if TYPE_CHECKING:
    from pgomics.operations.exact_biclusters.decomposition import Decomposition


@operation
def quantize(
    db: Database,
    *,
    dataset: str,
    levels: Count | None,
    width: Positive | None,
    scope: Scope,
    missing: Missing,
    quantiles: Quantiles | None,
    discrete: bool,
    scale: Scale,
    owner: str | None,
) -> Batches:
    rule = choose_rule(levels, width, quantiles, discrete, scope, scale)
    matrix, stored = open_matrix(db, dataset, owner), None
    too_large = BYTES_PER_STORED_CELL * matrix.n_genes * matrix.n_samples > db.memory_limit
    if matrix.distributed or too_large:
        quantized, n_cells = count_levels(*rows_and_grid(matrix, rule, missing))
        if rule.is_automatic:
            report_choice(matrix, quantized)
        reason = "is distributed" if matrix.distributed else "is large for omics.memory_limit"
        db.notice(f'no bitmaps are stored, since dataset "{matrix.name}" {reason}')
    else:
        decomposition = _decomposition(matrix, rule, missing)
        decomposition.store(asked=True)
        quantized, n_cells = decomposition.quantized, decomposition.cells_per_level
        stored = decomposition.id
    n_levels = len(quantized.levels)
    yield {
        "level": quantized.levels,
        "lower": quantized.lower,
        "upper": quantized.upper,
        "centroid": quantized.centroids,
        "n_cells": n_cells,
        "method": [quantized.rule.method] * n_levels,
        "width": [quantized.width] * n_levels,
        "quantization": [stored] * n_levels,
    }


@operation
def elementary_matrix(
    db: Database,
    *,
    dataset: str,
    level: int,
    levels: Count | None,
    width: Positive | None,
    scope: Scope,
    missing: Missing,
    quantiles: Quantiles | None,
    discrete: bool,
    scale: Scale,
    owner: str | None,
) -> Batches:
    rule = choose_rule(levels, width, quantiles, discrete, scope, scale)
    matrix = open_matrix(db, dataset, owner)
    decomposition = _decomposition(matrix, rule, missing)
    occupied = decomposition.quantized.levels.tolist()
    if level not in occupied:
        raise NotFound(
            f'no cell of dataset "{dataset}" has level {level}',
            hint="omics.quantize lists the levels, given the same arguments.",
        )
    decomposition.store()
    genes, samples = np.nonzero(occupied.index(level) == decomposition.quantized.cells.T)
    yield {"gene": Names(genes, matrix.genes), "sample": Names(samples, matrix.samples)}


@operation
def shared_levels(
    db: Database,
    *,
    dataset: str,
    genes: list[str],
    levels: Count | None,
    width: Positive | None,
    scope: Scope,
    missing: Missing,
    quantiles: Quantiles | None,
    discrete: bool,
    scale: Scale,
    owner: str | None,
) -> Batches:
    if not genes:
        raise InvalidArgument("genes must not be empty")
    rule = choose_rule(levels, width, quantiles, discrete, scope, scale)
    matrix = open_matrix(db, dataset, owner)
    positions = matrix.gene_positions(genes)
    decomposition = _decomposition(matrix, rule, missing)
    decomposition.store()
    quantized = decomposition.quantized
    cells = quantized.cells[:, positions]
    samples = np.flatnonzero((cells == cells[:, :1]).all(axis=1) & (cells[:, 0] != MISSING))
    shared = cells[samples, 0]
    yield {
        "sample": Names(samples, matrix.samples),
        "level": quantized.levels[shared],
        "lower": quantized.lower[shared],
        "upper": quantized.upper[shared],
    }


def _decomposition(matrix: Matrix, rule: Rule, missing: Missing) -> "Decomposition":
    """It imports Numba, which counting the levels does without."""
    from pgomics.operations.exact_biclusters.decomposition import Decomposition

    return Decomposition(matrix, rule, missing)

"""Algorithm 1, and the ways to look at what it gives."""

import numpy as np

from pgomics.errors import InvalidArgument, NotFound
from pgomics.kernels.quantization.cells import count_levels
from pgomics.kernels.quantization.rules import Missing, Scale, Scope, conditioned
from pgomics.operations.arguments import Count, operation
from pgomics.operations.batches import Batches, Names
from pgomics.operations.database import Database
from pgomics.operations.exact_biclusters.rules import (
    Positive,
    Quantiles,
    choose_rule,
    fitted_grid,
    report_unstored,
    values_of,
)
from pgomics.operations.matrix import open_matrix

# Of the limit. A larger matrix is only counted, which needs neither scratch files nor Numba.
_BYTES_PER_STORED_CELL = 12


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
    too_large = _BYTES_PER_STORED_CELL * matrix.n_genes * matrix.n_samples > db.memory_limit
    if matrix.distributed or too_large:
        values = values_of(matrix, missing)
        found = count_levels(values, fitted_grid(matrix, values, rule))
        reason = "is distributed" if matrix.distributed else "is large for omics.memory_limit"
        report_unstored(matrix, reason)
    else:
        # It imports Numba, which the rest of this module does without.
        from pgomics.operations.exact_biclusters.decomposition import Decomposition

        decomposition = Decomposition(matrix, rule, missing, db.memory_limit // 3)
        decomposition.store(asked=True)
        found, stored = decomposition.levels, decomposition.id
    order = np.argsort(found.numbers)
    yield {
        "level": found.numbers[order],
        "lower": found.lower[order],
        "upper": found.upper[order],
        "centroid": found.centroids[order],
        "n_cells": found.n_cells[order],
        "method": [found.rule.method] * len(found),
        "width": [found.width] * len(found),
        "quantization": [stored] * len(found),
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
    values, occupied = values_of(matrix, missing), False
    grid = fitted_grid(matrix, values, rule)
    for block in map(values.rows.prepared, values.rows.blocks() if level else ()):
        genes, samples = np.divmod(
            np.flatnonzero(grid.levels(block.values) == level), matrix.n_samples
        )
        if len(genes):
            occupied = True
            yield {
                "gene": Names(block.start + genes, matrix.genes),
                "sample": Names(samples, matrix.samples),
            }
    if not occupied:
        raise NotFound(
            f'no cell of dataset "{dataset}" has level {level}',
            hint="omics.quantize lists the levels, given the same arguments.",
        )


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
    grid = fitted_grid(matrix, values_of(matrix, missing), rule)
    blocks = (grid.levels(conditioned(b.values, missing)) for b in matrix.blocks(positions))
    shared = np.empty((0, matrix.n_samples), np.int64)
    for block in blocks:
        met = np.vstack([shared, block])
        shared = np.where((met == met[0]).all(axis=0), met[0], 0)
    samples = np.flatnonzero(shared)
    lower, upper = grid.bounds(shared[samples])
    yield {
        "sample": Names(samples, matrix.samples),
        "level": shared[samples],
        "lower": lower,
        "upper": upper,
    }

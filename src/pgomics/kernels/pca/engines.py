"""The engines that form XᵀX with BLAS."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np

from pgomics.errors import LimitExceeded
from pgomics.kernels.arrays import Floats
from pgomics.kernels.pca.decomposition import Decomposition
from pgomics.kernels.pca.lanczos import (
    Eigenpairs,
    basis_size,
    lanczos_eigenpairs,
    lapack_eigenpairs,
)
from pgomics.kernels.pca.rows import Rows, deflated, gram, gram_product, product

Solver = Callable[[Rows, int], Eigenpairs]

# Components that one round of the streaming solver finds; more take further rounds.
STREAMED_COMPONENTS = 50
_MAX_PASSES = 1000


class ArrayEngine:
    """`solver` finds the eigenpairs of XᵀX, and `multiply` computes Xv if U is wanted."""

    def __init__(
        self, rows: Rows, solver: Solver, multiply: Callable[[Floats], Floats] | None
    ) -> None:
        self._rows = rows
        self._solver = solver
        self._multiply = multiply
        self._accepted = self._found = Eigenpairs(np.empty(0), np.empty((0, rows.shape[1])))

    def solve(self, count: int) -> Floats:
        self._found = self._solver(deflated(self._rows, self._accepted.vectors), count)
        return self._found.values

    def accept(self, count: int) -> None:
        values, earlier = self._accepted
        vectors = self._found.vectors[:count]
        # X would magnify the least trace of a large component in a small one's vector.
        vectors = vectors - (vectors @ earlier.T) @ earlier
        self._accepted = Eigenpairs(
            np.concatenate([values, self._found.values[:count]]), np.concatenate([earlier, vectors])
        )

    def result(self) -> Decomposition:
        singular, right = np.sqrt(self._accepted.values), self._accepted.vectors
        if not len(right) or self._multiply is None:
            return Decomposition(singular, np.empty((len(right), 0)), right)
        return Decomposition(singular, self._multiply(right / singular[:, None]), right)


def iterates(order: int, count: int) -> bool:
    """Whether so few eigenpairs are wanted that iteration beats a full decomposition."""
    return order >= 4 * basis_size(count)


def solve_with_blas(rows: Rows, count: int) -> Eigenpairs:
    matrix, workers = gram(rows), rows.workers
    order = len(matrix)
    if iterates(order, count):
        apply = partial(product, Rows.of(matrix, workers))
        # By this many steps, iteration has cost about what LAPACK will.
        found = lanczos_eigenpairs(apply, order, count, 3 * order // (count + 10), workers)
        if found is not None:
            return found
    with workers.threaded_blas() if order > 500 else nullcontext():
        return lapack_eigenpairs(matrix, count)


def solve_by_passes(rows: Rows, count: int) -> Eigenpairs:
    """For a Gram matrix too large to hold: each step of the iteration reads X once."""
    count, apply = min(count, STREAMED_COMPONENTS), partial(gram_product, rows)
    found = lanczos_eigenpairs(apply, rows.shape[1], count, _MAX_PASSES, rows.workers)
    if found is None:
        raise LimitExceeded(
            f"{count} components did not converge in {_MAX_PASSES:,} passes over the data",
            hint="Raise omics.memory_limit, so that the Gram matrix fits.",
        )
    return found

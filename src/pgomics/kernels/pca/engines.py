"""The engines that read X as blocks of an array."""

from collections.abc import Callable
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
from pgomics.kernels.pca.products import deflated, gram, gram_product
from pgomics.kernels.rows import Rows
from pgomics.kernels.workers import Workers

Solver = Callable[[Floats, int, Workers], Eigenpairs]

# Components that one round of passes finds; more take further rounds.
STREAMED_COMPONENTS = 50
MOST_PASSES = 1000
# Even well separated components take about this many.
_FEWEST_PASSES = 12


class ArrayEngine:
    """Iterates on X for up to `passes` passes, and failing that forms XᵀX for `solver`.

    `multiply` computes Xv for rows v; without it, U is left empty.
    """

    def __init__(
        self,
        rows: Rows,
        solver: Solver | None,
        multiply: Callable[[Floats], Floats] | None,
        passes: int = 0,
    ) -> None:
        self.column_squares: Floats | None = None
        self._rows = rows
        self._solver = solver
        self._multiply = multiply
        self._passes = passes
        self._accepted = self._found = Eigenpairs(np.empty(0), np.empty((0, rows.shape[1])))

    def solve(self, count: int) -> Floats:
        rows = deflated(self._rows, self._accepted.vectors)
        self._found = self._by_passes(rows, count) or self._by_gram(rows, count)
        return self._found.values

    def _by_passes(self, rows: Rows, count: int) -> Eigenpairs | None:
        if not self._passes:
            return None
        apply, count = partial(gram_product, rows), min(count, STREAMED_COMPONENTS)
        return lanczos_eigenpairs(apply, rows.shape[1], count, self._passes, rows.workers)

    def _by_gram(self, rows: Rows, count: int) -> Eigenpairs:
        if self._solver is None:
            raise LimitExceeded(
                f"the components did not converge in {self._passes:,} passes over the data",
                hint="Raise omics.memory_limit, so that the Gram matrix fits.",
            )
        matrix = gram(rows)
        if not len(self._accepted.values):
            self.column_squares = matrix.diagonal().copy()
        return self._solver(matrix, count, rows.workers)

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


def passes_worth_trying(order: int, count: int, in_memory: bool) -> int:
    """As many as cost what forming XᵀX would, so that a miss only doubles the time."""
    passes = order // (10 * (count + (2 if in_memory else 14)))
    return passes if passes >= _FEWEST_PASSES and iterates(order, count) else 0


def blas_eigenpairs(matrix: Floats, count: int, workers: Workers) -> Eigenpairs:
    order = len(matrix)
    if iterates(order, count):

        def apply(vectors: Floats) -> Floats:
            with workers.threaded_blas():
                return vectors @ matrix

        # By this many steps, iteration has cost about what LAPACK will.
        found = lanczos_eigenpairs(apply, order, count, 3 * order // (count + 10), workers)
        if found is not None:
            return found
    solve = partial(lapack_eigenpairs, matrix, count)
    return workers.cancellable(solve) if order > 500 else solve()

"""Fits components to the observed cells of a matrix, and estimates the missing ones from them.

This is regularized iterative PCA (Josse and Husson, 2012). Each component is shrunk by the share
of its variance that noise would explain, so a gene with few observed cells cannot be overfitted,
while a matrix that is exactly of low rank is completed exactly.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Block, Floats, Integers, Integers32
from pgomics.kernels.jit import kernel, readonly, subroutine
from pgomics.kernels.pca.decomposition import Decomposition
from pgomics.kernels.pca.lanczos import lapack_eigenpairs, orthonormal
from pgomics.kernels.pca.standardization import Standardization
from pgomics.kernels.portable import portable
from pgomics.kernels.rows import Rows, summed

# The fit has converged when a pass moves the completed matrix by this share of the noise.
_TOLERANCE = 1e-3
# The least noise assumed, as a share of the first eigenvalue; less is lost in rounding.
_LEAST_NOISE = 1e-13
_SUMS = {"fastmath": {"reassoc", "contract"}}


@portable
@dataclass(frozen=True)
class Completion:
    """A gene's fitted values are Hz, where H = Vᵀ diag(`trust`) V.

    The rows of V are the constant vector, which refits the gene's mean, and the components.
    """

    vectors: Floats
    trust: Floats

    @classmethod
    def of(cls, eigenvalues: Floats, vectors: Floats, noise: float) -> "Completion":
        n_samples = vectors.shape[1]
        trust = 1 - noise / np.maximum(eigenvalues, noise)
        # Just short of full trust in the mean keeps a gene with no observed cell solvable.
        return cls(
            np.vstack([np.full(n_samples, n_samples**-0.5), vectors]),
            np.concatenate([[1 - _LEAST_NOISE], trust]),
        )

    @cached_property
    def factor(self) -> Floats:
        """F, for which H = FFᵀ."""
        return np.ascontiguousarray(self.vectors.T * np.sqrt(self.trust))

    def fitted(self, vectors: Floats) -> Floats:
        return (vectors @ self.factor) @ self.factor.T


@portable
@dataclass(frozen=True)
class Completed:
    """Puts each missing cell at its own fitted value.

    The result is `standardized`, or else in the block's units with the observed cells untouched.
    """

    model: Completion
    z: Standardization
    standardized: bool

    def __call__(self, block: Block) -> Floats:
        values, z, factor = self.z(block), self.z, self.model.factor
        ends, columns = np.empty(len(values), np.int32), np.empty(values.size + 1, np.int32)
        _clear_missing(values, ends, columns)
        _fill_missing(values, ends, columns, factor, values @ factor)
        if self.standardized:
            return values
        if z.weight is not None:
            weight = z.weight[block.rows, None]
            values /= np.where(weight > 0, weight, 1.0)
        values += z.center[block.rows, None]
        np.copyto(values, block.values, where=~np.isnan(block.values))
        return values

    def for_rows(self, rows: Integers) -> "Completed":
        return replace(self, z=self.z.for_rows(rows))


class Fit(NamedTuple):
    """`change` is the size of the last pass's step, in units of the tolerance."""

    completion: Completion
    iterations: int
    change: float

    @property
    def converged(self) -> bool:
        return self.change <= 1


def fit_observed(
    rows: Rows,
    z: Standardization,
    start: Decomposition,
    count: int,
    missing_shares: Floats,
    max_iterations: int,
) -> Fit:
    """Refine `start`, the components of the mean-filled matrix, by subspace iteration.

    The first `count` are the model; the rest only speed up its convergence. `missing_shares` is
    the share of each sample's cells that is missing.
    """

    def noise_level(eigenvalues: Floats, squares: float) -> float:
        unexplained = (squares - eigenvalues[:count].sum()) / (z.rank - count)
        # Filled cells carry no noise, so only the observed ones have left any.
        return float(max(unexplained / (1 - missing_shares.mean()), _LEAST_NOISE * eigenvalues[0]))

    eigenvalues, basis = start.values**2, start.right
    model = Completion.of(eigenvalues[:count], basis[:count], noise_level(eigenvalues, z.squares))
    iterations, change = 0, np.inf
    while change > 1 and iterations < max_iterations:
        images, squares = _completed_gram_product(rows, z, model, basis)
        eigenvalues, mixes = lapack_eigenpairs(images @ basis.T, len(basis))
        noise = noise_level(eigenvalues, squares)
        scales = np.maximum(eigenvalues, noise)[:, None]
        basis = mixes @ basis
        residuals = mixes @ images / scales - (eigenvalues[:, None] / scales) * basis
        # A sample's filled cells only echo the model, so its observed ones must pull harder.
        residuals[:count] /= 1 - (1 - noise / scales[:count]) * missing_shares
        basis = orthonormal(np.vstack([model.vectors[0], basis + residuals]))[1:]
        previous, model = model, Completion.of(eigenvalues[:count], basis[:count], noise)
        signal = basis[:count] * np.sqrt(scales[:count])
        step = np.linalg.norm(model.fitted(signal) - previous.fitted(signal))
        iterations += 1
        change = float(step * (missing_shares.max() / (noise * z.rank)) ** 0.5 / _TOLERANCE)
    return Fit(model, iterations, change)


def _completed_gram_product(
    rows: Rows, z: Standardization, model: Completion, basis: Floats
) -> tuple[Floats, float]:
    """ZᵀZv for each row v of `basis`, and the sum of all z², once Z is completed and centred."""
    with_mean = np.vstack([basis, model.vectors[0]]).T.copy()
    sums = _images_and_squares(rows.then(Completed(model, z, standardized=True)), with_mean)
    images = sums[:-1].reshape(basis.shape)
    return images - images.mean(axis=1, keepdims=True), float(sums[-1])


@summed
def _images_and_squares(rows: Rows, with_mean: Floats) -> Floats:
    def partial_sums(block: Block) -> Floats:
        values = block.values
        along = values @ with_mean
        squares = np.vdot(values, values) - np.vdot(along[:, -1], along[:, -1])
        return np.append(along[:, :-1].T @ values, squares)

    return rows.sum(partial_sums, (with_mean[:, :-1].size + 1,))


@kernel("void(f8[:, ::1], i4[::1], i4[::1])")
def _clear_missing(values: Floats, ends: Integers32, columns: Integers32) -> None:
    """Zero the missing cells, and list their columns; row i's end at `ends[i]`."""
    count = 0
    for i in range(len(values)):
        row, first = values[i], count
        for j in range(len(row)):
            columns[count] = j
            count += row[j] != row[j]
        for cell in range(first, count):
            row[columns[cell]] = 0.0
        ends[i] = count


@subroutine(**_SUMS)
def _solve_complement(a: Floats, b: Floats, size: int) -> None:
    """Solve (I − A)x = b in place by Cholesky's method, from the lower triangle of A."""
    for i in range(size):
        for j in range(i + 1):
            entry = -a[i, j]
            for m in range(j):
                entry -= a[i, m] * a[j, m]
            # The diagonal is kept inverted.
            a[i, j] = entry * a[j, j] if j < i else 1 / np.sqrt(max(1 + entry, _LEAST_NOISE))
        for m in range(i):
            b[i] -= a[i, m] * b[m]
        b[i] *= a[i, i]
    for i in range(size - 1, -1, -1):
        b[i] *= a[i, i]
        for m in range(i):
            b[m] -= a[i, m] * b[i]


@subroutine(**_SUMS)
def _dot(a: Floats, i: int, b: Floats, j: int) -> float:
    total = 0.0
    for m in range(a.shape[1]):
        total += a[i, m] * b[j, m]
    return total


@kernel(f"void(f8[:, ::1], i4[::1], i4[::1], {readonly('f8', 2)}, f8[:, ::1])", **_SUMS)
def _fill_missing(
    values: Floats, ends: Integers32, columns: Integers32, factor: Floats, along: Floats
) -> None:
    """With M the rows of F at a gene's missing cells, and t = Fᵀz over its observed cells, the
    missing ones are (I − MMᵀ)⁻¹Mt = M(I − MᵀM)⁻¹t. The smaller system is solved.
    """
    rank = factor.shape[1]
    system, solution = np.empty((rank, rank)), np.empty(rank)
    for gene in range(len(values)):
        first = ends[gene - 1] if gene else 0
        count = ends[gene] - first
        if count <= rank:
            for i in range(count):
                sample = columns[first + i]
                solution[i] = _dot(factor, sample, along, gene)
                for j in range(i + 1):
                    system[i, j] = _dot(factor, sample, factor, columns[first + j])
            _solve_complement(system, solution, count)
            for i in range(count):
                values[gene, columns[first + i]] = solution[i]
            continue
        for i in range(rank):
            for j in range(rank):
                system[i, j] = 0.0
        for cell in range(first, first + count):
            sample = columns[cell]
            for i in range(rank):
                entry = factor[sample, i]
                for j in range(i + 1):
                    system[i, j] += entry * factor[sample, j]
        _solve_complement(system, along[gene], rank)
        for cell in range(first, first + count):
            values[gene, columns[cell]] = _dot(factor, columns[cell], along, gene)

"""The leading eigenpairs of a positive semidefinite operator, by block Lanczos iteration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats
from pgomics.kernels.workers import Workers

# A residual r moves an eigenvalue by at most r, and by r²/gap once it stands apart.
_RESIDUAL = 1e-10
_ROUNDING = 1e-13


class Eigenpairs(NamedTuple):
    """Eigenvalues in descending order, and a row of `vectors` for each."""

    values: Floats
    vectors: Floats


def lapack_eigenpairs(matrix: Floats, count: int) -> Eigenpairs:
    values, vectors = np.linalg.eigh(matrix)
    return Eigenpairs(values[::-1][:count], np.ascontiguousarray(vectors.T[::-1][:count]))


def basis_size(count: int) -> int:
    return max(8 * _block_size(count), 160)


def _block_size(count: int) -> int:
    # A block narrower than `count` could miss copies of a repeated eigenvalue.
    return max(count + 2, 8)


def lanczos_eigenpairs(
    apply: Callable[[Floats], Floats], order: int, count: int, max_steps: int, workers: Workers
) -> Eigenpairs | None:
    """None unless every residual ‖Av − λv‖ is small within `max_steps` calls of `apply`.

    `order` must be well above `basis_size(count)`. The basis grows by the residuals that are not
    yet small. A full one restarts from its best vectors and those of the step before, which loses
    almost nothing (the GD+k of Stathopoulos, 2007).
    """
    width, capacity = _block_size(count), basis_size(count)
    basis, images = np.empty((capacity, order)), np.empty((capacity, order))
    projected = np.zeros((capacity, capacity))
    random = np.random.default_rng(0)
    block, size = orthonormal(random.standard_normal((width, order))), 0
    previous = np.empty((0, 0))
    for _ in range(max_steps):
        image = apply(block)
        workers.check()
        new, size = slice(size, size + len(block)), size + len(block)
        basis[new], images[new] = block, image
        projected[new, :size] = image @ basis[:size].T
        projected[:size, new] = projected[new, :size].T
        values, mixes = lapack_eigenpairs(projected[:size, :size], 3 * width)
        leading = mixes[:width] @ images[:size]
        residuals = leading - values[:width, None] * (mixes[:width] @ basis[:size])
        lengths = np.linalg.norm(residuals, axis=1)
        tolerance = np.maximum(_RESIDUAL * values[:width], _ROUNDING * abs(values[0]))
        unsettled = np.flatnonzero(lengths > tolerance)
        if not (unsettled < count).any():
            # The images are one power step better: free of the operator's null space.
            return Eigenpairs(values[:count], orthonormal(leading[:count]))
        block = _beyond(basis[:size], residuals[unsettled] / lengths[unsettled, None], random)
        current = mixes[unsettled]
        if size + len(block) > capacity:
            previous = np.pad(previous, [(0, 0), (0, size - previous.shape[1])])
            turn = orthonormal(np.vstack([mixes, previous]))
            kept = len(turn)
            basis[:kept], images[:kept] = turn @ basis[:size], turn @ images[:size]
            projected[:kept, :kept] = turn @ projected[:size, :size] @ turn.T
            current, size = current @ turn.T, kept
        previous = current
    return None


def _beyond(basis: Floats, block: Floats, random: np.random.Generator) -> Floats:
    """Orthonormal rows that extend `basis` towards `block`."""
    # A block inside the basis leaves exact zeros; a trace of noise gives those a direction.
    block = block + 1e-20 * np.abs(block).max() * random.standard_normal(block.shape)
    for _ in range(2):
        block = orthonormal(block - (block @ basis.T) @ basis)
    return block - (block @ basis.T) @ basis


def orthonormal(vectors: Floats) -> Floats:
    return np.ascontiguousarray(np.linalg.qr(vectors.T)[0].T)

"""The symmetric eigenproblem by Householder reflections and Givens rotations, without LAPACK.

A = TBTᵀ with B tridiagonal, and B = QΛQᵀ, so the eigenvectors are V = TQ. Neither T nor Q is
formed: the reflections and rotations are recorded, and replayed on the wanted columns alone.
"""

from typing import NamedTuple

import numpy as np

from pgomics.errors import LimitExceeded
from pgomics.kernels.arrays import Floats, Integers, Integers32
from pgomics.kernels.jit import kernel, subroutine
from pgomics.kernels.pca.lanczos import Eigenpairs
from pgomics.kernels.pca.standardization import EPSILON
from pgomics.kernels.workers import Workers

_STEP_WORK = 100_000_000
_ROTATIONS_PER_STEP = 1 << 18
_VECTORS_PER_TASK = 32
_SUMS = {"fastmath": {"reassoc", "contract"}}


class Rotations(NamedTuple):
    """Rotation i turns coordinates `positions[i]` and `positions[i] + 1`."""

    positions: Integers32
    cosines: Floats
    sines: Floats


def householder_eigenpairs(matrix: Floats, count: int, workers: Workers) -> Eigenpairs:
    """The `count` largest eigenpairs. `matrix` is overwritten with the reflections."""
    unit, negligible = _normalize(matrix)
    diagonal, off_diagonal = tridiagonalize(matrix, negligible, workers)
    rotations = diagonalize(diagonal, off_diagonal, negligible, workers)
    wanted = np.argsort(-diagonal, kind="stable")[:count]
    return Eigenpairs(diagonal[wanted] * unit, _replay(wanted, rotations, matrix, workers))


def reduction(matrix: Floats, workers: Workers) -> tuple[Floats, Floats, Floats]:
    """B's diagonal and off-diagonal, and the columns of T, a row each. Overwrites `matrix`."""
    unit, negligible = _normalize(matrix)
    diagonal, off_diagonal = tridiagonalize(matrix, negligible, workers)
    columns = _replay(np.arange(len(matrix)), [], matrix, workers)
    return diagonal * unit, off_diagonal[:-1] * unit, columns


def _normalize(matrix: Floats) -> tuple[float, float]:
    """Divides by the largest entry. Returns that, and the size of rounding in what is left."""
    unit = max(matrix.max(), -matrix.min()) or 1.0
    matrix /= unit
    return unit, EPSILON * np.einsum("ij,ij", matrix, matrix) ** 0.5


def _replay(
    wanted: Integers, rotations: list[Rotations], reflections: Floats, workers: Workers
) -> Floats:
    """The `wanted` columns of TQ, a row each."""
    groups = np.array_split(wanted, -(-len(wanted) // _VECTORS_PER_TASK))
    # Each group's vectors are columns, so that a rotation updates two contiguous rows.
    vectors = [(np.arange(len(reflections))[:, None] == g).astype(np.float64) for g in groups]
    for recorded in reversed(rotations):
        workers.map(lambda columns, recorded=recorded: _rotate(columns, *recorded), vectors)  # type: ignore[misc]
    workers.map(lambda columns: _reflect(columns, reflections), vectors)
    return np.concatenate([columns.T for columns in vectors])


def tridiagonalize(matrix: Floats, negligible: float, workers: Workers) -> tuple[Floats, Floats]:
    """B's diagonal and off-diagonal. Row r keeps reflection r to the right of the diagonal."""
    order = len(matrix)
    off_diagonal, pending = np.zeros(order), np.zeros((2, order))
    step = 0
    while step < order:
        step = _householder_steps(matrix, off_diagonal, pending, step, negligible)
        workers.check()
    return matrix.diagonal().copy(), off_diagonal


def diagonalize(
    diagonal: Floats, off_diagonal: Floats, negligible: float, workers: Workers
) -> list[Rotations]:
    """Sweep until `diagonal` holds the eigenvalues; return the rotations that it took."""
    order = len(diagonal)
    capacity = max(min(_ROTATIONS_PER_STEP, 2 * order**2), order)
    rotations: list[Rotations] = []
    while len(rotations) * capacity <= 60 * order**2:
        room = np.empty(capacity, np.int32), np.empty(capacity), np.empty(capacity)
        used = _qr_sweeps(diagonal, off_diagonal, negligible, *room)
        if not used:
            return rotations
        rotations.append(Rotations(room[0][:used], room[1][:used], room[2][:used]))
        workers.check()
    raise LimitExceeded(f"QR iteration did not converge on a matrix of order {order:,}")


@subroutine(**_SUMS)
def householder_vector(x: Floats, negligible: float) -> float:
    """Turn x into the unit v for which (I − 2vvᵀ)x = (alpha, 0, …, 0); return alpha."""
    head, tail = x[0], 0.0
    for i in range(1, len(x)):
        tail += x[i] * x[i]
    if tail <= negligible * negligible:
        for i in range(len(x)):
            x[i] = 0.0
        return float(head)
    # Alpha opposes the first entry, so that their difference does not cancel.
    alpha = np.sqrt(head * head + tail) * (-1.0 if head >= 0 else 1.0)
    x[0] = head - alpha
    length = np.sqrt(x[0] * x[0] + tail)
    for i in range(len(x)):
        x[i] /= length
    return float(alpha)


@subroutine(**_SUMS)
def _rank_two_update(row: Floats, v: Floats, w: Floats) -> None:
    """One row of A − vwᵀ − wvᵀ, from the diagonal on."""
    v_i, w_i = v[0], w[0]
    for j in range(len(row)):
        row[j] -= v_i * w[j] + w_i * v[j]


@subroutine(**_SUMS)
def _add_symmetric_product(row: Floats, v: Floats, p: Floats) -> None:
    """The part of p = Av that one row of the upper triangle, and its mirror image, give."""
    v_i, dot = v[0], 0.0
    for j in range(len(row)):
        dot += row[j] * v[j]
        p[j] += row[j] * v_i
    p[0] += dot - row[0] * v_i


@kernel("i8(f8[:, ::1], f8[::1], f8[:, ::1], i8, f8)", **_SUMS)
def _householder_steps(
    a: Floats, off_diagonal: Floats, pending: Floats, first: int, negligible: float
) -> int:
    """PAP = A − vwᵀ − wvᵀ, where p = 2Av and w = p − (vᵀp)v. Returns the next step.

    A step's update is left `pending`, and applied while the next step reads the matrix anyway.
    """
    order, work = len(a), 0
    last_v, last_w, p = pending[0], pending[1], np.empty(order)
    for r in range(first, order):
        if work > _STEP_WORK:
            return r
        updating = last_v[r] != 0
        _rank_two_update(a[r, r:], last_v[r:], last_w[r:])
        if r == order - 1:
            break
        v = a[r]
        off_diagonal[r] = householder_vector(v[r + 1 :], negligible)
        reflecting = v[r + 1] != 0
        for i in range(r + 1, order):
            p[i] = 0.0
        if updating or reflecting:
            work += (order - r) ** 2
            for i in range(r + 1, order):
                _rank_two_update(a[i, i:], last_v[i:], last_w[i:])
                _add_symmetric_product(a[i, i:], v[i:], p[i:])
        along = 0.0
        for i in range(r + 1, order):
            along += v[i] * p[i]
        for i in range(r + 1, order):
            last_v[i], last_w[i] = v[i], 2 * (p[i] - along * v[i])
    return order


@subroutine()
def givens_rotation(a: float, b: float) -> tuple[float, float, float]:
    """The cosine and sine that turn (a, b) into (r, 0), and r."""
    if b == 0:
        return 1.0, 0.0, a
    r = np.sqrt(a * a + b * b)
    return a / r, b / r, r


@subroutine()
def wilkinson_shift(a: float, b: float, c: float) -> float:
    """The eigenvalue of [[a, b], [b, c]] nearer to c."""
    half = (a - c) / 2
    return float(c - b * b / (half + np.copysign(np.sqrt(half * half + b * b), half)))


@kernel("i8(f8[::1], f8[::1], f8, i4[::1], f8[::1], f8[::1])")
def _qr_sweeps(
    d: Floats, e: Floats, negligible: float, positions: Integers32, cosines: Floats, sines: Floats
) -> int:
    """B − μI = QR, then B = RQ + μI, on the last block that is not yet diagonal.

    Sweeps while there is room to record the rotations, and returns their number.
    """
    used, last = 0, len(d) - 1
    while True:
        while last > 0 and abs(e[last - 1]) <= negligible:
            last -= 1
            e[last] = 0.0
        first = last
        while first > 0 and abs(e[first - 1]) > negligible:
            first -= 1
        if last == 0 or used + last - first > len(positions):
            return used
        if first > 0:
            e[first - 1] = 0.0
        shift = wilkinson_shift(d[last - 1], e[last - 1], d[last])
        pivot, last_cosine, last_sine = d[first] - shift, 1.0, 0.0
        for i in range(first, last):
            cosine, sine, r = givens_rotation(pivot, e[i])
            beside, below = last_cosine * e[i], d[i + 1] - shift
            d[i] = last_cosine * pivot + sine * (cosine * beside + sine * below) + shift
            if i > first:
                e[i - 1] = last_sine * r
            pivot, last_cosine, last_sine = cosine * below - sine * beside, cosine, sine
            positions[used], cosines[used], sines[used] = i, cosine, sine
            used += 1
        d[last], e[last - 1] = last_cosine * pivot + shift, last_sine * pivot


@kernel("void(f8[:, ::1], i4[::1], f8[::1], f8[::1])")
def _rotate(columns: Floats, positions: Integers32, cosines: Floats, sines: Floats) -> None:
    for i in range(len(positions) - 1, -1, -1):
        upper, lower = columns[positions[i]], columns[positions[i] + 1]
        cosine, sine = cosines[i], sines[i]
        for j in range(len(upper)):
            x, y = upper[j], lower[j]
            upper[j], lower[j] = cosine * x - sine * y, sine * x + cosine * y


@kernel("void(f8[:, ::1], f8[:, ::1])", **_SUMS)
def _reflect(columns: Floats, reflections: Floats) -> None:
    order, count = columns.shape
    along = np.empty(count)
    for r in range(order - 3, -1, -1):
        v = reflections[r]
        if v[r + 1] == 0:
            continue
        for j in range(count):
            along[j] = 0.0
        for i in range(r + 1, order):
            for j in range(count):
                along[j] += v[i] * columns[i, j]
        for i in range(r + 1, order):
            for j in range(count):
                columns[i, j] -= 2 * v[i] * along[j]

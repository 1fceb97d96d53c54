"""X = USVᵀ from the eigenvectors of XᵀX: the part that every engine shares."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from pgomics.kernels.arrays import Floats
from pgomics.kernels.pca.standardization import EPSILON, Standardization

# An eigenvalue of XᵀX is off by about ε times the largest, so one at this share of it still
# gives its singular value to ten digits.
_RESOLVED = 1e-6
# Only eigenvectors above this share are exact enough to be subtracted without leaving a trace
# that would pass for a component.
_DEFLATABLE = 1e-4
_SMALLEST_COMPONENT = 1e-12
_TIE = 1e-11


class Decomposition(NamedTuple):
    """The singular values, largest first, and a row of `left` and of `right` for each."""

    values: Floats
    left: Floats
    right: Floats

    def transposed(self) -> "Decomposition":
        return Decomposition(self.values, self.right, self.left)


class Engine(Protocol):
    """Solves the eigenproblem of one matrix X, which has had the accepted components taken out."""

    #: The diagonal of XᵀX, once that has been formed.
    column_squares: Floats | None

    def solve(self, count: int) -> Floats:
        """At most `count` of the largest eigenvalues of XᵀX, in descending order."""

    def accept(self, count: int) -> None:
        """Keep the first `count` components of the last solution."""

    def result(self) -> Decomposition:
        """The accepted components, with U = XVS⁻¹."""


@dataclass(frozen=True)
class Request:
    """At most `count` components, and no more than it takes to explain `squares`."""

    count: int
    squares: float
    rank_tolerance: float
    input_noise: float

    @classmethod
    def of(
        cls, z: Standardization, shape: tuple[int, int], k: int | None, variance: float | None
    ) -> "Request":
        return cls(
            count=z.rank if k is None else min(k, z.rank),
            squares=np.inf if variance in (None, 1) else z.squares * (variance - 1e-12),
            rank_tolerance=max(max(shape) * EPSILON, _SMALLEST_COMPONENT),
            # Cells were rounded at the size they had before centring.
            input_noise=2 * EPSILON * z.uncentered_squares**0.5,
        )


def decompose(engine: Engine, request: Request) -> Decomposition:
    """Forming XᵀX squares the condition number, which drowns the small components.

    When one of those is wanted, the large ones are taken out of X and XᵀX is formed again.
    """
    count, squares, floor = request.count, request.squares, None
    while count > 0 and squares > 0:
        eigenvalues = np.maximum(engine.solve(count), 0)
        if floor is None:
            floor = (request.rank_tolerance * eigenvalues[0] ** 0.5 + request.input_noise) ** 2
        wanted = eigenvalues[: np.searchsorted(np.cumsum(eigenvalues), squares) + 1]
        if wanted[0] <= floor:
            break
        resolved = max(wanted[-1], floor) >= _RESOLVED * wanted[0]
        last = resolved and (len(wanted) == count or wanted[-1] <= floor or wanted.sum() >= squares)
        accepted = wanted[wanted > (floor if last else max(floor, _DEFLATABLE * wanted[0]))]
        engine.accept(len(accepted))
        if last:
            break
        count, squares = count - len(accepted), squares - accepted.sum()
    return engine.result()


def orient(decomposition: Decomposition) -> None:
    """The sign rule: the entry of largest magnitude in each left vector is positive.

    Among entries that tie to rounding the first decides, so that all engines agree. It is raised
    to the largest, so that the rule holds to the last bit.
    """
    for left, right in zip(decomposition.left, decomposition.right, strict=True):
        highest, lowest = left.max(), left.min()
        largest = max(highest, -lowest)
        if abs(highest + lowest) <= _TIE * largest:
            first = np.argmax(np.abs(left) >= largest * (1 - _TIE))
            left[first] = np.copysign(np.nextafter(largest, np.inf), left[first])
            highest, lowest = left.max(), left.min()
        if -lowest > highest:
            flip(left, right)


def flip(*vectors: Floats) -> None:
    for vector in vectors:
        np.subtract(0.0, vector, out=vector)  # Unlike negation, this makes no −0.


def opposed(loadings: Floats, reference: Floats) -> list[int]:
    """The components that point against their counterpart in `reference`, over shared genes.

    The counterpart has the same number, unless the component has plainly changed places.
    """
    lengths = np.outer(np.linalg.norm(loadings, axis=1), np.linalg.norm(reference, axis=1))
    cosines = loadings @ reference.T / np.maximum(lengths, np.finfo(np.float64).tiny)
    against = []
    for component, row in enumerate(cosines):
        nearest = int(np.argmax(np.abs(row)))
        counterpart = nearest if abs(row[nearest]) > 0.9 else component
        if counterpart < len(row) and row[counterpart] < 0:
            against.append(component)
    return against

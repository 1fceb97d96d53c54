"""What a search looks for, and the ways to run it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Pattern = Literal[
    "constant",
    "constant_rows",
    "constant_columns",
    "additive",
    "multiplicative",
    "coherent_evolution",
]
Search = Literal["complete", "principal"]
Engine = Literal["auto", "kernel", "sql"]
Approach = Literal[1, 2, 3]


class Shape(NamedTuple):
    """Whether a bicluster's level is the same along each gene, and along each sample.

    With neither, it is coherent: its genes differ by the same offset in each of its samples.
    """

    flat_genes: bool
    flat_samples: bool

    @property
    def coherent(self) -> bool:
        return not (self.flat_genes or self.flat_samples)


SHAPES: dict[Pattern, Shape] = {
    "constant": Shape(flat_genes=True, flat_samples=True),
    "constant_rows": Shape(flat_genes=True, flat_samples=False),
    "constant_columns": Shape(flat_genes=False, flat_samples=True),
    "additive": Shape(flat_genes=False, flat_samples=False),
    "multiplicative": Shape(flat_genes=False, flat_samples=False),
    "coherent_evolution": Shape(flat_genes=False, flat_samples=False),
}


@dataclass(frozen=True)
class Goal:
    """Maximal biclusters of a shape and a least size, that hold the given zero-based positions."""

    shape: Shape
    min_genes: int
    min_samples: int
    genes: tuple[int, ...] = ()
    samples: tuple[int, ...] = ()

    def transposed(self) -> "Goal":
        shape = Shape(self.shape.flat_samples, self.shape.flat_genes)
        return Goal(shape, self.min_samples, self.min_genes, self.samples, self.genes)

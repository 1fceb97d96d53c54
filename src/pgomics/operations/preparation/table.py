"""A matrix while it is prepared, with the steps that have changed its values."""

import base64
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from pgomics.errors import InvalidData
from pgomics.kernels.arrays import Block, Floats, Integers, Mask
from pgomics.kernels.summary import Moments, row_moments
from pgomics.kernels.workers import Workers
from pgomics.operations.matrix import Matrix
from pgomics.operations.scratch import ScratchMatrix
from pgomics.operations.versions import NamedBlock
from pgomics.sqlgen.wrappers import NAME_SEPARATOR

Result = TypeVar("Result")
# What a step did and what it fitted, as JSON: {"step": "log2", "pseudocount": 1}.
Step = dict[str, Any]

_BYTES_PER_SORTED_VALUE = 80


class Table:
    def __init__(self, matrix: Matrix, samples: Integers, genes: Integers | None = None) -> None:
        self.db = matrix.db
        self.name = matrix.name
        self.genes = matrix.genes if genes is None else matrix.gene_names(genes)
        self.samples = [matrix.samples[position] for position in samples]
        self.steps: list[Step] = []
        self.cells = ScratchMatrix(self.db, len(self.genes), len(samples))
        self._at_least = -np.inf if matrix.minimum is None else matrix.minimum

        def store(block: Block) -> None:
            self.cells[block.rows] = block.values

        matrix.rows(genes).columns(samples).each(store)

    def blocks(self) -> Iterator[NamedBlock]:
        return ((self.genes[rows], self.cells[rows]) for rows in self.cells.slices())

    def keep(self, genes: Mask, reason: str) -> None:
        if not genes.any():
            raise InvalidData(f'no gene of dataset "{self.name}" is left after {reason}')
        if not genes.all():
            kept = np.flatnonzero(genes)
            self.rebuild(
                [self.genes[row] for row in kept], lambda rows: self.cells.take(kept[rows])
            )

    def rebuild(self, genes: list[str], make: Callable[[slice], Floats]) -> None:
        """Take other genes, whose values `make` gives a block at a time."""
        cells = ScratchMatrix(self.db, len(genes), len(self.samples))
        self.db.workers.map(lambda rows: cells.__setitem__(rows, make(rows)), cells.slices())
        self.genes, self.cells, self._at_least = genes, cells, -np.inf

    def by_rows(self, task: Callable[[Floats], Result]) -> list[Result]:
        return self.db.workers.map(lambda rows: task(self.cells[rows]), self.cells.slices())

    def by_gene(self, task: Callable[[Floats], Any]) -> Any:
        """The vectors that `task` makes of the blocks, joined."""
        return np.concatenate(self.by_rows(task))

    def update(self, change: Callable[[Floats, slice], Floats], at_least: float = -np.inf) -> None:
        """Replace each block by `change(values, rows)`, which may work in place.

        `at_least` is a bound that the results are known to keep.
        """

        def update_rows(rows: slice) -> None:
            self.cells[rows] = change(self.cells[rows], rows)

        self.db.workers.map(update_rows, self.cells.slices())
        self._at_least = at_least

    def by_sample(
        self, task: Callable[[Floats], Result], consume: Callable[[Result], object]
    ) -> None:
        """Pass the result of `task` on each sample's values to `consume`, in order."""
        for _, panel in self._panels():
            self._sample_workers().feed(task, panel, consume)

    def update_samples(self, change: Callable[[Floats], Floats]) -> None:
        def write_back(columns: slice, panel: Floats) -> None:
            self._sample_workers().map(lambda sample: np.copyto(sample, change(sample)), panel)

            def with_panel(values: Floats, rows: slice) -> Floats:
                values[:, columns] = panel[:, rows].T
                return values

            self.update(with_panel)

        for columns, panel in self._panels():
            write_back(columns, panel)

    def _sample_workers(self) -> Workers:
        fitting = self.db.spare_memory // 3 // (_BYTES_PER_SORTED_VALUE * len(self.genes))
        return Workers(max(1, min(self.db.workers.threads, fitting)), self.db.workers.check)

    def _panels(self) -> Iterator[tuple[slice, Floats]]:
        """Samples × genes, as many samples at a time as the memory allows."""
        n_genes, n_samples = len(self.genes), len(self.samples)
        self.db.require_memory(
            _BYTES_PER_SORTED_VALUE * n_genes, f'preparing dataset "{self.name}"'
        )
        height = max(self.db.spare_memory // 3, self.db.memory_limit // 8) // (8 * n_genes)
        buffer = np.empty((min(n_samples, height), n_genes))

        def read(columns: slice) -> Floats:
            panel = buffer[: columns.stop - columns.start]
            self.db.workers.map(
                lambda rows: np.copyto(panel[:, rows], self.cells[rows][:, columns].T),
                self.cells.slices(),
            )
            return panel

        for start in range(0, n_samples, len(buffer)):
            columns = slice(start, min(start + len(buffer), n_samples))
            yield columns, read(columns)

    def moments(self) -> Moments:
        return Moments(*map(np.concatenate, zip(*self.by_rows(row_moments), strict=True)))

    def n_missing(self) -> int:
        return sum(self.by_rows(lambda values: int(np.isnan(values).sum())))

    def first_cell_below(self, bound: float) -> str | None:
        """Describes it, if there is one."""
        if self._at_least >= bound:
            return None
        rows = np.flatnonzero(self.by_gene(lambda values: (values < bound).any(axis=1)))
        if not len(rows):
            return None
        (values,) = self.cells.take(rows[:1])
        column = (values < bound).argmax()
        return (
            f'gene "{self.genes[rows[0]]}" has {values[column]:g}'
            f' in sample "{self.samples[column]}"'
        )


# A long JSON array is slow to parse and to store; one string is not.


def pack_names(names: Sequence[str]) -> str:
    return NAME_SEPARATOR.join(names)


def unpack_names(packed: str) -> list[str]:
    return packed.split(NAME_SEPARATOR)


def pack_numbers(numbers: Floats) -> str:
    return base64.b64encode(numbers.astype("<f8").tobytes()).decode()


def unpack_numbers(packed: str) -> Floats:
    return np.frombuffer(base64.b64decode(packed), "<f8")

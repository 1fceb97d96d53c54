"""A matrix in memory while it is prepared, with the steps that have changed its values."""

import base64
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from pgomics.errors import InvalidData
from pgomics.kernels.arrays import Floats, Integers, Mask
from pgomics.kernels.summary import Moments, row_moments
from pgomics.operations.matrix import BLOCK_BYTES, Matrix
from pgomics.sqlgen.wrappers import NAME_SEPARATOR

Result = TypeVar("Result")
# What a step did and what it fitted, as JSON: {"step": "log2", "pseudocount": 1}.
Step = dict[str, Any]

_COLUMNS_PER_TASK = 8


class Table:
    def __init__(self, matrix: Matrix, samples: Integers, genes: Integers | None = None) -> None:
        self.db = matrix.db
        self.name = matrix.name
        self.genes = matrix.genes if genes is None else [matrix.genes[p] for p in genes]
        self.samples = [matrix.samples[position] for position in samples]
        self.steps: list[Step] = []
        self.require_copies(2)
        self.values: Floats = np.empty((len(self.genes), len(samples)))
        for block in matrix.blocks(genes=genes):
            np.take(block.values, samples, axis=1, out=self.values[block.rows], mode="clip")

    def require_copies(self, copies: float) -> None:
        self.db.require_memory(
            copies * 8 * len(self.genes) * len(self.samples),
            f'preparing dataset "{self.name}"',
            "Or choose fewer samples.",
        )

    def keep(self, genes: Mask, reason: str) -> None:
        if not genes.any():
            raise InvalidData(f'no gene of dataset "{self.name}" is left after {reason}')
        if not genes.all():
            self.genes = [self.genes[position] for position in np.flatnonzero(genes)]
            self.values = self.values[genes]

    def by_rows(self, task: Callable[[slice], Result]) -> list[Result]:
        rows = max(1, BLOCK_BYTES // (8 * len(self.samples)))
        starts = range(0, len(self.genes), rows)
        return self.db.workers.map(task, (slice(start, start + rows) for start in starts))

    def update(self, change: Callable[[Floats, slice], Floats]) -> None:
        """Replace each block of genes by `change(values, rows)`."""

        def update_rows(rows: slice) -> None:
            self.values[rows] = change(self.values[rows], rows)

        self.by_rows(update_rows)

    def by_sample(
        self, task: Callable[[Floats], Result], consume: Callable[[int, Result], object]
    ) -> None:
        """Pass each sample's position, and the result of `task` on its values, to `consume`."""

        def run(start: int) -> list[tuple[int, Result]]:
            columns = np.ascontiguousarray(self.values[:, start : start + _COLUMNS_PER_TASK].T)
            return list(enumerate(map(task, columns), start))

        self.db.workers.feed(
            run,
            range(0, len(self.samples), _COLUMNS_PER_TASK),
            lambda results: [consume(*result) for result in results],
        )

    def moments(self) -> Moments:
        parts = self.by_rows(lambda rows: row_moments(self.values[rows]))
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))

    def first_cell(self, where: Mask) -> str:
        row, column = np.unravel_index(where.argmax(), where.shape)
        value = self.values[row, column]
        return f'gene "{self.genes[row]}" has {value:g} in sample "{self.samples[column]}"'


# A long JSON array is slow to parse and to store; one string is not.


def pack_names(names: Sequence[str]) -> str:
    return NAME_SEPARATOR.join(names)


def unpack_names(packed: str) -> list[str]:
    return packed.split(NAME_SEPARATOR)


def pack_numbers(numbers: Floats) -> str:
    return base64.b64encode(numbers.astype("<f8").tobytes()).decode()


def unpack_numbers(packed: str) -> Floats:
    return np.frombuffer(base64.b64decode(packed), "<f8")

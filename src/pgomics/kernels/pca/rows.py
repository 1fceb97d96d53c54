"""A matrix that is read in passes, and the products that one pass can compute."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from pgomics.kernels.arrays import Block, Floats
from pgomics.kernels.workers import Workers

Result = TypeVar("Result")
Step = Callable[[Block], Floats]

_BLOCK_CELLS = 1 << 19
# Past this order a partial Gram matrix per block costs more to add up than to compute.
_WIDEST_PARTIAL_GRAM = 640
_PANEL_CELLS = 1 << 21
_STRIP = 192


def _copy(block: Block, out: Floats) -> None:
    np.copyto(out, block.values)


@dataclass(frozen=True)
class Rows:
    """Each pass draws `blocks()` and puts every block through `steps` on a worker thread."""

    shape: tuple[int, int]
    blocks: Callable[[], Iterable[Block]]
    workers: Workers
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, values: Floats, workers: Workers) -> "Rows":
        return cls((len(values), values.shape[1]), partial(_slices, values), workers)

    def then(self, step: Step) -> "Rows":
        return Rows(self.shape, self.blocks, self.workers, (*self.steps, step))

    def prepared(self, block: Block) -> Block:
        for step in self.steps:
            block = Block(block.start, step(block))
        return block

    def feed(self, task: Callable[[Block], Result], consume: Callable[[Result], object]) -> None:
        self.workers.feed(lambda block: task(self.prepared(block)), self.blocks(), consume)

    def each(self, task: Callable[[Block], object]) -> None:
        self.feed(task, lambda _: None)

    def sum(self, task: Callable[[Block], Floats], shape: tuple[int, ...]) -> Floats:
        total = np.zeros(shape)
        self.feed(task, lambda part: np.add(total, part, out=total))
        return total

    def gathered(self) -> Floats:
        values = np.empty(self.shape)
        self.each(lambda block: _copy(block, values[block.rows]))
        return values

    def held(self, write: Callable[[Block, Floats], object] = _copy) -> "Rows":
        """What `write` makes of each block, which the first pass keeps in memory for later ones."""
        values = np.empty(self.shape)
        complete = False

        def blocks() -> Iterator[Block]:
            nonlocal complete
            if complete:
                yield from _slices(values)
            else:
                yield from self.blocks()
                complete = True

        def keep(block: Block) -> Floats:
            kept = values[block.rows]
            if block.values.base is not values:
                write(self.prepared(block), kept)
            return kept

        return Rows(self.shape, blocks, self.workers, (keep,))


def _slices(values: Floats) -> Iterator[Block]:
    height = max(16, _BLOCK_CELLS // values.shape[1])
    for start in range(0, len(values), height):
        yield Block(start, values[start : start + height])


def gram(rows: Rows) -> Floats:
    """XᵀX."""
    order = rows.shape[1]
    if order > _WIDEST_PARTIAL_GRAM:
        return _gram_by_strips(rows)
    return rows.sum(lambda block: block.values.T @ block.values, (order, order))


def _gram_by_strips(rows: Rows) -> Floats:
    """Threads share one result: each adds a panel of rows to its own strip of the triangle."""
    order = rows.shape[1]
    total = np.zeros((order, order))
    strips = [slice(start, start + _STRIP) for start in reversed(range(0, order, _STRIP))]

    def add(panel: Floats, strip: slice) -> None:
        columns = panel[:, strip]
        total[strip, : strip.start] += columns.T @ panel[:, : strip.start]
        total[strip, strip] += columns.T @ columns

    def mirror(strip: slice) -> None:
        total[: strip.start, strip] = total[strip, : strip.start].T

    for panel in _panels(rows):
        rows.workers.map(partial(add, panel), strips)
    rows.workers.map(mirror, strips)
    return total


def _panels(rows: Rows) -> Iterator[Floats]:
    def stacked(blocks: list[Block]) -> Floats:
        return np.concatenate([block.values for block in rows.workers.map(rows.prepared, blocks)])

    waiting: list[Block] = []
    for block in rows.blocks():
        waiting.append(block)
        if (block.rows.stop - waiting[0].start) * rows.shape[1] >= _PANEL_CELLS:
            yield stacked(waiting)
            waiting = []
    if waiting:
        yield stacked(waiting)


def product(rows: Rows, vectors: Floats) -> Floats:
    """Xv for each row v of `vectors`, a row each."""
    result = np.empty((len(vectors), rows.shape[0]))
    rows.each(lambda block: np.matmul(vectors, block.values.T, out=result[:, block.rows]))
    return result


def gram_product(rows: Rows, vectors: Floats) -> Floats:
    """XᵀXv for each row v of `vectors`, without forming XᵀX."""
    return rows.sum(lambda block: (vectors @ block.values.T) @ block.values, vectors.shape)


def column_squares(rows: Rows) -> Floats:
    return rows.sum(
        lambda block: np.einsum("ij,ij->j", block.values, block.values), (rows.shape[1],)
    )


def deflated(rows: Rows, vectors: Floats) -> Rows:
    """X − XVVᵀ: what the orthonormal rows of `vectors` leave unexplained."""
    if not len(vectors):
        return rows
    return rows.then(lambda block: block.values - (block.values @ vectors.T) @ vectors)


class Moments(NamedTuple):
    """The mean and standard deviation of each gene, or of each sample."""

    mean: Floats
    sd: Floats


def row_moments(rows: Rows) -> Moments:
    moments = Moments(np.empty(rows.shape[0]), np.empty(rows.shape[0]))

    def measure(block: Block) -> None:
        moments.mean[block.rows] = mean = block.values.mean(axis=1)
        centered = block.values - mean[:, None]
        squares = np.einsum("ij,ij->i", centered, centered)
        moments.sd[block.rows] = np.sqrt(squares / max(rows.shape[1] - 1, 1))

    rows.each(measure)
    return moments


def column_moments(rows: Rows) -> Moments:
    n_rows, n_columns = rows.shape
    mean = rows.sum(lambda block: block.values.sum(axis=0), (n_columns,)) / n_rows
    squares = column_squares(rows.then(lambda block: block.values - mean))
    return Moments(mean, np.sqrt(squares / max(n_rows - 1, 1)))

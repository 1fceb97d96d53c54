"""Visits all pairs of variables, a tile at a time, holding at most two panels of them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from pgomics.kernels.arrays import Floats, Integers, Mask
from pgomics.kernels.correlation.coefficients import N, R
from pgomics.kernels.correlation.measures import Tiled
from pgomics.kernels.portable import portable
from pgomics.kernels.workers import Workers

Result = TypeVar("Result")
Measured = TypeVar("Measured", bound=Tiled)
Sign = Literal["any", "positive", "negative"]

BAND = 384  # A float32 tile of this side stays in the level-2 cache.
BYTES_PER_CELL = 32  # Values, scores, their order, and the screen's two float32 copies.

_STEP_NANOSECONDS = 1e8
_PAIRS_PER_STRIP = 1 << 18
_BYTES_PER_LISTED_PAIR = 128


class Variables(NamedTuple):
    """One side of a comparison. `read` returns some of its rows as a C-ordered array."""

    size: int
    width: int
    has_missing: bool
    read: Callable[[slice], Floats]

    @classmethod
    def of(cls, values: Floats) -> "Variables":
        return cls(len(values), values.shape[1], bool(np.isnan(values).any()), values.__getitem__)


@portable
class Pairs(NamedTuple):
    """Row `a` of the left side, row `b` of the right, and a column of `results` for each pair."""

    a: Integers
    b: Integers
    results: Floats

    def take(self, chosen: Integers | Mask) -> "Pairs":
        indices = np.flatnonzero(chosen) if chosen.dtype == np.bool_ else chosen
        return Pairs(self.a[indices], self.b[indices], self.results.take(indices, axis=1))


def concatenate(parts: list[Pairs]) -> Pairs:
    if len(parts) == 1:
        return parts[0]
    return Pairs(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


@portable
class Criteria(NamedTuple):
    """Which pairs are wanted. A pair with no value passes only if its value is not asked about."""

    min_strength: float = 0.0
    sign: Sign = "any"
    min_n: int = 0

    @property
    def floor(self) -> float:
        return self.min_strength if self.sign == "any" else max(self.min_strength, 5e-324)

    def strength(self, pairs: Pairs) -> Floats:
        value = pairs.results[R]
        if self.sign == "any":
            return np.asarray(np.abs(value))
        return np.asarray(value if self.sign == "positive" else -value)

    def select(self, pairs: Pairs, *, defined: bool = False) -> Pairs:
        if defined or self.floor > 0:
            pairs = pairs.take(self.strength(pairs) >= self.floor)
        return pairs.take(pairs.results[N] >= self.min_n) if self.min_n else pairs


class Panel(NamedTuple):
    """Consecutive variables from the row `start`, as the measure prepared them."""

    start: int
    stop: int
    data: Any

    @property
    def size(self) -> int:
        return self.stop - self.start

    def split(self, height: int) -> list["Panel"]:
        return [self.rows(row, row + height) for row in range(self.start, self.stop, height)]

    def rows(self, start: int, stop: int) -> "Panel":
        start, stop = max(start, self.start), min(stop, self.stop)
        return Panel(start, stop, self.data[start - self.start : stop - self.start])


@dataclass
class Sweep(Generic[Measured]):
    """Every variable of `left` with every one of `right`, or with none given, each pair once.

    `twins` gives for each left variable its own row on the right, or −1; none is its own partner.
    With `diagonal`, a symmetric sweep pairs each variable with itself too.
    `spare_bytes` is the memory for pairs on their way out. `advance` hears of pairs visited.
    """

    measure: Measured
    left: Variables
    right: Variables | None
    twins: Integers | None
    panel_height: int
    spare_bytes: int
    workers: Workers
    advance: Callable[[int], None] = lambda pairs: None
    diagonal: bool = False
    _loaded: dict[tuple[bool, int], Panel] = field(default_factory=dict)

    @property
    def symmetric(self) -> bool:
        return self.right is None

    @property
    def band(self) -> int:
        """The side of a tile that takes a step or less."""
        side = min(BAND, math.isqrt(self.pairs_per_step()))
        return side // 16 * 16 or side  # Vector loops like whole registers.

    def pairs_per_step(self, *, singly: bool = False) -> int:
        """From the rough cost of a pair and sample, in nanoseconds, on the dearest route."""
        cost = 1.0 if singly else 0.05
        if self.left.has_missing or (self.right and self.right.has_missing):
            cost = 3.5 if self.measure.method.by_order else max(cost, 0.4)
        return max(1, int(_STEP_NANOSECONDS / (cost * max(1, self.left.width))))

    def part(self, start: int, stop: int) -> "Sweep[Measured]":
        """Some of the left variables, each with all its partners."""
        stop = min(stop, self.left.size)
        twins = np.arange(self.left.size) if self.symmetric else self.twins

        def read(rows: slice) -> Floats:
            return self.left.read(slice(start + rows.start, start + rows.stop))

        self._loaded.clear()
        return replace(
            self,
            left=self.left._replace(size=stop - start, read=read),
            right=self.right or self.left,
            twins=None if twins is None else twins[start:stop],
            _loaded={},
        )

    def panels(self) -> Iterator[tuple[Panel, Panel]]:
        """A symmetric sweep gives the upper triangle. Partners come in the order of their rows."""
        height = self.panel_height
        for start in range(0, self.left.size, height):
            for other in range(start * self.symmetric, (self.right or self.left).size, height):
                wanted = (False, start), (not self.symmetric, other)
                self._loaded = {key: self._loaded[key] for key in wanted if key in self._loaded}
                yield self._panel(*wanted[0]), self._panel(*wanted[1])

    def _panel(self, on_right: bool, start: int) -> Panel:
        if (on_right, start) not in self._loaded:
            side = self.right if self.right and on_right else self.left
            stop = min(start + self.panel_height, side.size)
            data = self.measure.prepare(side.read(slice(start, stop)), self.workers)
            self._loaded[on_right, start] = Panel(start, stop, data)
        return self._loaded[on_right, start]

    def wanted(self, left: Panel, right: Panel) -> Mask | None:
        """Which cells of a tile are pairs of this sweep; None if all are."""
        columns = np.arange(right.start, right.stop)
        if self.symmetric and right.start < left.stop:
            return np.arange(left.start, left.stop)[:, None] < columns + self.diagonal
        if self.twins is not None:
            twins = self.twins[left.start : left.stop]
            if ((right.start <= twins) & (twins < right.stop)).any():
                return np.asarray(twins[:, None] != columns)
        return None

    def all_pairs(self, finish: Callable[[Pairs], Result], *, wide: bool) -> Iterator[Result]:
        """`finish`, run on a worker's thread, of the pairs of each tile.

        Square tiles are fastest. Wide ones keep the pairs in order of `a`, as far as they can.
        """

        def task(step: tuple[Panel, Panel]) -> Result:
            rows, columns = step
            tile = self.measure.tile(rows.data, columns.data)
            return finish(_list_tile(tile, rows, columns, self.wanted(rows, columns)))

        most_pairs = self.spare_bytes // _BYTES_PER_LISTED_PAIR
        area = min(_PAIRS_PER_STRIP, self.pairs_per_step(), most_pairs // self.workers.threads + 1)
        for left, right in self.panels():
            width = min(right.size, max(area // 16 if wide else 0, self.band))
            height = max(1, area // width if wide else min(area // width, self.band))
            steps = (
                (rows, columns)
                for rows in left.split(height)
                for columns in right.rows(rows.start * self.symmetric, right.stop).split(width)
            )
            while wave := list(islice(steps, max(1, most_pairs // (height * width)))):
                yield from self.workers.map(task, wave)
                self.advance(sum(rows.size * columns.size for rows, columns in wave))
            del left, right, steps


def _list_tile(tile: Floats, left: Panel, right: Panel, wanted: Mask | None) -> Pairs:
    a = np.repeat(np.arange(left.start, left.stop), right.size)
    b = np.tile(np.arange(right.start, right.stop), left.size)
    pairs = Pairs(a, b, tile.reshape(len(tile), -1))
    return pairs if wanted is None else pairs.take(wanted.ravel())

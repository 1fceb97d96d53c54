"""The products that one pass over a matrix can compute."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pgomics.kernels.arrays import Block, Floats
from pgomics.kernels.portable import portable
from pgomics.kernels.rows import Rows, by_row, summed

# Past this order a partial Gram matrix per block costs more to add up than to compute.
_WIDEST_PARTIAL_GRAM = 640
_PANEL_CELLS = 1 << 21
_STRIP = 192


def gram(rows: Rows) -> Floats:
    """XᵀX."""
    order = rows.shape[1]
    if rows.shards:
        total, lower = np.empty((order, order)), np.tri(order, dtype=np.bool_)
        total[lower] = total.T[lower] = _gram_triangle(rows)
        return total
    if order > _WIDEST_PARTIAL_GRAM:
        return _gram_by_strips(rows)
    return rows.sum(lambda block: block.values.T @ block.values, (order, order))


@summed
def _gram_triangle(rows: Rows) -> Floats:
    return gram(rows)[np.tri(rows.shape[1], dtype=np.bool_)]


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

    for panel in rows.panels(_PANEL_CELLS // order):
        rows.workers.map(partial(add, panel.values), strips)
    rows.workers.map(mirror, strips)
    return total


@by_row
def product(rows: Rows, vectors: Floats) -> Floats:
    """Xv for each row v of `vectors`, a row each."""
    result = np.empty((len(vectors), rows.shape[0]))
    rows.each(lambda block: np.matmul(vectors, block.values.T, out=result[:, block.rows]))
    return result


@summed
def gram_product(rows: Rows, vectors: Floats) -> Floats:
    """XᵀXv for each row v of `vectors`, without forming XᵀX."""
    return rows.sum(lambda block: (vectors @ block.values.T) @ block.values, vectors.shape)


@summed
def column_squares(rows: Rows) -> Floats:
    return rows.sum(
        lambda block: np.einsum("ij,ij->j", block.values, block.values), (rows.shape[1],)
    )


@summed
def observed_by_column(rows: Rows) -> Floats:
    return rows.sum(lambda block: (~np.isnan(block.values)).sum(axis=0), (rows.shape[1],))


@portable
@dataclass(frozen=True)
class _Deflated:
    vectors: Floats

    def __call__(self, block: Block) -> Floats:
        return block.values - (block.values @ self.vectors.T) @ self.vectors


def deflated(rows: Rows, vectors: Floats) -> Rows:
    """X − XVVᵀ: what the orthonormal rows of `vectors` leave unexplained."""
    return rows.then(_Deflated(vectors)) if len(vectors) else rows

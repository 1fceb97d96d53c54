"""The rows that people add under a table: totals, means and footnotes."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

import numpy as np

from pgomics.readers.matrix import GeneBlock, Reading, gene_block
from pgomics.readers.vocabulary import MEAN_WORDS, TOTAL_WORDS
from pgomics.text import excerpt

_MOST_CLOSING_ROWS = 30


def without_closing_rows(blocks: Iterator[GeneBlock], reading: Reading) -> Iterator[GeneBlock]:
    """Rows that might close the table are held back until it is known that they do."""
    body = _Body()
    held: list[GeneBlock] = []
    for block in blocks:
        end = len(block.genes)
        last = range(end)[: -_MOST_CLOSING_ROWS - 1 : -1]
        start = min(takewhile(partial(_might_close, block), last), default=end)
        if start or len(held) > _MOST_CLOSING_ROWS:
            yield from map(body.add, held)
            held = []
        if start:
            yield body.add(_rows(block, 0, start))
        held += (_rows(block, row, row + 1) for row in range(start, end))
    for row in held:
        (name,) = row.genes
        if role := body.role_of(row):
            reading.note(f"row {excerpt(name)} was left out, as it is {role}")
            continue
        if name in TOTAL_WORDS or name in MEAN_WORDS:
            reading.note(f"row {excerpt(name)} was kept, as it does not sum up the rows above")
        yield body.add(row)


def _might_close(block: GeneBlock, row: int) -> bool:
    name = block.genes[row]
    if not name or name in TOTAL_WORDS or name in MEAN_WORDS:
        return True
    is_bare = not any(column[row] for column in block.annotations.values())
    return " " in name and is_bare and bool(np.isnan(block.values[row]).all())


def _rows(block: GeneBlock, start: int, stop: int) -> GeneBlock:
    return gene_block(block.genes, block.annotations, slice(start, stop), block.values[start:stop])


class _Body:
    """What the rows so far add up to."""

    def __init__(self) -> None:
        self._sums = self._counts = np.zeros(1)
        self._has_phrases = False

    def add(self, block: GeneBlock) -> GeneBlock:
        known = ~np.isnan(block.values)
        values, counts = (
            (block.values, len(known))
            if known.all()
            else (np.where(known, block.values, 0), known.sum(axis=0))
        )
        with np.errstate(all="ignore"):
            self._sums = self._sums + values.sum(axis=0)
        self._counts = self._counts + counts
        self._has_phrases = self._has_phrases or " " in "".join(block.genes)
        return block

    def role_of(self, row: GeneBlock) -> str | None:
        (name,), (values,) = row.genes, row.values
        known = ~np.isnan(values)
        if not known.any():
            return "a note without values" if name and not self._has_phrases else None
        if not name and (self._counts.max() < 3 or np.abs(values[known]).max() < 1):
            return None  # Without a name to go by, it could agree by chance.
        is_mean = name in MEAN_WORDS
        with np.errstate(all="ignore"):
            expected = self._sums / self._counts if is_mean else self._sums
            agrees = np.isclose(expected, values, rtol=1e-3, atol=1e-2)[known].all()
        return f"the {'mean' if is_mean else 'sum'} of the rows above" if agrees else None

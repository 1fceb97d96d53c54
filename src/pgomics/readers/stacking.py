"""Samples that each come with their own list of genes, set side by side."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from pgomics.readers.limits import check_shape
from pgomics.readers.matrix import Annotations, Floats, GeneBlock, Integers, Reading, gene_block
from pgomics.readers.spool import Positions, SampleSpool


class Stack:
    """Genes are matched by name; the second of a repeated name matches the second."""

    def __init__(self, label: str, reading: Reading) -> None:
        self._label = label
        self._absent = 0.0 if reading.options.absent == "zero" else np.nan
        self._spool = SampleSpool(reading)
        self._positions = Positions[tuple[str, int]]()
        self._last_genes: list[str] = []
        self._last_rows = self._positions.of([])

    @property
    def genes(self) -> list[str]:
        return [name for name, _ in self._positions]

    @property
    def n_genes(self) -> int:
        return len(self._positions)

    def add(self, n_samples: int, blocks: Iterable[tuple[list[str], Floats]]) -> Integers:
        """Append samples, and give the row that each of their genes has in the stack."""
        genes: list[str] = []
        self._spool.add(np.empty((0, n_samples)))
        for names, values in blocks:
            genes += names
            check_shape(self._label, len(genes), self._spool.n_samples)
            self._spool.extend(values)
        if genes != self._last_genes:
            self._last_genes, self._last_rows = genes, self._positions.of(_occurrences(genes))
        check_shape(self._label, self.n_genes, self._spool.n_samples)
        if not np.array_equal(self._last_rows, np.arange(len(genes))):
            aligned = np.full((self.n_genes, n_samples), self._absent)
            aligned[self._last_rows] = self._spool.pop()
            self._spool.add(aligned)
        return self._last_rows

    def blocks(self, annotations: Annotations) -> Iterator[GeneBlock]:
        genes = self.genes
        for rows, values in self._spool.blocks(len(genes), self._absent):
            yield gene_block(genes, annotations, rows, values)


def _occurrences(names: list[str]) -> Iterator[tuple[str, int]]:
    seen = Counter[str]()
    for name in names:
        seen[name] += 1
        yield name, seen[name]

"""Growing lists of biclusters. They lie on tapes, since together they can outgrow memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Integers, Integers32, Mask
from pgomics.kernels.jit import kernel
from pgomics.kernels.ranked_biclusters.candidates import Candidate, Pattern
from pgomics.kernels.sheets import Sheet, Tape


class Footprints:
    """The cells of biclusters of `matrix`, to measure another's overlap with each."""

    def __init__(self, matrix: Sheet) -> None:
        self._shape = matrix.shape
        self.genes, self.samples = Tape(matrix.storage, np.int32), Tape(matrix.storage, np.int32)

    def __len__(self) -> int:
        return len(self.genes)

    def __getitem__(self, index: int) -> tuple[Integers, Integers]:
        return self.genes[index].astype(np.int64), self.samples[index].astype(np.int64)

    @property
    def cells(self) -> Integers:
        return np.diff(self.genes.starts) * np.diff(self.samples.starts)

    def add(self, genes: Integers | Integers32, samples: Integers) -> None:
        self.genes.append(genes)
        self.samples.append(samples)

    def add_if_apart(self, genes: Integers, samples: Integers, overlap: float) -> bool:
        """Add these cells if their Jaccard index with those of each other is under `overlap`."""
        shared = self.shared_genes(genes) * self.shared_samples(samples)
        apart = bool((shared / (self.cells + len(genes) * len(samples) - shared) < overlap).all())
        if apart:
            self.add(genes, samples)
        return apart

    def shared_genes(self, genes: Integers) -> Integers:
        return _shared(self.genes, genes, self._shape[0])

    def shared_samples(self, samples: Integers) -> Integers:
        return _shared(self.samples, samples, self._shape[1])


class _Head(NamedTuple):
    pattern: Pattern
    noise: float
    fit: float


class Candidates:
    def __init__(self, matrix: Sheet, candidates: Iterable[Candidate] = ()) -> None:
        self.footprints = Footprints(matrix)
        self._reversed = Tape(matrix.storage, np.bool_)
        self._templates = Tape(matrix.storage, np.float64)
        self._heads: list[_Head] = []
        self.extend(candidates)

    def __len__(self) -> int:
        return len(self._heads)

    def __getitem__(self, index: int) -> Candidate:
        genes, samples = self.footprints[index]
        marks, template = self._reversed[index].copy(), self._templates[index].copy()
        head = self._heads[index]
        return Candidate(head.pattern, genes, marks, samples, template, head.noise, head.fit)

    def __iter__(self) -> Iterator[Candidate]:
        return map(self.__getitem__, range(len(self)))

    def append(self, candidate: Candidate) -> None:
        self.footprints.add(candidate.genes, candidate.samples)
        self._reversed.append(candidate.reversed)
        self._templates.append(candidate.template)
        self._heads.append(_Head(candidate.pattern, candidate.noise, candidate.fit))

    def extend(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            self.append(candidate)

    def best_first(self) -> Iterator[Candidate]:
        return map(self.__getitem__, sorted(range(len(self)), key=lambda i: -self._heads[i].fit))


def _shared(tape: Tape, members: Integers, n_all: int) -> Integers:
    marked, counts = np.zeros(n_all, np.bool_), np.empty(len(tape), np.int64)
    marked[members] = True
    for run, starts, positions in tape.runs():
        _count_marked(starts, positions, marked, counts[run])
    return counts


@kernel("void(i8[::1], i4[::1], b1[::1], i8[::1])")
def _count_marked(starts: Integers, positions: Integers32, marked: Mask, counts: Integers) -> None:
    for index in range(len(counts)):
        count = 0
        for position in positions[starts[index] : starts[index + 1]]:
            count += marked[np.uint32(position)]
        counts[index] = count

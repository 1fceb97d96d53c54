"""Turns a pattern into contexts: rows with items, whose closed sets are its maximal biclusters.

A row is a gene or, where genes must be flat, a gene at one level; `items` says what an item is. A
search starts as one *part*. A part that has no context, or whose context would not fit in memory,
is split as the miner would: by a bicluster's last sample, and by which genes agree there.
"""

from collections.abc import Callable, Generator, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Integers, Integers32
from pgomics.kernels.exact_biclusters import items
from pgomics.kernels.exact_biclusters.items import NO_ANCHOR, NO_KEY, TABLE_FULL, Keying, Table
from pgomics.kernels.exact_biclusters.patterns import Goal
from pgomics.kernels.quantization.cells import Quantized
from pgomics.kernels.sheets import IN_MEMORY, Check, Lines, row_slices

# Of a context and of the miner's arena for it, with room to enlarge that once.
_BYTES_PER_ENTRY, _BYTES_PER_ROW, _BYTES_PER_ITEM, _BYTES_PER_SLOT = 28, 48, 80, 13
_MOST_BYTES = 2**34  # Entries are numbered in 32 bits.
_CELLS_PER_CALL = 2**21
_ANY_KEY = np.empty(0, np.int64)


class Part(NamedTuple):
    """The biclusters with all samples of `path`, on which `genes` agree, and some of `samples`.

    Those with one of `samples` from `bound` on belong to other parts.
    """

    genes: Integers32
    path: tuple[int, ...]
    samples: Integers
    bound: int


class Branch(NamedTuple):
    """The parts that come of adding `sample` to the path of `part`."""

    part: Part
    sample: int


class Context(NamedTuple):
    """Row r is of `genes[r]` and has the items `entries[starts[r]:starts[r + 1]]`.

    Item i is of `samples[i]`. A set with an item from `n_allowed` on belongs to another context.
    All rows also have the samples of `path`.
    """

    genes: Integers32
    starts: Integers32
    entries: Integers32
    samples: Integers32
    n_allowed: int
    path: tuple[int, ...]


Task = Part | Branch | Context


class Planner:
    """Takes a search's tasks a step nearer to contexts that need at most `n_bytes` each."""

    def __init__(self, matrix: Quantized, goal: Goal, n_bytes: int, check: Check) -> None:
        self._levels, self._cells = matrix
        self._goal, self._n_bytes = goal, min(n_bytes, _MOST_BYTES)
        self._given = np.array(goal.genes, np.int32)
        self._by_sample = None if self._cells.in_memory else self._cells.transposed(check)
        codes = self._levels.codes
        self._shift = int(np.ptp(codes)) if len(codes) else 0  # No offset is then negative.
        self._n_keys = len(codes) if goal.shape.flat_samples else 1
        if goal.shape.coherent:
            self._n_keys = 2**64 if self._levels.by_ratio else 2 * self._shift + 1

    def first_tasks(self) -> Iterator[Task]:
        (n_genes, n_samples), goal = self._cells.shape, self._goal
        whole = Part(np.arange(n_genes, dtype=np.int32), (), np.arange(n_samples), n_samples)
        if goal.samples or goal.shape.coherent:
            return self._branches(whole)
        if not goal.genes or goal.shape.flat_samples:
            return iter([whole])
        # Each of the given genes has to be flat, and no item would say so.
        levels = self._cells.take(np.array(goal.genes))
        groups = np.unique(levels, axis=1, return_inverse=True)[1].ravel()
        return (whole._replace(samples=alike) for alike in _groups(groups, goal.min_samples))

    def work_on(self, task: Part | Branch) -> Generator[int, None, Iterator[Task]]:
        """Yields the cells that it has visited, and returns the tasks that replace this one."""
        if isinstance(task, Branch):
            yield 8 * len(task.part.genes)
            return self._parts(task)
        if len(task.path) < len(self._goal.samples):
            return self._branches(task)
        part, wanted = task, _ANY_KEY
        if len(self._given):
            wanted = yield from self._common_keys(part._replace(genes=self._given))
            shared = wanted != NO_KEY
            part, wanted = part._replace(samples=part.samples[shared]), wanted[shared]
        if len(part.path) + part.samples.searchsorted(part.bound) < self._goal.min_samples:
            return iter(())
        contexts = yield from self._contexts(part, wanted)
        return iter(contexts) if contexts is not None else (yield from self._split(part))

    def _branches(self, part: Part) -> Iterator[Branch]:
        """Largest first. Samples that the goal requires come before any choice."""
        if required := self._goal.samples[len(part.path) :]:
            return iter([Branch(part, required[0])])
        allowed = part.samples[: part.samples.searchsorted(part.bound)]
        last = allowed[max(self._goal.min_samples - len(part.path) - 1, 0) :]
        return (Branch(part, sample) for sample in last[::-1].tolist())

    def _parts(self, branch: Branch) -> Iterator[Part]:
        part, sample = branch
        bound = part.bound if sample in self._goal.samples else sample
        child = Part(part.genes, (*part.path, sample), part.samples[part.samples != sample], bound)
        keys = self._keys_at_last_sample(child)
        if len(self._given):
            given = keys[part.genes.searchsorted(self._given)]
            keys[(keys != given[0]) | (given != given[0]).any()] = NO_KEY
        return (child._replace(genes=part.genes[g]) for g in _groups(keys, self._goal.min_genes))

    def _split(self, part: Part) -> Generator[int, None, Iterator[Task]]:
        """The bicluster of all its genes, if it has a path, and the branches below that."""
        if not part.path:
            return self._branches(part)
        common = (yield from self._common_keys(part)) != NO_KEY
        if (part.samples[common] >= part.bound).any():
            return iter(())
        path = (*part.path, *part.samples[common].tolist())
        closed = Part(part.genes, path, part.samples[~common], part.bound)
        none, starts = np.empty(0, np.int32), np.zeros(len(part.genes) + 1, np.int32)
        return chain([Context(part.genes, starts, none, none, 0, path)], self._branches(closed))

    def _contexts(self, part: Part, wanted: Integers) -> Generator[int, None, list[Context] | None]:
        """The part's context, unless it would be empty. None if it would not fit."""
        goal, keying = self._goal, tuple(self._keying(part, wanted))

        def over_genes(step: Callable[..., int], *results: Integers32) -> Generator[int, None, int]:
            count = 0
            for rows in row_slices(len(part.genes), self._cells.shape[1], _CELLS_PER_CALL):
                lines = self._cells.lines()
                count = step(lines, part.genes[rows], keying, tuple(table), count, *results)
                yield (rows.stop - rows.start) * len(part.samples)
                if count == TABLE_FULL:
                    break
            return count

        for table in self._tables(part):  # noqa: B007
            if (yield from over_genes(items.count_items)) != TABLE_FULL:
                break
        else:
            return None
        values = table.values.ravel()
        (slots,) = (values >= goal.min_genes).nonzero()
        samples = part.samples[slots // table.values.shape[1]].astype(np.int32)
        n_allowed, n_entries = int(samples.searchsorted(part.bound)), int(values[slots].sum())
        if n_allowed < table.lacking:
            return []
        by_level = goal.shape.flat_genes and not part.path
        n_rows = n_entries // table.lacking if by_level else len(part.genes)
        n_bytes = _BYTES_PER_ENTRY * n_entries + _BYTES_PER_ROW * n_rows
        if n_bytes + _BYTES_PER_ITEM * len(slots) + _BYTES_PER_SLOT * len(values) > self._n_bytes:
            return None
        values[:], values[slots] = -1, np.arange(len(slots))
        genes, starts, entries = (np.empty(n, np.int32) for n in (n_rows, n_rows + 1, n_entries))
        starts[0] = 0
        n_rows = yield from over_genes(items.write_rows, genes, starts, entries)
        rows = genes[:n_rows], starts[: n_rows + 1], entries[: starts[n_rows]]
        return [Context(*rows, samples, n_allowed, part.path)]

    def _tables(self, part: Part) -> Iterator[Table]:
        """A slot for each possible key if those are few, and else ever larger hash tables."""
        n_samples, n_genes = len(part.samples), len(part.genes)
        per_level = np.zeros(len(self._levels) + 1, np.int32)
        scratch = np.empty((2, n_samples + 1), np.int64)
        rest = per_level, scratch, self._goal.min_samples - len(part.path)
        most = self._n_bytes // (4 * _BYTES_PER_SLOT * max(n_samples, 1))
        if self._n_keys <= min(8 * n_genes + 256, most):
            values = np.zeros((n_samples, self._n_keys), np.int32)
            yield Table(values, np.empty((0, 0), np.int64), *rest)
            return
        most_bits = most.bit_length() - 1
        likely = min(2 * len(self._levels), n_genes).bit_length() + 1
        for bits in (*range(likely, most_bits, 2), most_bits) if most_bits > 0 else ():
            shape = n_samples, 1 << bits
            yield Table(np.zeros(shape, np.int32), np.full(shape, NO_KEY), *rest)

    def _common_keys(self, part: Part) -> Generator[int, None, Integers]:
        """The key that all the genes have at each sample, if they have one."""
        common: Integers = self._keys(part._replace(genes=part.genes[:1]), self._cells.lines())[0]
        for rows in row_slices(len(part.genes), len(part.samples)):
            keys = self._keys(part._replace(genes=part.genes[rows]), self._cells.lines())
            common[(keys != common).any(axis=0)] = NO_KEY
            yield keys.size
            if (common == NO_KEY).all():
                break
        return common

    def _keys(self, part: Part, cells: Lines) -> Integers:
        keys = np.empty((len(part.genes), len(part.samples)), np.int64)
        items.write_keys(cells, part.genes, tuple(self._keying(part, _ANY_KEY)), keys)
        return keys

    def _keys_at_last_sample(self, part: Part) -> Integers:
        if self._by_sample is None:
            last = part._replace(samples=np.array(part.path[-1:]))
            return self._keys(last, self._cells.lines())[:, 0]
        # Two columns are read from a file faster than a row for each gene.
        pairs = self._by_sample.take(np.array([part.path[0], part.path[-1]])).T.copy()
        return self._keys(Part(part.genes, (0,), np.array([1]), 0), (pairs, IN_MEMORY))[:, 0]

    def _keying(self, part: Part, wanted: Integers) -> Keying:
        anchor, levels = part.path[0] if part.path else NO_ANCHOR, self._levels
        shape = self._goal.shape
        return Keying(
            part.samples, levels.codes, wanted, anchor, self._shift, *shape, levels.by_ratio
        )


def _groups(keys: Integers, fewest: int) -> Iterator[Integers]:
    """The ascending places of each key that has `fewest` or more."""
    places = np.flatnonzero(keys != NO_KEY)
    if len(places) < fewest:
        return iter(())
    keys = keys[places] - keys[places].min()
    if keys.min() == 0 and keys.max() < 2**16:
        keys = keys.astype(np.uint16)  # This type gets a radix sort.
    order = np.argsort(keys, kind="stable")
    places, keys = places[order], keys[order]
    ends = np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1, [len(keys)]])
    return (places[ends[g] : ends[g + 1]] for g in np.flatnonzero(np.diff(ends) >= fewest))

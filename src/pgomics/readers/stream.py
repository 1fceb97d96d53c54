"""A source as it is stored: unique names, finite values, its annotations and its notes."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from pgomics.errors import InvalidData, quoted_list
from pgomics.readers.formats import read_source
from pgomics.readers.limits import check_shape
from pgomics.readers.matrix import (
    Annotations,
    Floats,
    GeneBlock,
    RawMatrix,
    Reading,
    extend_annotations,
)
from pgomics.readers.names import UniqueNames, check_storable, report_dates
from pgomics.readers.numbers import blank_missing
from pgomics.readers.options import ReadOptions
from pgomics.readers.sheets import Sheet, read_sheet, sample_annotations
from pgomics.readers.symbols import mapped_symbols, own_symbols
from pgomics.readers.vocabulary import COUNTER_ROWS
from pgomics.text import counted, excerpt

_BLOCKS_AHEAD = 4


class _Negatives:
    """Older files mark a missing cell with a number such as -1 or -999."""

    def __init__(self) -> None:
        self.count, self.low, self.high, self.maximum = 0, 0.0, -np.inf, 0.0

    def add(self, values: Floats) -> None:
        if self.count and self.low != self.high:
            return
        self.maximum = np.fmax(self.maximum, np.fmax.reduce(values, axis=None))
        if len(found := values[values < 0]):
            self.count += len(found)
            self.low, self.high = min(self.low, found.min()), max(self.high, found.max())

    def report(self, reading: Reading) -> None:
        # Among small values, -1 is more likely a level of a discretized matrix.
        is_lone = self.count > 1 and self.low == self.high and self.low % 1 == 0
        if is_lone and self.maximum - self.low > 10:
            reading.note(
                f"the only negative value is {self.low:g}, in {counted(self.count, 'cell')}; "
                f"if it marks missing cells, pass missing={self.low:g}"
            )


class MatrixStream:
    """The samples are known at once. The genes' annotations and the notes are complete only when
    `blocks` has ended; so are the checks, so a consumer must be able to take back what it stored.
    """

    def __init__(
        self, raw: RawMatrix, reading: Reading, samples: Sheet | None, symbols: Sheet | None
    ) -> None:
        self._raw = raw
        self._reading = reading
        self._symbols = symbols
        self._genes = UniqueNames()
        self._counters: dict[str, float] = {}
        if not raw.samples:
            raise InvalidData(f"{raw.label} has no samples")
        check_shape(raw.label, 1, len(raw.samples))
        names = UniqueNames()
        self.samples = names.add(raw.samples)
        described = raw.sample_annotations
        if samples:
            described = described | sample_annotations(samples, raw.samples, reading)
        self.sample_annotations = self._finish_axis(names, "sample", described)
        self.gene_annotations: Annotations = {}

    @property
    def genes(self) -> list[str]:
        return self._genes.names

    @property
    def notes(self) -> list[str]:
        return self._reading.notes

    def blocks(self) -> Iterator[tuple[list[str], Floats]]:
        """Gene names and their values, read by another thread while the caller stores them."""
        blocks = self._checked_blocks()
        thread = ThreadPoolExecutor(1, "pgomics-reader")
        self._reading.resources.callback(thread.shutdown, cancel_futures=True)
        ahead = [thread.submit(next, blocks, None) for _ in range(_BLOCKS_AHEAD)]
        while block := ahead.pop(0).result():
            ahead.append(thread.submit(next, blocks, None))
            yield block

    def _checked_blocks(self) -> Iterator[tuple[list[str], Floats]]:
        label = self._raw.label
        annotations: Annotations = {}
        is_empty = np.ones(len(self.samples), dtype=bool)
        negatives = _Negatives()
        for block in map(self._without_counters, self._raw.blocks):
            if not block.genes:
                continue
            check_shape(label, len(self.genes) + len(block.genes), len(self.samples))
            values = self._finite(block)
            negatives.add(values)
            is_empty[is_empty] = np.isnan(values[:, is_empty]).all(axis=0)
            check_storable(block.genes, label)
            extend_annotations(annotations, len(self.genes), block.annotations, len(block.genes))
            yield self._genes.add(block.genes), values
        if not self.genes or is_empty.all():
            raise InvalidData(f"{label} has no {'values' if self.genes else 'genes'}")
        if empty := [self.samples[sample] for sample in np.flatnonzero(is_empty)]:
            self._reading.note(
                f"no values in {counted(len(empty), 'sample')}: {quoted_list(empty)}"
            )
        negatives.report(self._reading)
        self._finish_genes(annotations)

    def _without_counters(self, block: GeneBlock) -> GeneBlock:
        if COUNTER_ROWS.isdisjoint(block.genes):
            return block
        rows = [row for row, name in enumerate(block.genes) if name in COUNTER_ROWS]
        for row in rows:
            self._counters[block.genes[row]] = sum(np.nan_to_num(block.values[row]).tolist())
        return block.without(rows)

    def _finite(self, block: GeneBlock) -> Floats:
        values = blank_missing(block.values, self._reading.options.missing)
        if np.isinf(values).any():
            row, sample = np.argwhere(np.isinf(values))[0]
            raise InvalidData(
                f"gene {excerpt(block.genes[row])} is infinite in sample "
                f"{excerpt(self.samples[sample])} of {self._raw.label}",
                hint=f"Pass missing='{values[row, sample]}' to read it as a missing value.",
            )
        return values

    def _finish_genes(self, annotations: Annotations) -> None:
        reading, given = self._reading, self._genes.as_given()
        if self._counters:
            reading.note(
                f"left out {sum(self._counters.values()):,.0f} reads that belong to no gene: "
                f"{quoted_list(self._counters)}"
            )
        report_dates(given, "gene name", reading)
        annotations = self._storable(annotations)
        if self._symbols:
            annotations |= mapped_symbols(given, self._symbols, reading)
        else:
            annotations |= own_symbols(given, annotations, reading)
        self.gene_annotations = self._finish_axis(self._genes, "gene", annotations)

    def _finish_axis(self, names: UniqueNames, noun: str, annotations: Annotations) -> Annotations:
        names.report(noun, self._reading)
        if names.originals:
            renamed = [names.originals.get(place) or None for place in range(len(names.names))]
            annotations = annotations | {"original_name": renamed}
        if noun == "sample":
            check_storable(names.names, self._raw.label)
            report_dates(names.as_given(), "sample name", self._reading)
        return self._storable(annotations)

    def _storable(self, annotations: Annotations) -> Annotations:
        for title, column in annotations.items():
            check_storable([title, *column], self._raw.label)
        return {title: column for title, column in annotations.items() if any(column)}


@contextmanager
def open_source(
    source: Any, options: ReadOptions, sample_sheet: Any = None, symbols: Any = None
) -> Iterator[MatrixStream]:
    """Open paths, a data frame, an array or an AnnData object. It raises only pgomics' errors."""
    with ExitStack() as resources:
        reading = Reading(options, resources)
        samples = None if sample_sheet is None else read_sheet(sample_sheet, reading, True)
        mapping = None if symbols is None else read_sheet(symbols, reading, False)
        yield MatrixStream(read_source(source, reading), reading, samples, mapping)


def read_annotations(
    samples: list[str], genes: list[str], options: ReadOptions, sample_sheet: Any, symbols: Any
) -> tuple[Annotations, Annotations, list[str]]:
    """For a stored matrix: the annotations of its samples and of its genes, and the notes."""
    of_samples: Annotations = {}
    of_genes: Annotations = {}
    with ExitStack() as resources:
        reading = Reading(options, resources)
        if sample_sheet is not None:
            sheet = read_sheet(sample_sheet, reading, True)
            of_samples = sample_annotations(sheet, samples, reading)
        if symbols is not None:
            of_genes = mapped_symbols(genes, read_sheet(symbols, reading, False), reading)
    return of_samples, of_genes, reading.notes

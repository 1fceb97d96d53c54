"""What every reader is given, and what it gives back."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgomics.readers.options import ReadOptions

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Annotations = dict[str, list[str | None]]
"""For each field, a value for each gene or sample, in their order."""

BLOCK_CELLS = 1 << 19


class GeneBlock(NamedTuple):
    """Consecutive genes. `values` is genes × samples, with NaN for a missing cell."""

    genes: list[str]
    values: Floats
    annotations: Annotations

    def without(self, rows: Sequence[int]) -> "GeneBlock":
        kept = np.delete(np.arange(len(self.genes)), rows).tolist()
        return GeneBlock(
            [self.genes[row] for row in kept],
            self.values[kept],
            {name: [values[row] for row in kept] for name, values in self.annotations.items()},
        )


@dataclass
class RawMatrix:
    """A matrix as its source has it: names may still repeat, and blocks are yet to be read."""

    label: str
    samples: list[str]
    blocks: Iterator[GeneBlock]
    sample_annotations: Annotations = field(default_factory=dict)


@dataclass
class Reading:
    """One pass over a source: its options, its notes so far and the files it holds open."""

    options: ReadOptions
    resources: ExitStack
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        """Report, once, something that was renamed, left out, guessed or looks damaged."""
        if text not in self.notes:
            self.notes.append(text)


def block_slices(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Runs of rows that hold about `BLOCK_CELLS` cells each."""
    step = max(1, BLOCK_CELLS // max(1, n_columns))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def gene_block(
    genes: list[str], annotations: Annotations, rows: slice, values: Floats
) -> GeneBlock:
    """The block of `rows`, from the names and annotations of all genes."""
    return GeneBlock(
        genes[rows], values, {name: column[rows] for name, column in annotations.items()}
    )


def as_annotations(records: Sequence[dict[str, str]]) -> Annotations:
    """A record for each gene or sample, turned into a column for each field."""
    fields = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) or None for record in records] for name in fields}


def extend_annotations(
    annotations: Annotations, length: int, more: Annotations, added: int
) -> None:
    """Append `added` items to `length`, where each side may lack fields of the other."""
    for name in more:
        if name not in annotations:
            annotations[name] = [None] * length
    for name, column in annotations.items():
        column.extend(more[name] if name in more else [None] * added)

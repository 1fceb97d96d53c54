"""Reads a source to its end, for comparison with what a test wrote."""

from dataclasses import dataclass

import numpy as np

from pgomics.readers.options import ReadOptions
from pgomics.readers.stream import open_source

NAN = float("nan")


@dataclass
class Loaded:
    genes: list[str]
    samples: list[str]
    values: np.ndarray
    gene_annotations: dict
    sample_annotations: dict
    notes: str

    def assert_equals(self, genes, samples, values):
        assert (self.genes, self.samples) == (list(genes), list(samples))
        np.testing.assert_array_equal(self.values, np.asarray(values, dtype=float))


def read(source, sample_sheet=None, symbols=None, **options):
    with open_source(source, ReadOptions(**options), sample_sheet, symbols) as matrix:
        values = np.concatenate([block for _, block in matrix.blocks()])
    return Loaded(
        matrix.genes,
        matrix.samples,
        values,
        matrix.gene_annotations,
        matrix.sample_annotations,
        "\n".join(matrix.notes),
    )


def tabs(text):
    """Text with "|" standing for a tab, so that tests can show their columns."""
    return text.replace("|", "\t")

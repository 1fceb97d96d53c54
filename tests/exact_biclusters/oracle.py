"""Biclusters by their definitions, with no thought for speed."""

from collections import defaultdict
from fractions import Fraction
from itertools import combinations

import numpy as np

from pgomics.kernels import residue
from pgomics.kernels.arrays import Block
from pgomics.kernels.quantization import cells
from pgomics.kernels.quantization.fitting import Values, fit_grid
from pgomics.kernels.rows import Rows
from pgomics.kernels.sheets import Storage
from pgomics.kernels.workers import Workers

PATTERNS = ["constant", "constant_rows", "constant_columns", "additive", "multiplicative"]


def profile(pattern, row):
    """What the genes of a bicluster have in common, or None if this gene can be in none."""
    if np.isnan(row).any():
        return None
    row = [int(value) for value in row]
    if pattern in ("constant", "constant_rows") and len(set(row)) > 1:
        return None
    if pattern in ("constant", "constant_columns"):
        return tuple(row)
    if pattern == "multiplicative":
        return None if 0 in row else tuple(Fraction(value, row[0]) for value in row)
    return tuple(value - row[0] for value in row)


def maximal_biclusters(values, pattern, min_genes=1, min_samples=1):
    """Try every set of samples, or of genes if those are fewer. Values are whole numbers."""
    if values.shape[1] > values.shape[0]:
        swap = {"constant_rows": "constant_columns", "constant_columns": "constant_rows"}
        found = maximal_biclusters(values.T, swap.get(pattern, pattern), min_samples, min_genes)
        return {(genes, samples) for samples, genes in found}
    widest = defaultdict(list)
    for size in range(values.shape[1], min_samples - 1, -1):
        for samples in combinations(range(values.shape[1]), size):
            groups = defaultdict(list)
            for gene, row in enumerate(values[:, samples]):
                groups[profile(pattern, row)].append(gene)
            groups.pop(None, None)
            for genes in map(tuple, groups.values()):
                if not any(set(samples) < set(wider) for wider in widest[genes]):
                    widest[genes].append(samples)
    return {(g, s) for g, found in widest.items() for s in found if len(g) >= min_genes}


def random_matrix(seed, n_genes, n_samples, values=(0, 1, 2)):
    """A few levels of unequal frequency, with missing cells and a repeated gene."""
    rng = np.random.default_rng(seed)
    matrix = rng.choice(values, (n_genes, n_samples), p=rng.dirichlet([2] * len(values)))
    matrix = matrix.astype(float)
    matrix[rng.random(matrix.shape) < rng.choice([0, 0.1])] = np.nan
    matrix[-1] = matrix[0]
    return matrix


def principal_biclusters(values, pattern):
    """Algorithms 2, 3 and 4 as the paper prints them."""
    if pattern == "constant_columns":
        return {(g, s) for s, g in principal_biclusters(values.T, "constant_rows")}
    matrices = [values == level for level in np.unique(values[~np.isnan(values)])]
    found = set()
    for together in [[m] for m in matrices] if pattern == "constant" else [matrices]:
        for row in {tuple(np.flatnonzero(row)) for m in together for row in m} - {()}:
            holds = np.any([m[:, row].all(axis=1) for m in together], axis=0)
            found.add((tuple(np.flatnonzero(holds)), row))
    return found


def as_positions(rows):
    """The rows of a search on a dataset of the `store` fixture."""
    return [
        (tuple(int(name[1:]) for name in genes), tuple(int(name[1:]) for name in samples))
        for genes, samples in zip(rows["genes"], rows["samples"], strict=True)
    ]


def at_least(biclusters, min_genes, min_samples):
    return sorted((g, s) for g, s in biclusters if len(g) >= min_genes and len(s) >= min_samples)


def quantize(values, rule, storage=None):
    """The kernel on an array, in several blocks."""
    blocks = [Block(start, values[start : start + 40]) for start in range(0, len(values), 40)]
    extremes = np.unique(values[~np.isnan(values)])
    rows = Rows(values.shape, lambda: blocks, Workers(2))
    given = Values(rows, np.append(extremes[:1], extremes[-1:]), lambda n: values[::n], 10**6)
    return cells.quantize(given, fit_grid(given, rule), storage or Storage())


def mean_squared_residue(values):
    """The kernel on an array, in two blocks."""
    return residue.mean_squared_residue(lambda: np.array_split(values, 2))

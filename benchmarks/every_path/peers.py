"""The fastest ways we know to each answer, from data in memory. Parameters come from `Study`.

They may assume what pgomics may not, such as that no cell is missing, and they store nothing.
"""

import fim
import numpy as np
import pandas as pd
from scipy import linalg, special, stats

from benchmarks.correlation import nearest_neighbours
from benchmarks.exact_biclusters import Case

N_LEVELS, LEAST_BICLUSTER = 300, (6, 5)
N_PERMUTATIONS = 20
N_FEW, N_MANY = 30, 400


def pivot(cells):
    (rows, genes), (columns, samples) = pd.factorize(cells.gene), pd.factorize(cells["sample"])
    values = np.full((len(genes), len(samples)), np.nan)
    values[rows, columns] = cells.value.to_numpy()
    return values


def quantile_zscore(values):
    columns = np.ascontiguousarray(values.T)
    order = np.argsort(columns)
    np.put_along_axis(columns, order, np.take_along_axis(columns, order, 1).mean(axis=0), 1)
    columns -= columns.mean(axis=0)
    return columns / columns.std(axis=0, ddof=1)


def append(values, more):
    return np.hstack([values, more])


def join(gene_sheet, genes):
    return gene_sheet.set_index("gene").reindex(genes)


def _p_of_r(r, n):
    with np.errstate(divide="ignore"):
        return 2 * special.stdtr(n - 2, -np.abs(r) * np.sqrt((n - 2) / (1 - r * r)))


def _with_each_gene(values, profile):
    """Sums of squares without centring first are faster, though less accurate."""
    n, centered = len(profile), profile - profile.mean()
    products, sums = (values @ np.column_stack([centered, np.ones(n)])).T
    squares = np.einsum("ij,ij->i", values, values) - sums**2 / n
    return np.clip(products / np.sqrt(squares * (centered @ centered)), -1, 1)


def top_partners(values):
    return nearest_neighbours(values, 5)


def sample_spearman(values):
    r = np.corrcoef(stats.rankdata(np.ascontiguousarray(values.T), axis=1))
    return _p_of_r(r[np.triu_indices_from(r, 1)], len(values))


def neighbors(values):
    r = _with_each_gene(values, values[7])
    return _p_of_r(r[np.argpartition(-np.abs(r), 11)[:11]], values.shape[1])


def trait(values, group):
    p = _p_of_r(_with_each_gene(values, group), len(group))
    return np.argsort(p), stats.false_discovery_control(p)


def differential(values, group):
    some = values[:N_MANY]
    pairs = np.triu_indices(len(some), 1)
    first, second = (np.arctanh(np.corrcoef(some[:, group == g])[pairs]) for g in (0, 1))
    z = (second - first) / np.sqrt((1 / (np.bincount(group) - 3)).sum())
    return 2 * special.ndtr(-np.abs(z))


def nlq(values):
    return np.ones(len(values)) @ values, values.T @ values


def _centered(values):
    return values - values.mean(axis=1, keepdims=True)


def gram(values):
    centered = _centered(values)
    return centered.T @ centered


def svd(values):
    """By way of the Gram matrix, which is faster than any solver of scikit-learn."""
    centered = _centered(values)
    squares, right = np.linalg.eigh(centered.T @ centered)
    return centered @ (right[:, -10:] / np.sqrt(squares[-10:]))


def parallel_analysis(values):
    centered, rng = _centered(values), np.random.default_rng(0)
    spectra = [np.linalg.eigvalsh(centered.T @ centered)]
    for _ in range(N_PERMUTATIONS):
        rng.permuted(centered, axis=1, out=centered)
        spectra.append(np.linalg.eigvalsh(centered.T @ centered))
    return spectra


def top_genes(model):
    return np.argpartition(-np.abs(model.components_), 10)[:, :10]


def outliers(scores):
    """Hotelling's test alone."""
    n, k = scores.shape
    t2 = (scores**2 / scores.var(axis=0, ddof=1)).sum(axis=1)
    return special.betainc((n - k - 1) / 2, k / 2, 1 - t2 * n / (n - 1) ** 2)


def associations(scores, group):
    return stats.f_oneway(scores[group == 0], scores[group == 1])


def project(model, values):
    return model.transform(values.T)


def reconstruct(model, scores):
    return scores[:, :2] @ model.components_[:2] + model.mean_


def transpose(square):
    return square.T.copy()


def multiply(square):
    return square @ square


def tridiagonalize(square):
    return linalg.hessenberg(square, calc_q=True)


def qr_step(square):
    q, r = np.linalg.qr(np.triu(np.tril(square, 1), -1))
    return r @ q


def eigen(square):
    return np.linalg.eigh(square)


def _levels(values, among):
    low, high = among.min(), among.max()
    return np.minimum(((values - low) * (N_LEVELS / (high - low))).astype(np.int32), N_LEVELS - 1)


def quantize(values):
    """The counts of the levels, without bitmaps."""
    return np.bincount(_levels(values, values).ravel())


def elementary_matrix(values):
    return np.nonzero(_levels(values, values) == N_LEVELS // 2)


def shared_levels(values):
    return np.flatnonzero(np.equal(*_levels(values[:2], values)))


def closed_sets(values):
    """Item sets only, without their genes."""
    return [
        fim.fpgrowth(lists, target="c", supp=-LEAST_BICLUSTER[0], zmin=LEAST_BICLUSTER[1])
        for lists in Case("", values, N_LEVELS, LEAST_BICLUSTER).transactions("constant")
    ]


def residue(values):
    block = _centered(values[:N_FEW, :9])
    return ((block - block.mean(axis=0)) ** 2).mean()


def group_members(members):
    return members.groupby("gene_set").gene.agg(list)


def parse_gmt(gmt):
    return {name: set(genes) for name, _, *genes in (line.split("\t") for line in gmt.split("\n"))}


def _enrichment(chosen, sets, n_genes):
    overlaps = np.array([len(chosen & members) for members in sets.values()])
    p = stats.hypergeom.sf(overlaps - 1, n_genes, list(map(len, sets.values())), len(chosen))
    return stats.false_discovery_control(p)


def enrich(sets, genes):
    return _enrichment(set(genes[:N_FEW]), sets, len(genes))


def enrich_biclusters(sets, genes, found):
    return [_enrichment(set(chosen), sets, len(genes)) for chosen in found]


def bicluster_functions(sets, found):
    return [any(chosen <= members for members in sets.values()) for chosen in map(set, found)]

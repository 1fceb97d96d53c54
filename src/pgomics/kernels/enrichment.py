"""Over-representation of gene sets in a list of genes."""

from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Integers


def hypergeometric_tail(overlap: Integers, size: Integers, drawn: int, population: int) -> Floats:
    """P(X ≥ overlap), where X counts the members of a set of `size` among those `drawn`."""
    p = np.ones(len(overlap))
    possible = overlap > np.maximum(size + drawn - population, 0)
    # The sum runs away from the mean, so that its terms shrink.
    upper = possible & (overlap * population > size * drawn)
    lower = possible & ~upper
    p[upper] = _upper_tail(overlap[upper], size[upper], drawn, population)
    p[lower] -= _upper_tail(drawn - overlap[lower] + 1, population - size[lower], drawn, population)
    return np.minimum(p, 1)


def _upper_tail(overlap: Integers, size: Integers, drawn: int, population: int) -> Floats:
    k, members = overlap.astype(np.float64), size.astype(np.float64)
    others = population - members
    first = (
        _log_choose(members, k) + _log_choose(others, drawn - k) - _log_choose(population, drawn)
    )
    term, total = np.ones(len(k)), np.ones(len(k))
    while (term > 1e-17).any():
        term *= (members - k) * (drawn - k) / ((k + 1) * (others - drawn + k + 1))
        total += term
        k += 1
    return np.exp(first + np.log(total))


def _log_choose(n: Floats | int, k: Floats | int) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


class Membership(NamedTuple):
    """The sets of gene g are `sets[starts[g]:starts[g + 1]]`; `sizes` has a count for each set."""

    starts: Integers
    sets: Integers
    sizes: Integers

    def pairs(self, genes: Integers) -> tuple[Integers, Integers]:
        """A gene and a set for each membership of these genes."""
        counts = self.starts[genes + 1] - self.starts[genes]
        shifts = self.starts[genes] - (np.cumsum(counts) - counts)
        return np.repeat(genes, counts), self.sets[
            np.repeat(shifts, counts) + np.arange(counts.sum())
        ]

    def n_classified(self, genes: Integers) -> int:
        """How many of these genes are in some set."""
        return int(np.count_nonzero(self.starts[genes + 1] > self.starts[genes]))


def index_by_gene(genes: Integers, sets: Integers, n_genes: int, n_sets: int) -> Membership:
    """From distinct pairs of a gene and a set."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(genes, minlength=n_genes))])
    return Membership(starts, sets[np.argsort(genes)], np.bincount(sets, minlength=n_sets))

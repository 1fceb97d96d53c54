"""What it costs, in nats, to enlarge a bicluster. These guide the search."""

from math import lgamma, log

from pgomics.kernels.jit import kernel

# A gene or a sample with more of its cells missing than this leaves is not taken in.
LEAST_PRESENT = 0.6

_HIGHEST_WIDTH_TOLL = 0.6


@kernel("f8(i8, i8)")
def entry_cost(n_all: int, n_members: int) -> float:
    """Of naming one more member: the log odds against belonging."""
    return max(log(max(n_all - n_members, 1) / n_members), 0.5)


@kernel("f8(i8, i8)")
def width_toll(n_samples: int, n_members: int) -> float:
    """What each cell of one more sample gains merely by not being among the members' values.

    Without it, genes that are high in a few samples would take in all the rest, for being low.
    """
    return min(log(n_samples / max(n_samples - n_members, 1)), _HIGHEST_WIDTH_TOLL)


@kernel("f8(i8, i8)")
def log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


@kernel("f8(i8, i8, i8, i8)")
def bicluster_cost(n_genes: int, n_samples: int, height: int, width: int) -> float:
    """Of naming its genes and samples, with the width tolls of all its cells."""
    cost = log_choose(n_genes, height) + log_choose(n_samples, width)
    for members in range(width):
        cost += height * width_toll(n_samples, members)
    return cost

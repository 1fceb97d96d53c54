"""Chooses biclusters one at a time, each for the evidence that it adds to those before it.

A gene's evidence is spread evenly over its cells, and a shared cell repeats the lesser of its two
amounts. So a variant or a part of a strong bicluster does not outrank a weaker one elsewhere,
while a tight core within a loose bicluster still counts. Scores are only ever lowered from the
bound of `significance`, so exp(−score) remains a valid p-value.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Mask
from pgomics.kernels.ranked_biclusters.pool import Pool
from pgomics.kernels.ranked_biclusters.strictness import Strictness

# A part has fewer cells than the whole by this factor. It counts in full if this share lies within.
_WITHIN = 0.7
# Parts are apart if they share less than this of the smaller one.
_APART = 0.4
# The score of p = 1e-6.
_BEYOND_DOUBT = 13.8


class Ranked(NamedTuple):
    """A place in a pool. `score` is −log p in nats, before p is capped at 1."""

    place: int
    score: float


def rank_by_new_evidence(
    pool: Pool,
    sd: Floats,
    strictness: Strictness,
    *,
    top: int,
    max_overlap: float,
    most_repeated: float | None,
    check: Callable[[], None],
) -> list[Ranked]:
    """Leaves out a bicluster that repeats more than the share `most_repeated` of its evidence, or
    that is worth less than its parts. With None, only `max_overlap` leaves any out.
    """
    if not pool:
        return []
    cells = pool.candidates.footprints.cells
    positive = np.maximum(pool.weighted(np.ones(len(sd))), 1e-9)
    gene_weights, uses = strictness.gene_weights(sd), np.zeros(len(sd))
    scores, costs = np.array(pool.scores), np.array(pool.costs)
    by_one, by_all = np.zeros(len(pool)), np.zeros(len(pool))
    eligible = np.ones(len(pool), np.bool_)
    ranking: list[Ranked] = []
    while len(ranking) < top:
        check()
        # Where all genes are correlated, any bicluster is covered by bits of many unrelated ones.
        repeated = np.minimum(by_all + strictness.degree * (by_one - by_all), positive)
        if most_repeated is not None:
            eligible &= repeated <= most_repeated * positive
        if not eligible.any():
            break
        weights = pool.weighted(gene_weights / (1 + strictness.fatigue * uses)) / positive
        new = _priority(scores - repeated, costs, weights)
        best = int(np.argmax(np.where(eligible, new, -np.inf)))
        eligible[best] = False
        shared_cells, shared_evidence = pool.shared_with(best)
        parts = eligible & (shared_cells > (1 - _WITHIN) * cells) & (new > 0)
        parts &= cells < _WITHIN * cells[best]
        inside = np.where(shared_cells > _WITHIN * cells, 1, shared_evidence / positive)
        if most_repeated is not None and _joint_score(pool, parts, new * inside) > new[best] > 0:
            continue
        ranking.append(Ranked(best, float(new[best])))
        uses[pool.candidates.footprints.genes[best]] += 1
        jaccard = shared_cells / (cells + cells[best] - shared_cells)
        eligible &= jaccard <= max_overlap
        by_one, by_all = np.maximum(by_one, shared_evidence), by_all + shared_evidence
    return ranking


def _priority(scores: Floats, costs: Floats, weights: Floats) -> Floats:
    """Weights lower a score only where p is beyond doubt.

    Where p is 1, the score is the log of the share of its cost that a bicluster earns. By the
    difference, the smallest and emptiest would come first.
    """
    discounted = scores - (1 - weights) * np.maximum(scores - _BEYOND_DOUBT, 0)
    return np.where(scores > 0, discounted, np.log(np.maximum(1 + scores / costs, 1e-9)))


def _joint_score(pool: Pool, parts: Mask, scores: Floats) -> float:
    """What some nearly disjoint `parts` of a bicluster score together.

    Two blocks of raised cells also make one bicluster, whose genes rise and fall in opposition. It
    has more evidence than either, but less than both.
    """
    total, cells = 0.0, pool.candidates.footprints.cells
    while parts.any():
        part = int(np.argmax(np.where(parts, scores, -np.inf)))
        total += scores[part]
        shared_cells, shared_evidence = pool.shared_with(part)
        parts &= shared_cells < _APART * np.minimum(cells, cells[part])
        scores = scores - shared_evidence
        parts &= scores > 0
    return total

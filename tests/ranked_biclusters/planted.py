"""Matrices with known biclusters, and the score of a result against them."""

from collections import Counter
from itertools import product

import numpy as np
from scipy.optimize import linear_sum_assignment

PATTERNS = (
    "constant",
    "constant_rows",
    "constant_columns",
    "additive",
    "multiplicative",
    "shift_scale",
    "order_preserving",
)


def pattern_block(pattern, height, width, random, anticorrelated=True):
    level, slope = random.normal(size=(2, height, 1))
    template = random.normal(size=width)
    signs = np.sign(slope) if anticorrelated else np.ones_like(slope)
    slope = signs * (0.3 + np.abs(slope))
    if pattern == "order_preserving":
        ascending = np.sort(random.normal(size=(height, width)), axis=1)
        return signs * ascending[:, random.permutation(width)]
    block = {
        "constant": level[0],
        "constant_rows": level,
        "constant_columns": template,
        "additive": level + template,
        "multiplicative": slope * template,
        "shift_scale": level + slope * template,
    }[pattern]
    return np.broadcast_to(block, (height, width))


def plant(pattern, shape, size, count=3, *, noise=0.0, overlap=0, seed=0, anticorrelated=True):
    """Standard normal values with `count` biclusters of `size`; returns them too.

    Each shares `overlap` genes and samples with the one before, and both keep their pattern: they
    are windows on the diagonal of one larger block.
    """
    random = np.random.default_rng(seed)
    values = random.normal(size=shape)
    genes, samples = random.permutation(shape[0]), random.permutation(shape[1])
    whole = pattern_block(pattern, count * size[0], count * size[1], random, anticorrelated)
    truth = []
    for index in range(count):
        rows, columns = (index * (length - overlap) + np.arange(length) for length in size)
        if overlap:
            block = whole[np.ix_(rows, columns)]
        else:
            block = pattern_block(pattern, *size, random, anticorrelated)
        truth.append((np.sort(genes[rows]), np.sort(samples[columns])))
        values[np.ix_(genes[rows], samples[columns])] = block + noise * random.normal(size=size)
    return values, truth


def match_score(found, truth):
    """Cells shared by the best one-to-one pairing with the top of `found`, over the union."""
    sides = [[(set(g), set(s)) for g, s in side] for side in (found[: len(truth)], truth)]
    if not sides[0]:
        return 0.0
    shared = np.array([[len(g & h) * len(s & t) for h, t in sides[1]] for g, s in sides[0]])
    covers = [Counter(cell for g, s in side for cell in product(g, s)) for side in sides]
    union = (covers[0] | covers[1]).total()
    return shared[linear_sum_assignment(shared, maximize=True)].sum() / union

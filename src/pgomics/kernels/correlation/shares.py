"""Deals the pairs of a correlation out to shards, so that each pair is computed once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Integers


class Share(NamedTuple):
    """Genes that a shard holds, `left`, each with each of `right`; without any, with one another.

    If `sent`, the shard has to be sent the genes on the right. If not, they come after the left.
    """

    left: Integers
    right: Integers
    sent: bool

    @property
    def n_pairs(self) -> int:
        size = len(self.left)
        return size * len(self.right) or size * (size - 1) // 2

    def halves(self) -> list["Share"]:
        """The same pairs, in smaller shares."""
        if len(self.right) >= len(self.left):
            return [self._replace(right=half) for half in np.array_split(self.right, 2)]
        first, second = np.array_split(self.left, 2)
        between = [] if len(self.right) else [Share(first, second, False)]
        return [self._replace(left=first), self._replace(left=second), *between]


def deal_pairs(parts: list[Integers], most_held: int, most_sent: int) -> list[list[Share]]:
    """For each shard, its shares of all pairs of genes. `parts` has the genes that each holds.

    A shard takes its own genes with one another, and with those of the next half of the shards.
    """
    dealt = []
    for shard, own in enumerate(parts):
        blocks = _cut(own, max(1, most_held // 2)) if len(own) > most_held else [own]
        shares = [Share(block, own[:0], False) for block in blocks if len(block) > 1]
        shares += [Share(a, b, False) for i, a in enumerate(blocks) for b in blocks[i + 1 :]]
        for distance in range(1, len(parts) // 2 + 1):
            other = parts[(shard + distance) % len(parts)]
            if 2 * distance < len(parts):
                shares += _between(own, other, most_held, most_sent)
                continue
            # Two opposite shards take the black and the white squares of a board of four.
            theirs = np.array_split(other, 2)[:: 1 if shard < distance else -1]
            for left, right in zip(np.array_split(own, 2), theirs, strict=True):
                shares += _between(left, right, most_held, most_sent)
        dealt.append(shares)
    return dealt


def deal_partners(
    parts: list[Integers], n_partners: int, most_held: int, most_sent: int
) -> list[list[Share]]:
    """For each shard, its own genes with all partners, which are of another list."""
    return [list(_between(own, np.arange(n_partners), most_held, most_sent)) for own in parts]


def _between(own: Integers, others: Integers, most_held: int, most_sent: int) -> Iterator[Share]:
    for right in _cut(others, most_sent):
        for left in _cut(own, max(1, most_held - most_sent)):
            yield Share(left, right, True)


def _cut(genes: Integers, most: int) -> list[Integers]:
    return np.array_split(genes, -(-len(genes) // most)) if len(genes) else []

"""What the search holds beside its sheets, which go to scratch files when memory runs short."""

from typing import NamedTuple

from pgomics.kernels.ranked_biclusters.candidates import LONGEST_ORDER, Limits

# The cells that a beam of `chains` may visit at each length: for each cell of the matrix, at most.
_BEAM_PER_CELL, _WIDEST_BEAM = 1500, 100_000_000


class Memory(NamedTuple):
    """In bytes, at the search's peak."""

    shared: int
    per_thread: int


def beam_cells(n_genes: int, n_samples: int) -> int:
    return min(_BEAM_PER_CELL * n_genes * n_samples, _WIDEST_BEAM)


def bytes_for_beam(n_genes: int, n_samples: int) -> int:
    """To hold the values that a beam visits, if few or narrow: a file would take many reads."""
    n_bytes = 4 * n_genes * n_samples
    return n_bytes if n_bytes <= 256 * n_genes + 2**23 else 0


def memory_needed(n_genes: int, n_samples: int, top: int, limits: Limits) -> Memory:
    names, statistics = 80 * (n_genes + n_samples), 72 * n_genes
    # These stages come one after another.
    sampled_genes = 6400 * n_samples
    signatures = 6000 * limits.min_genes + 2400 * max(n_samples, 4 * limits.min_samples)
    chains = 8 * beam_cells(n_genes, n_samples) // n_samples + bytes_for_beam(n_genes, n_samples)
    largest = 0 if limits.max_residue is None else (200 + top) * n_genes + 40 * top * n_samples
    stages = max(sampled_genes, signatures, chains, largest) + 12 * 2**20
    orders = 20 * n_samples * min(n_samples, LONGEST_ORDER)
    return Memory(names + statistics + stages, 120 * n_genes + orders + 6 * 2**20)

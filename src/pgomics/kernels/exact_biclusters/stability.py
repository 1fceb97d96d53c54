"""The sensitivity analysis of section 3.1: which genes of a bicluster stay when e changes.

Over a bicluster's samples, a search at another width splits its genes into groups, each the part
that lies in one of the biclusters found there. So the groups can be had without that search.
"""

import numpy as np

from pgomics.kernels.arrays import Integers, Integers32
from pgomics.kernels.exact_biclusters.biclusters import Biclusters, Lists, scramble
from pgomics.kernels.exact_biclusters.patterns import Shape
from pgomics.kernels.jit import kernel, line, lines_of, subroutine
from pgomics.kernels.quantization.cells import Quantized
from pgomics.kernels.quantization.rules import CODE_MASK
from pgomics.kernels.sheets import Lines


def staying_genes(found: Biclusters, shape: Shape, matrices: list[Quantized]) -> Lists:
    """The most genes of each bicluster that fit the shape in every matrix; possibly none.

    Of equally large groups, it is the one with the first gene.
    """
    # A gene's group is named by the place in `found.genes` of the group's first gene.
    groups = np.repeat(found.genes.offsets[:-1], found.genes.sizes)
    table = np.empty(4 * int(found.genes.sizes.max(initial=0)), np.int64)
    for levels, cells in matrices:
        before, groups = groups, np.empty_like(groups)
        matrix = cells.lines(), cells.lines(), levels.codes
        _split_groups(*matrix, *shape, *found.genes, *found.samples, table, before, groups)
    n_places = len(groups)
    members = np.bincount(groups + 1, minlength=n_places + 1)[1:]
    merit = np.maximum.reduceat(members * n_places - np.arange(n_places), found.genes.offsets[:-1])
    sizes = -(-merit // n_places)
    stays = groups == np.repeat(sizes * n_places - merit, found.genes.sizes)
    return Lists.of_sizes(sizes, found.genes.positions[stays])


@subroutine()
def _offset(row: Integers32, codes: Integers, sample: int, first_sample: int) -> int:
    offset: int = (codes[row[sample]] - codes[row[first_sample]]) & CODE_MASK
    return offset


@kernel(
    f"void({lines_of('i4')}, {lines_of('i4')}, i8[::1], b1, b1, i8[::1], i4[::1], i8[::1], "
    "i4[::1], i8[::1], i8[::1], i8[::1])"
)
def _split_groups(
    cells: Lines,
    leaders_cells: Lines,
    codes: Integers,
    flat_genes: bool,
    flat_samples: bool,
    gene_offsets: Integers,
    genes: Integers32,
    sample_offsets: Integers,
    samples: Integers32,
    table: Integers,
    before: Integers,
    groups: Integers,
) -> None:
    for i in range(len(gene_offsets) - 1):
        first = samples[sample_offsets[i]]
        others = range(sample_offsets[i] + 1, sample_offsets[i + 1])
        n_slots = 4 * (gene_offsets[i + 1] - gene_offsets[i])
        for slot in range(n_slots):
            table[slot] = -1
        for place in range(gene_offsets[i], gene_offsets[i + 1]):
            row, fits = line(cells, genes[place]), before[place] >= 0
            level = row[first] * np.int64(flat_samples)
            digest = scramble(scramble(1, before[place]), level)
            for k in others:
                offset = _offset(row, codes, samples[k], first)
                fits &= offset == 0 or not flat_genes
                digest = scramble(digest, offset)
            slot, groups[place] = (digest >> 32) % n_slots, -1
            while fits and groups[place] < 0:
                if table[slot] < 0:
                    table[slot] = place
                leader = line(leaders_cells, genes[table[slot]])
                same = before[table[slot]] == before[place]
                same &= leader[first] * np.int64(flat_samples) == level
                for k in others:
                    theirs = _offset(leader, codes, samples[k], first)
                    same &= theirs == _offset(row, codes, samples[k], first)
                groups[place] = table[slot] if same else -1
                slot = (slot + 1) % n_slots

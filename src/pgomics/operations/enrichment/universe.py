"""The genes that could have been chosen, matched to the gene sets of a collection."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Literal

import numpy as np

from pgomics.errors import InvalidArgument, NotFound, quoted_list
from pgomics.kernels.arrays import Integers
from pgomics.kernels.enrichment import index_by_gene
from pgomics.operations.enrichment.collections import GeneSet
from pgomics.operations.matrix import SYMBOL, Matrix

Match = Literal["auto", "name", "symbol"]


class Universe:
    """The background, as distinct names of the kind that the collection uses.

    Matched by symbol, all probes of a gene are one gene, and a probe without a symbol is none.
    Only the `sets` with `min_size` to `max_size` genes in the background take part.
    """

    def __init__(
        self,
        sets: Sequence[GeneSet],
        background: Sequence[str] | None,
        matrix: Matrix | None,
        match: Match,
        min_size: int,
        max_size: int | None,
    ) -> None:
        if max_size is not None and max_size < min_size:
            raise InvalidArgument(f"max_size is {max_size:,}, below min_size of {min_size:,}")
        self.by_symbol = _matches_by_symbol(matrix, match, sets)
        self._translations = _translations(matrix, self.by_symbol) if matrix else {}
        if background is None:
            background = matrix.genes if matrix else list(_genes_of(sets))
        self.names = list(dict.fromkeys(self._translated(background)))
        self._places = dict(zip(self.names, range(len(self.names)), strict=True))
        members = [self._places_of(gene_set.genes) for gene_set in sets]
        if not any(map(len, members)):
            raise NotFound(
                f"none of the {len(background):,} genes of the background is in the collection",
                detail=f"The background has {quoted_list(background, 3) or 'none'};"
                f" the collection has {quoted_list(_genes_of(sets), 3)}.",
                hint=f'If the collection uses symbols, give the dataset the annotation "{SYMBOL}"'
                " with omics.annotate_genes, and name the dataset.",
            )
        kept = [i for i, m in enumerate(members) if min_size <= len(m) <= (max_size or len(m))]
        if not kept:
            sizes = list(map(len, members))
            raise InvalidArgument(
                "no gene set is between min_size and max_size",
                detail=f"The sets have {min(sizes):,} to {max(sizes):,} genes in the background.",
            )
        self.sets = [sets[index] for index in kept]
        self.membership = index_by_gene(
            np.concatenate([members[index] for index in kept]),
            np.repeat(np.arange(len(kept)), [len(members[index]) for index in kept]),
            len(self.names),
            len(kept),
        )

    def locate(self, genes: Iterable[str]) -> Integers:
        """The distinct places in `names` of those genes that are in the background."""
        return self._places_of(self._translated(genes))

    def __contains__(self, gene: str) -> bool:
        return any(map(self._places.__contains__, self._translated([gene])))

    def _translated(self, genes: Iterable[str]) -> Iterable[str]:
        if not self._translations:
            return genes
        return (name for gene in genes for name in self._translations.get(gene, (gene,)))

    def _places_of(self, names: Iterable[str]) -> Integers:
        places = dict.fromkeys(map(self._places.get, names))
        places.pop(None, None)
        return np.array(list(places), np.int64)


def _genes_of(sets: Sequence[GeneSet]) -> dict[str, None]:
    return dict.fromkeys(chain.from_iterable(gene_set.genes for gene_set in sets))


def _matches_by_symbol(matrix: Matrix | None, match: Match, sets: Sequence[GeneSet]) -> bool:
    if match == "symbol" and not (matrix and matrix.genes_by_symbol):
        raise InvalidArgument(
            f"match => 'symbol' needs a dataset with the gene annotation \"{SYMBOL}\"",
            hint="omics.annotate_genes adds it.",
        )
    if match == "auto" and matrix and matrix.genes_by_symbol:
        known = _genes_of(sets).keys()
        return len(known & matrix.genes_by_symbol) > len(known & matrix.genes)
    return match == "symbol"


def _translations(matrix: Matrix, by_symbol: bool) -> dict[str, Sequence[str]]:
    """What the dataset's names and symbols stand for, if not for themselves."""
    symbols, genes = matrix.genes_by_symbol, matrix.genes
    if not symbols:
        return {}
    if by_symbol:
        unnamed: dict[str, Sequence[str]] = {gene: () for gene in genes if gene not in symbols}
        return unnamed | {genes[p]: (symbol,) for symbol, group in symbols.items() for p in group}
    return {symbol: [genes[p] for p in symbols[symbol]] for symbol in symbols.keys() - genes}

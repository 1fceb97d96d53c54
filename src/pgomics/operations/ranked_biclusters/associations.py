"""Tests the biclusters of a stored result against the sample annotations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgomics.errors import NotFound
from pgomics.kernels.arrays import Floats, Mask
from pgomics.kernels.association import associate
from pgomics.kernels.enrichment import hypergeometric_tail
from pgomics.kernels.ranked_biclusters.profiles import shared_profile
from pgomics.kernels.statistics import benjamini_hochberg
from pgomics.operations.annotations import Annotation, sample_annotations
from pgomics.operations.arguments import operation
from pgomics.operations.batches import Batches
from pgomics.operations.database import Database
from pgomics.operations.ranked_biclusters.results import open_result

_BYTES_PER_TEST, _BYTES_PER_CELL = 400, 32


class _Test(NamedTuple):
    annotation: str
    test: str
    level: str | None
    n: int
    overlap: int | None
    n_level: int | None
    effect: float
    p: float


@operation
def bicluster_associations(db: Database, *, result: str, owner: str | None) -> Batches:
    stored = open_result(db, result, owner)
    matrix = stored.matrix
    annotations = sample_annotations(matrix)
    if not annotations:
        raise NotFound(
            f'dataset "{matrix.name}" has no sample annotations',
            hint="omics.annotate_samples adds them.",
        )
    rows: list[tuple[object, ...]] = []
    for rank, genes, samples in stored:
        n_bytes = _BYTES_PER_TEST * len(rows) + _BYTES_PER_CELL * len(genes) * len(samples)
        db.require_memory(n_bytes, f'testing bicluster result "{result}"')
        inside = np.isin(np.arange(matrix.n_samples), samples)
        profile = np.full(matrix.n_samples, np.nan)
        cells = np.empty((len(genes), len(samples)))
        for block in matrix.blocks(genes):
            cells[block.rows] = block.values[:, samples]
        profile[samples] = shared_profile(cells)
        for annotation in annotations:
            tests = [*_membership(inside, annotation), *_profile(profile, annotation)]
            rows += [(rank, *test) for test in sorted(tests, key=lambda test: test.p)]
    if rows:
        columns = dict(zip(("rank", *_Test._fields), zip(*rows, strict=True), strict=True))
        yield {**columns, "fdr": benjamini_hochberg(np.array(columns["p"]))}


def _membership(inside: Mask, annotation: Annotation) -> Iterator[_Test]:
    """For each level: does the bicluster have more of it than chance? Else: higher or lower?"""
    known = ~np.isnan(annotation.values)
    n = int(np.count_nonzero(inside & known))
    if not 0 < n < known.sum():
        return
    if annotation.type == "numeric":
        found = associate(inside[None].astype(float), annotation.values, categorical=False)
        if not np.isnan(found.p[0]):
            yield _Test(
                annotation.name, "membership", None, n, None, None, found.statistic[0], found.p[0]
            )
        return
    codes = annotation.values[known].astype(np.int64)
    sizes = np.bincount(codes)
    overlaps = np.bincount(codes[inside[known]], minlength=len(sizes))
    p = hypergeometric_tail(overlaps, sizes, n, len(codes))
    # A level of one sample is an identifier, and one of all samples tells none apart.
    for code in np.flatnonzero((sizes > 1) & (sizes < len(codes))):
        fold = overlaps[code] / n * len(codes) / sizes[code]
        level = annotation.levels[code]
        yield _Test(
            annotation.name, "membership", level, n, overlaps[code], sizes[code], fold, p[code]
        )


def _profile(profile: Floats, annotation: Annotation) -> Iterator[_Test]:
    """A bicluster may span two batches, and differ between them."""
    found = associate(profile[None], annotation.values, categorical=annotation.type != "numeric")
    if not np.isnan(found.p[0]):
        yield _Test(
            annotation.name, "profile", None, found.n, None, None, found.r_squared[0], found.p[0]
        )

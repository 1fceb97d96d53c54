"""Operations that set genes against what is known of the samples."""

from typing import Literal, NamedTuple

import numpy as np

from pgomics.errors import InvalidArgument, InvalidData, NotFound, nearest_hint, quoted_list
from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.correlation import measures
from pgomics.kernels.correlation.coefficients import N, R, p_values
from pgomics.kernels.correlation.measures import FEWEST_GROUP_SAMPLES, Difference
from pgomics.kernels.correlation.methods import MethodName
from pgomics.kernels.correlation.single import correlate_with
from pgomics.kernels.correlation.sweep import Criteria, Sign
from pgomics.kernels.statistics import benjamini_hochberg
from pgomics.operations.annotations import Annotation, sample_annotation
from pgomics.operations.arguments import Count, operation
from pgomics.operations.batches import Batches, Column, Names
from pgomics.operations.correlation.blas_engine import BlasEngine, plan_sweep
from pgomics.operations.correlation.comparison import Comparison, select
from pgomics.operations.correlation.filters import (
    AtLeastZero,
    Filters,
    Share,
    Threshold,
    wanted_pairs,
)
from pgomics.operations.correlation.pairs import choose_method
from pgomics.operations.database import Database
from pgomics.operations.matrix import Matrix, open_matrix

CorrelationName = Literal["pearson", "spearman", "bicor"]

_ALL_OTHERS = "all others"


class Contrast(NamedTuple):
    """Two groups of samples. `indicator` is 0 in the reference, 1 in the other, else NaN."""

    reference: str
    level: str
    indicator: Floats

    def groups(self) -> tuple[Integers, Integers]:
        return np.flatnonzero(self.indicator == 0), np.flatnonzero(self.indicator == 1)


@operation
def correlate_trait(
    db: Database,
    *,
    dataset: str,
    annotation: str,
    method: MethodName,
    genes: list[str] | None,
    reference: str | None,
    level: str | None,
    min_n: AtLeastZero | None,
    samples: list[str] | None,
    max_p_outliers: Share,
    owner: str | None,
) -> Batches:
    chosen = choose_method(method, max_p_outliers)
    matrix = open_matrix(db, dataset, owner)
    selection = select(matrix, "genes", genes, samples)
    trait = _annotation_in(matrix, annotation, selection.samples)
    values = trait.values
    named = reference is not None or level is not None
    if named or trait.type == "categorical" or len(_distinct(values)) <= 2:
        reference, level, indicator = _contrast(trait, reference, level)
        values = values if trait.type == "numeric" and not named else indicator
        # Biweights would take the smaller group for outliers.
        chosen = chosen._replace(robust=method != "bicor")
    matrix.notice_if_counts()
    if selection.size == 0:
        return
    pairs = Criteria(min_n=min_n or 0).select(
        correlate_with(matrix.rows(selection.genes), values, chosen)
    )
    p = p_values(pairs.results, method)
    order = np.argsort(p, kind="stable")
    yield {
        "gene": Names(pairs.b[order], selection.names),
        "r": pairs.results[R, order],
        "n": pairs.results[N, order],
        "p": p[order],
        "fdr": benjamini_hochberg(p[order]),
        "reference": _repeated(reference, len(p)),
        "level": _repeated(level, len(p)),
    }


@operation
def differential_correlation(
    db: Database,
    *,
    dataset: str,
    annotation: str | None,
    method: CorrelationName,
    genes: list[str] | None,
    top_k: Count | None,
    min_abs_z: Threshold | None,
    reference: str | None,
    level: str | None,
    min_n: AtLeastZero | None,
    max_fdr: Share | None,
    sign: Sign,
    reference_samples: list[str] | None,
    level_samples: list[str] | None,
    against_genes: list[str] | None,
    max_p_outliers: Share,
    max_pairs: Count,
    owner: str | None,
) -> Batches:
    chosen = choose_method(method, max_p_outliers)
    matrix = open_matrix(db, dataset, owner)
    if annotation is not None and reference_samples is None and level_samples is None:
        contrast = _contrast(sample_annotation(matrix, annotation), reference, level)
    elif annotation is None and reference_samples is not None and level_samples is not None:
        indicator = _indicator(matrix, reference_samples, level_samples)
        contrast = Contrast(reference or "reference_samples", level or "level_samples", indicator)
    else:
        raise InvalidArgument(
            "the two groups need either annotation, or reference_samples and level_samples"
        )
    groups = contrast.groups()
    for name, group in zip((contrast.reference, contrast.level), groups, strict=True):
        if len(group) < FEWEST_GROUP_SAMPLES:
            raise InvalidData(
                f'group "{name}" has {len(group)} samples; Fisher\'s z needs {FEWEST_GROUP_SAMPLES}'
            )
    left, right = (
        select(matrix, "genes", names, None).over(np.concatenate(groups))
        for names in (genes, against_genes)
    )
    comparison = Comparison(left, None if against_genes is None else right)
    filters = Filters(top_k, min_abs_z, "min_abs_z", sign, min_n, max_fdr, max_pairs)
    filters.check_size(comparison)
    matrix.notice_if_counts()
    measure = Difference(chosen, len(groups[0]))
    engine = BlasEngine(plan_sweep(db, comparison, measure, nested=max_fdr is not None))
    smaller = min(map(len, groups))
    for pairs, p in wanted_pairs(db, comparison, measure, engine, filters, n_samples=smaller):
        yield {
            "a": Names(pairs.a, left.names),
            "b": Names(pairs.b, comparison.partners.names),
            "z": pairs.results[measures.Z],
            "p": p,
            "r_reference": pairs.results[measures.R_REFERENCE],
            "n_reference": pairs.results[measures.N_REFERENCE],
            "r_level": pairs.results[measures.R_OTHER],
            "n_level": pairs.results[measures.N_OTHER],
            "reference": _repeated(contrast.reference, len(p)),
            "level": _repeated(contrast.level, len(p)),
        }


def _repeated(label: str | None, count: int) -> Column:
    return [None] * count if label is None else Names(np.zeros(count, np.int32), [label])


def _annotation_in(matrix: Matrix, name: str, samples: Integers) -> Annotation:
    """The annotation, with no value outside `samples`."""
    annotation = sample_annotation(matrix, name)
    values = np.full(matrix.n_samples, np.nan)
    values[samples] = annotation.values[samples]
    return annotation._replace(values=values)


def _distinct(values: Floats) -> list[float]:
    return list(np.unique(values[~np.isnan(values)]).tolist())


def _contrast(trait: Annotation, reference: str | None, level: str | None) -> Contrast:
    """By default the first of two values is the reference. One level alone meets all others."""
    codes = {
        trait.levels[int(code)]
        if trait.type == "categorical"
        else repr(code).removesuffix(".0"): code
        for code in _distinct(trait.values)
    }
    for name in (reference, level):
        if name is not None and name not in codes:
            raise NotFound(
                f'no sample has the value "{name}" of annotation "{trait.name}"',
                hint=nearest_hint(name, codes),
            )
    if len(codes) < 2:
        raise InvalidData(
            f'annotation "{trait.name}" does not vary: it has {quoted_list(codes) or "no values"}'
        )
    if reference is not None and reference == level:
        raise InvalidArgument(f'reference and level are both "{level}"')
    if reference is None and level is None:
        if len(codes) > 2:
            raise InvalidArgument(
                f'annotation "{trait.name}" has {len(codes):,} values, not two',
                detail=f"They are {quoted_list(codes)}.",
                hint="Name two with reference and level, or level alone to set it against the rest."
                + " If they are amounts, use omics.set_annotation_type."
                * (trait.type == "categorical"),
            )
        reference, level = codes
    rest = [name for name in codes if name not in (reference, level)]
    indicator = np.full(len(trait.values), np.nan)
    labels = []
    for value, name in enumerate((reference, level)):
        members = rest if name is None else [name]
        indicator[np.isin(trait.values, [codes[member] for member in members])] = value
        labels.append(members[0] if len(members) == 1 else _ALL_OTHERS)
    return Contrast(labels[0], labels[1], indicator)


def _indicator(matrix: Matrix, reference_samples: list[str], level_samples: list[str]) -> Floats:
    if both := sorted(set(reference_samples) & set(level_samples)):
        raise InvalidArgument(
            f"the two groups share {quoted_list(both)}", detail="Fisher's test needs them apart."
        )
    indicator = np.full(matrix.n_samples, np.nan)
    indicator[matrix.sample_positions(reference_samples)] = 0
    indicator[matrix.sample_positions(level_samples)] = 1
    return indicator

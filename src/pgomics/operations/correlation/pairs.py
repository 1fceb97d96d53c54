"""Operations on pairs of genes or of samples."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from pgomics.errors import InvalidArgument
from pgomics.kernels.correlation.by_sample import sum_columns
from pgomics.kernels.correlation.coefficients import N, R, Sums, p_values
from pgomics.kernels.correlation.measures import Correlation, Measure, SufficientStatistics
from pgomics.kernels.correlation.methods import Method, MethodName
from pgomics.kernels.correlation.single import correlate_with, strongest
from pgomics.kernels.correlation.sweep import Criteria, Pairs, Sign
from pgomics.operations.arguments import Axis, Count, operation
from pgomics.operations.batches import Batches, Names, one_row
from pgomics.operations.correlation.blas_engine import blas_engine, plan_sweep
from pgomics.operations.correlation.comparison import Comparison, Selection, compare, select
from pgomics.operations.correlation.filters import (
    AtLeastZero,
    Engine,
    Filters,
    Share,
    Threshold,
    default_min_n,
    too_many_pairs,
    wanted_pairs,
)
from pgomics.operations.correlation.sql_engines import SqlEngine
from pgomics.operations.correlation.square_engine import sums_fit
from pgomics.operations.database import Database
from pgomics.operations.matrix import open_matrix
from pgomics.sqlgen.correlation import SqlEngineName

EngineName = Literal["auto", "blas", SqlEngineName]


@operation
def correlate(
    db: Database,
    *,
    dataset: str,
    method: MethodName,
    genes: list[str] | None,
    top_k: Count | None,
    min_abs_r: Threshold | None,
    axis: Axis,
    engine: EngineName,
    min_n: AtLeastZero | None,
    max_fdr: Share | None,
    sign: Sign,
    samples: list[str] | None,
    against: str | None,
    against_genes: list[str] | None,
    max_p_outliers: Share,
    max_pairs: Count,
    against_owner: str | None,
    owner: str | None,
) -> Batches:
    measure = Correlation(choose_method(method, max_p_outliers))
    _check_threshold(min_abs_r, measure)
    matrix = open_matrix(db, dataset, owner)
    comparison = Comparison(select(matrix, axis, genes, samples))
    if against is not None or against_genes is not None:
        # A name means one dataset throughout a call, though `owner` may have settled which.
        same = against is None or (against == dataset and against_owner is None)
        other = matrix if same else open_matrix(db, against or "", against_owner)
        comparison = compare(comparison.left, other, against_genes)
    filters = Filters(top_k, min_abs_r, "min_abs_r", sign, min_n, max_fdr, max_pairs)
    filters.check_size(comparison)
    matrix.notice_if_counts()
    computing: Engine
    if engine == "auto" or engine == "blas":
        computing = blas_engine(db, comparison, measure, nested=max_fdr is not None)
    else:
        computing = SqlEngine(db, engine, comparison, measure.method)
    left, right = comparison.left, comparison.partners
    for pairs, p in wanted_pairs(db, comparison, measure, computing, filters, n_samples=left.width):
        yield {
            "a": Names(pairs.a, left.names),
            "b": Names(pairs.b, right.names),
            "r": pairs.results[R],
            "n": pairs.results[N].astype(np.int32),
            "p": p,
        }


@operation
def neighbors(
    db: Database,
    *,
    dataset: str,
    gene: str,
    k: Count,
    method: MethodName,
    min_n: AtLeastZero | None,
    sign: Sign,
    samples: list[str] | None,
    max_p_outliers: Share,
    owner: str | None,
) -> Batches:
    chosen = choose_method(method, max_p_outliers)
    matrix = open_matrix(db, dataset, owner)
    position = matrix.gene_position(gene)
    columns = select(matrix, "genes", None, samples).samples
    matrix.notice_if_counts()
    query = np.full(matrix.n_samples, np.nan)
    query[columns] = matrix.read(np.array([position]))[0, columns]
    pairs = correlate_with(matrix.rows(), query, chosen)
    pairs.results[R, position] = np.nan
    criteria = Criteria(sign=sign, min_n=default_min_n(min_n, len(columns)))
    best = strongest(pairs, criteria, k)
    if len(best.b) == 0:
        values = query[~np.isnan(query)]
        db.notice(
            f'gene "{gene}" has no neighbors: it has {len(np.unique(values))} distinct values'
            f" in {len(values)} samples, and min_n is {criteria.min_n}"
        )
    yield {
        "gene": matrix.gene_names(best.b),
        "r": best.results[R],
        "n": best.results[N],
        "p": p_values(best.results, method),
    }


@operation
def nlq(
    db: Database,
    *,
    dataset: str,
    genes: list[str] | None,
    axis: Axis,
    samples: list[str] | None,
    max_pairs: Count,
    owner: str | None,
) -> Batches:
    selection = select(open_matrix(db, dataset, owner), axis, genes, samples)
    if (size := Comparison(selection).n_pairs + selection.size) > max_pairs:
        raise too_many_pairs(size, max_pairs, axis)
    for pairs in _sums_of_pairs(db, selection):
        sums = Sums(*pairs.results)
        names = {"a": Names(pairs.a, selection.names), "b": Names(pairs.b, selection.names)}
        yield {**names, **sums._asdict(), "q": sums.q_ab}


@operation
def explain(
    db: Database,
    *,
    dataset: str,
    engine: SqlEngineName,
    method: MethodName,
    genes: list[str] | None,
    min_abs_r: Threshold | None,
    axis: Axis,
    samples: list[str] | None,
    max_p_outliers: Share,
    owner: str | None,
) -> Batches:
    measure = Correlation(choose_method(method, max_p_outliers))
    _check_threshold(min_abs_r, measure)
    comparison = Comparison(select(open_matrix(db, dataset, owner), axis, genes, samples))
    statements = SqlEngine(db, engine, comparison, measure.method).explain(min_abs_r or 0.0)
    for step, (purpose, statement) in enumerate(statements, 1):
        yield one_row(step=step, purpose=purpose, statement=statement)


def _sums_of_pairs(db: Database, selection: Selection) -> Iterable[Pairs]:
    if selection.axis == "samples" and selection.size and sums_fit(selection):
        has_missing = selection.matrix.n_missing > 0
        sums = sum_columns(selection.rows, np.zeros(selection.size), has_missing=has_missing)
        a, b = np.triu_indices(selection.size)
        return [Pairs(a, b, np.stack([square[a, b] for square in np.broadcast_arrays(*sums)]))]
    sweep = replace(plan_sweep(db, Comparison(selection), SufficientStatistics()), diagonal=True)
    return sweep.all_pairs(lambda pairs: pairs, wide=True)


def choose_method(name: MethodName, max_p_outliers: float) -> Method:
    if max_p_outliers != 1 and name != "bicor":
        raise InvalidArgument(
            f'max_p_outliers does not apply to method "{name}"', hint="Pass method => 'bicor'."
        )
    return Method(name, max_p_outliers)


def _check_threshold(min_abs_r: float | None, measure: Measure) -> None:
    if min_abs_r is not None and min_abs_r > measure.ceiling:
        raise InvalidArgument(f"min_abs_r must be at least 0 and at most 1, not {min_abs_r}")

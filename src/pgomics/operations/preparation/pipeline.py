"""Runs the options of `derive_dataset` on a matrix, in their fixed order."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from pgomics.errors import InvalidArgument, nearest_hint
from pgomics.kernels.arrays import Floats, Integers, Mask
from pgomics.kernels.preparation.batches import without_batches
from pgomics.kernels.preparation.collapse import best_of_each_group
from pgomics.kernels.summary import most_variable
from pgomics.operations.annotations import annotation_texts
from pgomics.operations.matrix import Matrix
from pgomics.operations.preparation import steps
from pgomics.operations.preparation.batch_design import batch_design
from pgomics.operations.preparation.selection import select
from pgomics.operations.preparation.table import Table, pack_names

Imputation = Literal["mean", "zero", "knn"]
Collapse = Literal["max_mean", "max_variance", "mean", "median", "sum"]

_ACROSS_GENES = ("cpm", "median_of_ratios", "quantile")
_TRANSFORMS = ("log2", *_ACROSS_GENES, "zscore")


class Options(NamedTuple):
    genes: list[str] | None
    samples: list[str] | None
    transform: str | None
    top_variable: int | None
    impute: Imputation | None
    where_genes: dict[str, Any] | None
    where_samples: dict[str, Any] | None
    max_missing: float | None
    min_expression: float | None
    min_expressed_samples: int
    min_sd: float | None
    pseudocount: float
    neighbors: int
    batch: str | None
    keep: list[str] | None
    collapse_by: str | None
    collapse: Collapse


class Prepared(NamedTuple):
    table: Table
    #: For a collapsed gene, the probe whose annotations it takes.
    probes: dict[str, str] | None


def prepare(matrix: Matrix, options: Options) -> Prepared:
    transforms = _transforms(options)
    samples = select(matrix, "samples", options.samples, options.where_samples)
    genes = select(matrix, "genes", options.genes, options.where_genes)
    design = options.batch and batch_design(matrix, samples, options.batch, options.keep or [])
    # Size factors and quantiles are taken over all genes, whichever are kept.
    read_all = len(genes) == matrix.n_genes or any(name in _ACROSS_GENES for name in transforms)
    table = Table(matrix, samples, None if read_all else genes)
    wanted = _passes_filters(table, options)
    if read_all:
        wanted &= _mask(table, genes)
    for name in transforms:
        _transform(table, name, options.pseudocount)
    table.keep(wanted, "selection, max_missing and min_expression")
    if design:
        table.update(lambda values, _: without_batches(values, *design))
        # Its coefficients are not kept; what it was fitted on tells one fit from another.
        fit = [matrix.version, pack_names(table.samples), options.keep]
        table.steps.append({"step": "remove_batch", "batch": options.batch, "fit": fit})
    if options.impute:
        _impute(table, options.impute, options.neighbors)
    probes = None
    if options.collapse_by is not None:
        probes = _collapse(table, matrix, options.collapse_by, options.collapse)
    if options.min_sd is not None:
        table.keep(table.moments().sd >= options.min_sd, "min_sd")
    if options.top_variable is not None:
        top = most_variable(table.moments().sd, options.top_variable)
        table.keep(_mask(table, top), "top_variable")
    if "zscore" in transforms:
        steps.apply_step(table, steps.fit_zscore(table))
    return Prepared(table, probes)


def _transforms(options: Options) -> list[str]:
    given = re.sub(r"z[-_]score", "zscore", (options.transform or "").lower()).replace("-", "_")
    names = [name for name in re.split(r"[\s,{}]+", given) if name]
    if unknown := [name for name in names if name not in _TRANSFORMS]:
        raise InvalidArgument(
            f'unknown transform "{unknown[0]}"', hint=nearest_hint(unknown[0], _TRANSFORMS)
        )
    if "zscore" in names[:-1]:
        raise InvalidArgument("zscore must be the last transform")
    if "log2" in names and {"cpm", "median_of_ratios"} & set(names[names.index("log2") :]):
        raise InvalidArgument("cpm and median_of_ratios work on counts, so must come before log2")
    if options.collapse_by and options.collapse == "sum" and "log2" in names:
        raise InvalidArgument(
            "collapse => 'sum' would add up logarithms",
            hint="Collapse in one derived dataset, and transform that in a second.",
        )
    if options.keep and not options.batch:
        raise InvalidArgument("keep names the effects that batch removal keeps, so it needs batch")
    if options.min_expressed_samples > 1 and options.min_expression is None:
        raise InvalidArgument("min_expressed_samples needs min_expression")
    return names


def _passes_filters(table: Table, options: Options) -> Mask:
    if options.max_missing is None and options.min_expression is None:
        return np.ones(len(table.genes), bool)

    def passing(values: Floats) -> Mask:
        passes = np.ones(len(values), bool)
        if options.max_missing is not None:
            passes &= np.isnan(values).mean(axis=1) <= options.max_missing
        if options.min_expression is not None:
            expressed = (values >= options.min_expression).sum(axis=1)
            passes &= expressed >= options.min_expressed_samples
        return passes

    passes: Mask = table.by_gene(passing)
    return passes


def _transform(table: Table, name: str, pseudocount: float) -> None:
    if name == "log2":
        steps.apply_step(table, {"step": name, "pseudocount": pseudocount})
    elif name == "cpm":
        steps.apply_step(table, steps.fitted(table, name))
    elif name == "median_of_ratios":
        steps.apply_step(table, steps.fit_median_of_ratios(table))
    elif name == "quantile":
        steps.apply_step(table, steps.fit_quantile(table))


def _impute(table: Table, how: Imputation, neighbors: int) -> None:
    if how == "zero":
        steps.apply_step(table, {"step": "impute_zero"})
        return
    _keep_with_notice(table, table.moments().n > 0, "have no value to impute from")
    if how == "mean":
        steps.apply_step(table, steps.fitted(table, "impute_mean", mean=table.moments().mean))
        return
    steps.apply_step(table, steps.fitted(table, "impute_knn") | {"k": neighbors})
    if n_left := table.n_missing():
        table.db.notice(f"{n_left:,} cells stay missing, since no comparable gene has their sample")


def _collapse(table: Table, matrix: Matrix, annotation: str, how: Collapse) -> dict[str, str]:
    _, group_of = annotation_texts(matrix, "genes", annotation)
    named = np.array([gene in group_of for gene in table.genes])
    _keep_with_notice(table, named, f'have no "{annotation}"')
    group = np.unique([group_of[gene] for gene in table.genes], return_inverse=True)[1]
    moments = table.moments()
    best = best_of_each_group(moments.sd if how == "max_variance" else moments.mean, group)
    probes = {group_of[table.genes[row]]: table.genes[row] for row in best}
    picks_one = how in ("max_mean", "max_variance")
    if picks_one:
        table.keep(_mask(table, best), "collapsing")
    groups: Sequence[str] = [group_of[gene] for gene in table.genes]
    merge = {"groups": pack_names(groups), "merge": "mean" if picks_one else how}
    steps.apply_step(table, steps.fitted(table, "collapse") | merge)
    return probes


def _keep_with_notice(table: Table, genes: Mask, reason: str) -> None:
    table.keep(genes, f"leaving out those that {reason}")
    if not genes.all():
        table.db.notice(f"left out {(~genes).sum():,} of {len(genes):,} genes, which {reason}")


def _mask(table: Table, rows: Integers) -> Mask:
    mask = np.zeros(len(table.genes), bool)
    mask[rows] = True
    return mask

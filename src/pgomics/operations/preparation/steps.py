"""The steps that change values.

`fit_*` learns a step's parameters from the training data. `apply_step` uses them, on that data and
later on new samples, so that both are prepared alike.
"""

from collections.abc import Callable

import numpy as np

from pgomics.errors import InvalidData
from pgomics.kernels.arrays import Floats
from pgomics.kernels.preparation import impute, normalize
from pgomics.kernels.preparation.collapse import merged_groups
from pgomics.operations.preparation.table import (
    Step,
    Table,
    pack_names,
    pack_numbers,
    unpack_names,
    unpack_numbers,
)
from pgomics.operations.scratch import ScratchMatrix

_GENES_PER_TASK = 256
_PRODUCTS_PER_TASK = 2**30


def apply_step(table: Table, step: Step) -> None:
    """The table has the genes that the step was fitted on, in the same order."""
    _APPLY[step["step"]](table, step)
    table.steps.append(step)


def fitted(table: Table, step: str, **parameters: Floats) -> Step:
    packed = {name: pack_numbers(numbers) for name, numbers in parameters.items()}
    return {"step": step, "genes": pack_names(table.genes), **packed}


def fit_median_of_ratios(table: Table) -> Step:
    _require_counts(table, "median_of_ratios")
    reference = table.by_gene(normalize.log_geometric_means)
    if np.isnan(reference).all():
        raise InvalidData(
            f'every gene of dataset "{table.name}" has a zero or a missing cell',
            detail="median_of_ratios needs genes that were counted in every sample.",
            hint="Use the transform 'cpm', or leave out the samples with few counts.",
        )
    return fitted(table, "median_of_ratios", log_reference=reference)


def fit_quantile(table: Table) -> Step:
    empty = np.all(table.by_rows(lambda values: np.isnan(values).all(axis=0)), axis=0)
    if empty.any():
        raise _unusable_sample(table, int(empty.argmax()), "values")
    total = np.zeros(len(table.genes))
    table.by_sample(normalize.quantiles, lambda ordered: np.add(total, ordered, out=total))
    return fitted(table, "quantile", target=total / len(table.samples))


def fit_zscore(table: Table) -> Step:
    moments = table.moments()
    # A constant gene becomes zeros.
    return fitted(table, "zscore", mean=moments.mean, sd=np.where(moments.sd > 0, moments.sd, 1))


def _log2(table: Table, step: Step) -> None:
    pseudocount = step["pseudocount"]
    if too_low := table.first_cell_below(np.nextafter(-pseudocount, np.inf)):
        raise InvalidData(
            f"{too_low}, so log2(value + {pseudocount:g}) is undefined",
            hint="If the values are logarithms already, leave log2 out; else raise pseudocount.",
        )
    table.update(lambda values, _: np.log2(np.add(values, pseudocount, out=values), out=values))


def _cpm(table: Table, step: Step) -> None:
    _require_counts(table, "cpm")
    totals = sum(table.by_rows(lambda values: np.nansum(values, axis=0)))
    _divide_samples(table, np.asarray(totals) / 1e6)


def _median_of_ratios(table: Table, step: Step) -> None:
    _require_counts(table, "median_of_ratios")
    reference = np.exp(unpack_numbers(step["log_reference"]))
    factors: list[float] = []
    table.by_sample(lambda counts: normalize.size_factor(counts, reference), factors.append)
    _divide_samples(table, np.array(factors))


def _quantile(table: Table, step: Step) -> None:
    target = unpack_numbers(step["target"])
    table.update_samples(lambda values: normalize.quantile_normalized(values, target))


def _zscore(table: Table, step: Step) -> None:
    mean, sd = unpack_numbers(step["mean"]), unpack_numbers(step["sd"])
    table.update(lambda values, rows: (values - mean[rows, None]) / sd[rows, None])


def _impute_zero(table: Table, step: Step) -> None:
    table.update(lambda values, _: np.nan_to_num(values))


def _impute_mean(table: Table, step: Step) -> None:
    mean = unpack_numbers(step["mean"])
    table.update(lambda values, rows: np.where(np.isnan(values), mean[rows, None], values))


def _impute_knn(table: Table, step: Step) -> None:
    db, given, moments = table.db, table.cells, table.moments()
    n_genes, n_samples = given.shape
    gapped = np.flatnonzero(moments.n < n_samples)
    if not len(gapped):
        return
    # One of the values, so that the distances between counts are exact, and ties are ties.
    center = float(np.sort(moments.max)[np.count_nonzero(moments.n) // 2])
    terms = ScratchMatrix(db, n_genes, 3 * n_samples)
    db.workers.map(
        lambda rows: terms.__setitem__(rows, impute.distance_terms(given[rows], center)),
        terms.slices(),
    )
    # A filled cell must not serve as another gene's donor, so they go into a copy.
    table.rebuild(table.genes, given.__getitem__)
    fitting = db.spare_memory // 4 // db.workers.threads // (8 * n_genes + 80 * n_samples)
    size = max(1, min(fitting, _GENES_PER_TASK, _PRODUCTS_PER_TASK // (n_genes * n_samples)))

    def fill(start: int) -> int:
        genes = gapped[start : start + size]
        others = ((rows, terms[rows]) for rows in terms.slices())
        distances = impute.distances(terms.take(genes), others, n_genes)
        for row, gene, distance in zip(genes.tolist(), given.take(genes), distances, strict=True):
            impute.fill_from_nearest(gene, distance, step["k"], given.take)
            table.cells[row : row + 1] = gene
        return start + len(genes)

    db.workers.feed(
        fill, range(0, len(gapped), size), lambda done: db.progress("imputing", done, len(gapped))
    )


def _collapse(table: Table, step: Step) -> None:
    groups = unpack_names(step["groups"])
    number = {name: position for position, name in enumerate(dict.fromkeys(groups))}
    if len(number) == len(groups):
        table.genes = groups
        return
    group = np.array([number[name] for name in groups])
    order = np.argsort(group, kind="stable")
    starts = np.searchsorted(group[order], np.arange(len(number) + 1))

    def merge(rows: slice) -> Floats:
        probes = order[starts[rows.start] : starts[rows.stop]]
        return merged_groups(table.cells.take(probes), group[probes] - rows.start, step["merge"])

    table.rebuild(list(number), merge)


def _require_counts(table: Table, transform: str) -> None:
    if negative := table.first_cell_below(0):
        raise InvalidData(
            f"{transform} needs counts, but {negative}",
            hint="Use it on raw counts, before log2.",
        )


def _divide_samples(table: Table, factors: Floats) -> None:
    if not (factors > 0).all():
        raise _unusable_sample(table, int((factors > 0).argmin()), "counts")
    table.update(lambda values, _: np.divide(values, factors, out=values), at_least=0)


def _unusable_sample(table: Table, position: int, lacking: str) -> InvalidData:
    return InvalidData(
        f'sample "{table.samples[position]}" has no {lacking} to normalize by',
        hint="Leave it out with the argument samples.",
    )


_APPLY: dict[str, Callable[[Table, Step], None]] = {
    "log2": _log2,
    "cpm": _cpm,
    "median_of_ratios": _median_of_ratios,
    "quantile": _quantile,
    "zscore": _zscore,
    "impute_zero": _impute_zero,
    "impute_mean": _impute_mean,
    "impute_knn": _impute_knn,
    "collapse": _collapse,
}

"""From the arguments of a call to a rule of quantization, fitted to a dataset."""

from typing import Annotated

import numpy as np

from pgomics.errors import InvalidArgument
from pgomics.kernels.arrays import Floats
from pgomics.kernels.quantization import (
    Grid,
    Method,
    Missing,
    Quantized,
    Rule,
    Scale,
    Scope,
    conditioned,
    fit_grid,
)
from pgomics.kernels.rows import Filled, Rows
from pgomics.operations.arguments import Range
from pgomics.operations.matrix import Matrix

Positive = Annotated[float, Range(0, above=True)]
Quantiles = Annotated[int, Range(1, 1000)]

BYTES_PER_STORED_CELL = 12


def choose_rule(
    levels: int | None,
    width: float | None,
    quantiles: int | None,
    discrete: bool,
    scope: Scope,
    scale: Scale,
    otherwise: Method = "default",
) -> Rule:
    amounts: dict[Method, float | None] = {"levels": levels, "width": width, "quantiles": quantiles}
    given = [Rule(m, float(amount), scope, scale) for m, amount in amounts.items() if amount]
    if discrete:
        given.append(Rule("discrete", None, scope, scale))
    if len(given) > 1:
        raise InvalidArgument(
            f"{given[0].method} and {given[1].method} contradict each other",
            hint="Give only one of levels, width, quantiles and discrete.",
        )
    if discrete and scope == "gene":
        raise InvalidArgument(
            'scope "gene" does not apply to discrete values',
            hint="Give levels, width or quantiles to quantize gene by gene.",
        )
    return given[0] if given else Rule(otherwise, None, scope, scale)


def rows_and_grid(matrix: Matrix, rule: Rule, missing: Missing) -> tuple[Rows, Grid]:
    if rule.scope == "matrix" and rule.method in ("quantiles", "discrete"):
        matrix.db.require_memory(
            24 * matrix.n_genes * matrix.n_samples,
            f'sorting the values of dataset "{matrix.name}"',
            "Or pass levels or width.",
        )
    rows = matrix.rows()
    if missing == "zero" and matrix.n_missing:
        rows = rows.then(Filled(np.zeros(matrix.n_genes)))

    def sample(step: int) -> Floats:
        return conditioned(matrix.read(np.arange(0, matrix.n_genes, step)), missing)

    return rows, fit_grid(rows, rule, sample)


def report_choice(matrix: Matrix, quantized: Quantized) -> None:
    rule, n_levels = quantized.rule, len(quantized.levels)
    chosen = f"{rule.method} => {'true' if rule.amount is None else format(rule.amount, 'g')}"
    matrix.db.notice(
        f'dataset "{matrix.name}" is quantized with {chosen}: {n_levels:,} levels',
        hint="Pass levels, width, quantiles or discrete to choose otherwise.",
    )

"""From the arguments of a call to a rule of quantization, fitted to a dataset."""

from typing import Annotated

import numpy as np

from pgomics.errors import InvalidArgument
from pgomics.kernels.quantization.fitting import Values, fit_grid
from pgomics.kernels.quantization.grid import Grid
from pgomics.kernels.quantization.rules import Method, Missing, Rule, Scale, Scope, conditioned
from pgomics.kernels.rows import Filled
from pgomics.operations.arguments import Range
from pgomics.operations.matrix import Matrix

Positive = Annotated[float, Range(0, above=True)]
Quantiles = Annotated[int, Range(1, 1000)]

BYTES_PER_LEVEL = 128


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


def values_of(matrix: Matrix, missing: Missing) -> Values:
    rows, ends = matrix.rows(), [e for e in (matrix.minimum, matrix.maximum) if e is not None]
    if missing == "zero" and matrix.n_missing:
        rows, ends = rows.then(Filled(np.zeros(matrix.n_genes))), [*ends, 0.0]
    return Values(
        rows,
        np.array([min(ends), max(ends)] if ends else []),
        lambda step: conditioned(matrix.read(np.arange(0, matrix.n_genes, step)), missing),
        matrix.db.memory_limit // (2 * BYTES_PER_LEVEL),
    )


def fitted_grid(matrix: Matrix, values: Values, asked: Rule) -> Grid:
    grid = fit_grid(values, asked)
    report_choice(matrix, asked, grid.rule)
    return grid


def report_choice(matrix: Matrix, asked: Rule, chosen: Rule) -> None:
    if asked.is_automatic:
        amount = "true" if chosen.amount is None else format(chosen.amount, "g")
        matrix.db.notice(
            f'dataset "{matrix.name}" is quantized with {chosen.method} => {amount}',
            hint="Pass levels, width, quantiles or discrete to choose otherwise.",
        )


def report_unstored(matrix: Matrix, reason: str) -> None:
    matrix.db.notice(f'no bitmaps are stored, since dataset "{matrix.name}" {reason}')

"""Checks the request for a ranked list of biclusters, runs the search and names what it found."""

import dataclasses
from math import exp, log
from typing import Annotated, Literal

from pgomics.errors import InvalidArgument, LimitExceeded
from pgomics.kernels.ranked_biclusters.candidates import LONGEST_ORDER, Limits, Pattern
from pgomics.kernels.ranked_biclusters.memory import memory_needed
from pgomics.kernels.sheets import Storage
from pgomics.operations.arguments import Fraction, Range, operation
from pgomics.operations.batches import Batches
from pgomics.operations.budget import fit_threads
from pgomics.operations.database import Database
from pgomics.operations.matrix import Matrix, open_matrix
from pgomics.operations.ranked_biclusters.results import (
    BiclusterRow,
    claim_result,
    in_batches,
    write_rows,
)

RankedPattern = Literal[
    "auto",
    "constant",
    "constant_rows",
    "constant_columns",
    "additive",
    "multiplicative",
    "shift_scale",
    "order_preserving",
    "coherent_evolution",
]

MOST_BICLUSTERS = 10_000
MOST_SAMPLES = 20_000


@operation
def bicluster(
    db: Database,
    *,
    dataset: str,
    pattern: RankedPattern,
    top: Annotated[int, Range(1, MOST_BICLUSTERS)],
    min_genes: Annotated[int, Range(2)],
    min_samples: Annotated[int, Range(2)],
    max_residue: Annotated[float, Range(0)] | None,
    max_overlap: Fraction,
    anticorrelated: bool,
    seed: Annotated[int, Range(0)],
    result: str | None,
    replace: bool,
    owner: str | None,
) -> Batches:
    matrix = open_matrix(db, dataset, owner)
    _check_size(matrix, min_genes, min_samples)
    if pattern == "order_preserving" and min_samples > LONGEST_ORDER:
        raise InvalidArgument(
            f"an order-preserving bicluster has at most {LONGEST_ORDER} samples",
            hint="Lower min_samples, or use pattern => 'shift_scale'.",
        )
    limits = Limits(min_genes, min_samples, max_residue, max_overlap, anticorrelated)
    workers, spare = fit_threads(
        db,
        *memory_needed(matrix.n_genes, matrix.n_samples, top, limits),
        f'biclustering dataset "{dataset}"',
        "Or keep fewer genes: see top_variable in omics.derive_dataset.",
    )
    options = {"pattern": pattern, "top": top, **limits._asdict(), "seed": seed}
    result_id = None if result is None else claim_result(matrix, result, options, replace=replace)
    matrix.notice_if_counts()

    from pgomics.kernels.ranked_biclusters.search import find_biclusters

    # The paper's coherent evolution is the additive pattern, met approximately.
    model = "additive" if pattern == "coherent_evolution" else pattern
    found = find_biclusters(
        dataclasses.replace(matrix.rows(), workers=workers),
        None if model == "auto" else Pattern[model.upper()],
        top,
        limits,
        seed,
        Storage(spare, db.scratch_file),
        lambda done, total: db.progress("searching for biclusters", done, total),
    )
    rows = [
        BiclusterRow(
            rank,
            one.pattern.name.lower() if pattern == "auto" else pattern,
            one.residue,
            exp(-max(one.score, 0)),
            one.score / log(10),
            [matrix.genes[gene] for gene in one.genes],
            [matrix.samples[sample] for sample in one.samples],
            [matrix.genes[gene] for gene in one.genes[one.reversed]],
        )
        for rank, one in enumerate(found, 1)
    ]
    _notice_if_doubtful(db, rows)
    if result_id is not None:
        write_rows(db, result_id, rows)
    for batch in in_batches(rows):
        yield dict(zip(BiclusterRow._fields, zip(*batch, strict=True), strict=True)) | {
            "n_genes": [len(row.genes) for row in batch],
            "n_samples": [len(row.samples) for row in batch],
        }


def _notice_if_doubtful(db: Database, rows: list[BiclusterRow]) -> None:
    significant = sum(row.p is not None and row.p < 0.05 for row in rows)
    if not rows:
        db.notice(
            "no bicluster was found",
            hint="Genes that do not vary take no part. Try lower minimums or a higher max_residue.",
        )
    elif significant < len(rows):
        db.notice(
            f"{significant:,} of the {len(rows):,} biclusters have p < 0.05",
            hint="The others add no more to those before them than chance could.",
        )


def _check_size(matrix: Matrix, min_genes: int, min_samples: int) -> None:
    for noun, fewest, count in (
        ("genes", min_genes, matrix.n_genes),
        ("samples", min_samples, matrix.n_samples),
    ):
        if fewest > count:
            raise InvalidArgument(
                f'min_{noun} is {fewest:,}, but dataset "{matrix.name}" has {count:,} {noun}',
                hint=f"Lower min_{noun}.",
            )
    if matrix.n_samples > MOST_SAMPLES:
        raise LimitExceeded(
            f"omics.bicluster takes at most {MOST_SAMPLES:,} samples, not {matrix.n_samples:,}",
            hint="Choose some with omics.derive_dataset.",
        )

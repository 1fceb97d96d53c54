"""Chooses how a matrix is decomposed, within the memory limit, and decomposes it."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Literal, NamedTuple

from pgomics.kernels.arrays import Floats
from pgomics.kernels.pca import engines
from pgomics.kernels.pca.decomposition import Decomposition, Engine, Request, decompose, orient
from pgomics.kernels.pca.lanczos import Eigenpairs, basis_size
from pgomics.kernels.pca.products import column_squares, product
from pgomics.kernels.pca.standardization import Standardization
from pgomics.kernels.rows import Rows
from pgomics.kernels.workers import Workers
from pgomics.operations.database import Database
from pgomics.operations.pca.inputs import Input, no_variance
from pgomics.operations.pca.sql_engine import SqlEngine, SqlRows
from pgomics.operations.scratch import spooled

EngineName = Literal["auto", "blas", "tvf", "sql"]
Side = Literal["auto", "samples", "genes"]

_SMALLER_HINT = "Or lower k or top_variable."
# Rows are held in memory only if this leaves room for the blocks on their way.
_USABLE_SHARE = 3 / 4
# Half of a shard's Gram matrix arrives as hexadecimal text, and is decoded and copied.
_COPIES_PER_SHARD = 3


class Solution(NamedTuple):
    """`left` is by gene and `right` by sample. The samples' sums of squares may take a pass."""

    decomposition: Decomposition
    sample_squares: Callable[[], Floats]


class _Plan(NamedTuple):
    #: Solve XXᵀ, which is XᵀX of the transposed matrix.
    by_genes: bool
    #: The most passes of an iteration on X, which comes before the Gram matrix is formed.
    passes: int
    gram_fits: bool
    hold_rows: bool


def solve(
    chosen: Input,
    z: Standardization,
    k: int | None,
    variance: float | None = None,
    engine: EngineName = "auto",
    side: Side = "auto",
    *,
    loadings: bool = True,
) -> Solution:
    """Without `loadings`, `left` may be empty and the signs are arbitrary."""
    db, request = chosen.matrix.db, Request.of(z, chosen.rows.shape, k, variance)
    # With `variance`, the number of components is not known until they are found.
    kept = request.count if loadings and variance is None else 0
    plan = _plan(chosen, request.count, kept, engine, side)
    rows = standardized = chosen.rows.then(z)
    if plan.by_genes and engine != "sql":
        values = rows.gathered()
        rows, standardized = Rows.of(values.T, db.workers), Rows.of(values, db.workers)
    elif plan.hold_rows and (plan.passes or (loadings and engine in ("auto", "blas"))):
        rows = standardized = chosen.rows.held(z)
    elif plan.passes and not rows.shards:
        rows = standardized = spooled(db, rows)

    def with_memory(multiply: Callable[[Floats], Floats], vectors: Floats) -> Floats:
        _require_components(chosen, len(vectors))
        return multiply(vectors)

    with ExitStack() as work_tables:
        in_sql = partial(SqlRows.of, chosen, z, plan.by_genes, engine, work_tables)
        solver: Engine
        if engine == "sql":
            solver = SqlEngine(in_sql(), plan.by_genes)
        elif engine == "tvf":
            multiply = partial(with_memory, in_sql().products)
            solver = engines.ArrayEngine(rows, partial(_own_eigenpairs, db), multiply)
        else:
            solver = engines.ArrayEngine(
                rows,
                engines.blas_eigenpairs if plan.gram_fits else None,
                partial(with_memory, partial(product, rows)) if loadings or plan.by_genes else None,
                plan.passes,
            )
        found = decompose(solver, request)
    if not len(found.values):
        raise no_variance(chosen)
    found = found.transposed() if plan.by_genes else found
    if loadings:
        orient(found)
    known = None if plan.by_genes else solver.column_squares
    return Solution(found, lambda: column_squares(standardized) if known is None else known)


def gram_bytes(order: int, count: int, engine: EngineName) -> int:
    """The matrix, and beside it LAPACK's work space or the recorded rotations."""
    copies = 2 if engine != "tvf" and engines.iterates(order, count) else 5
    return 8 * copies * order**2


def _plan(chosen: Input, count: int, kept: int, engine: EngineName, side: Side) -> _Plan:
    db, (n_genes, n_samples) = chosen.matrix.db, chosen.rows.shape
    taken, usable = _require_components(chosen, kept), db.memory_limit * _USABLE_SHARE
    blas = engine in ("auto", "blas")
    by_genes = side == "genes" or (
        side == "auto" and n_genes < n_samples and (not blas or taken + chosen.n_bytes <= usable)
    )
    if engine == "sql":
        return _Plan(by_genes, passes=0, gram_fits=True, hold_rows=False)
    order = n_genes if by_genes else n_samples
    taken += chosen.n_bytes if by_genes else 0
    shards = 0 if by_genes or chosen.rows.shards is None else len(chosen.rows.shards.parts)
    formed = taken + gram_bytes(order, count, engine) + _COPIES_PER_SHARD * shards * 8 * order**2
    basis = basis_size(min(count, engines.STREAMED_COMPONENTS))
    may_iterate = blas and side == "auto" and order > 2 * basis
    gram_fits = not may_iterate or formed <= db.memory_limit
    needed = formed if gram_fits else taken + 8 * 4 * order * basis
    db.require_memory(needed, f"decomposing a {order:,} × {order:,} matrix", _SMALLER_HINT)
    hold_rows = by_genes or (not shards and needed + chosen.n_bytes <= usable)
    passes = engines.passes_worth_trying(order, count, hold_rows) if may_iterate else 0
    return _Plan(by_genes, passes if gram_fits else engines.MOST_PASSES, gram_fits, hold_rows)


def _require_components(chosen: Input, count: int) -> int:
    n_bytes = chosen.held_bytes + 8 * count * sum(chosen.rows.shape)
    chosen.matrix.db.require_memory(n_bytes, f"keeping {count:,} components", _SMALLER_HINT)
    return n_bytes


def _own_eigenpairs(db: Database, matrix: Floats, count: int, workers: Workers) -> Eigenpairs:
    from pgomics.kernels.pca.householder import householder_eigenpairs

    db.progress("Gram matrix", 1, 1)
    found = householder_eigenpairs(matrix, count, workers)
    db.progress("eigenvectors", count, count)
    return found

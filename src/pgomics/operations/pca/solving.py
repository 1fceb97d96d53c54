"""Chooses how a matrix is decomposed, within the memory limit, and decomposes it."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Literal, NamedTuple

from pgomics.kernels.arrays import Floats
from pgomics.kernels.pca import engines
from pgomics.kernels.pca.decomposition import Decomposition, Engine, Request, decompose, orient
from pgomics.kernels.pca.lanczos import Eigenpairs, basis_size
from pgomics.kernels.pca.rows import Rows, column_squares, gram, product
from pgomics.kernels.pca.standardization import Standardization
from pgomics.operations.database import Database
from pgomics.operations.pca.inputs import Input, no_variance
from pgomics.operations.pca.sql_engine import SqlEngine, SqlRows

EngineName = Literal["auto", "blas", "tvf", "sql"]
Side = Literal["auto", "samples", "genes"]

_SMALLER_HINT = "Or lower k or top_variable."


class Solution(NamedTuple):
    decomposition: Decomposition
    #: Each sample's sum of squares, which may take another pass.
    sample_squares: Callable[[], Floats]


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
    """The oriented decomposition of the standardized matrix: `left` is by gene, `right` by sample.

    `side` names the Gram matrix that is solved. On the genes' side, X is transposed first.
    Without `loadings`, `left` may be empty and the signs are arbitrary.
    """
    db, (n_genes, n_samples) = chosen.matrix.db, chosen.rows.shape
    request = Request.of(z, chosen.rows.shape, k, variance)
    # With `variance`, the number of components is not known until they are found.
    taken = chosen.held_bytes + (0 if variance else _result_bytes(chosen, request.count))
    db.require_memory(taken, f"keeping {request.count:,} components", _SMALLER_HINT)
    fits = taken + chosen.n_bytes <= db.memory_limit * 3 / 4
    by_genes = side == "genes" or (
        side == "auto" and n_genes < n_samples and (fits or engine in ("tvf", "sql"))
    )
    order = n_genes if by_genes else n_samples

    standardized = chosen.rows.then(z)
    with ExitStack() as work_tables:
        solver: Engine
        if engine == "sql":
            solver = SqlEngine(SqlRows.of(chosen, z, by_genes, engine, work_tables), by_genes)
        else:
            taken += chosen.n_bytes if by_genes else 0
            needed = taken + gram_bytes(order, request.count, engine)
            method: engines.Solver = engines.solve_with_blas
            streaming = taken + _streaming_bytes(order, request.count)
            if (
                needed > db.memory_limit
                and engine != "tvf"
                and side == "auto"
                and streaming < needed
            ):
                needed, method = streaming, engines.solve_by_passes
            db.require_memory(needed, f"decomposing a {order:,} × {order:,} matrix", _SMALLER_HINT)
            rows = standardized
            if by_genes:
                values = rows.gathered()
                rows, standardized = Rows.of(values.T, db.workers), Rows.of(values, db.workers)
            elif (
                loadings and engine != "tvf" and needed + chosen.n_bytes <= db.memory_limit * 3 / 4
            ):
                rows = standardized = rows.held()
            multiply: Callable[[Floats], Floats] = partial(product, rows)
            if engine == "tvf":
                method = partial(_solve_with_householder, db)
                multiply = SqlRows.of(chosen, z, by_genes, engine, work_tables).products
            solver = engines.ArrayEngine(rows, method, multiply if loadings or by_genes else None)
        found = decompose(solver, request)
    if not len(found.values):
        raise no_variance(chosen)
    found = found.transposed() if by_genes else found
    if loadings:
        orient(found)
    return Solution(found, partial(column_squares, standardized))


def gram_bytes(order: int, count: int, engine: EngineName) -> int:
    """The matrix, and beside it LAPACK's work space or the recorded rotations."""
    copies = 2 if engine != "tvf" and engines.iterates(order, count) else 5
    return 8 * copies * order**2


def _solve_with_householder(db: Database, rows: Rows, count: int) -> Eigenpairs:
    from pgomics.kernels.pca.householder import householder_eigenpairs

    matrix = gram(rows)
    db.progress("Gram matrix", 1, 1)
    found = householder_eigenpairs(matrix, count, db.workers)
    db.progress("eigenvectors", count, count)
    return found


def _streaming_bytes(order: int, count: int) -> int:
    return 8 * 4 * order * basis_size(min(count, engines.STREAMED_COMPONENTS))


def _result_bytes(chosen: Input, count: int) -> int:
    return 8 * count * sum(chosen.rows.shape)

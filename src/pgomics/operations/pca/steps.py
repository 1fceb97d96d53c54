"""The steps of the SVD one at a time, from one matrix table (i, j, value) to the next."""

from contextlib import ExitStack
from typing import Literal

import numpy as np

from pgomics.errors import InvalidArgument, InvalidData
from pgomics.kernels.arrays import Floats
from pgomics.kernels.pca.decomposition import Decomposition, orient
from pgomics.kernels.pca.lanczos import lapack_eigenpairs
from pgomics.kernels.pca.products import gram
from pgomics.operations.arguments import Count, operation
from pgomics.operations.batches import Batches, one_row
from pgomics.operations.database import Database
from pgomics.operations.limits import LARGEST_VALUE
from pgomics.operations.matrix import open_matrix
from pgomics.operations.pca.inputs import Center, Input, select_input, standardize
from pgomics.operations.pca.solving import gram_bytes
from pgomics.operations.pca.sql_eigen import SqlEigenproblem, check_order
from pgomics.operations.pca.sql_engine import SqlRows
from pgomics.operations.relations import as_caller, open_relation
from pgomics.sqlgen import pca_eigen, pca_rows

_ROUNDING = 1e-10
_ROWS_PER_BATCH = 64


@operation
def gram_matrix(
    db: Database, *, dataset: str, center: Center, engine: Literal["blas", "sql"], owner: str | None
) -> Batches:
    chosen = _complete_input(db, dataset, owner)
    if engine == "sql":
        yield from _cells(value=_in_sql(chosen, center).gram())
        return
    order = len(chosen.samples)
    db.require_memory(gram_bytes(order, order, engine), f"a matrix of order {order:,}")
    yield from _cells(value=gram(chosen.rows.then(standardize(chosen, center))))


@operation
def pca_explain(db: Database, *, dataset: str, scale: bool, owner: str | None) -> Batches:
    rows = _in_sql(_complete_input(db, dataset, owner), "gene", scale)
    tables = pca_eigen.Tables(*pca_eigen.Tables._fields)
    ones = [[1.0] * rows.source.width]
    statements = [
        *(("a tile of the Gram matrix", query) for query, _ in rows.gram_queries()),
        *pca_eigen.outline(tables),
        ("a column of U, with ones standing for V / S", pca_rows.row_products(rows.source, ones)),
    ]
    for step, (purpose, statement) in enumerate(statements, 1):
        yield one_row(step=step, purpose=purpose, statement=statement)


@operation
def tridiagonalize(db: Database, *, matrix: str, engine: Literal["tvf", "sql"]) -> Batches:
    values = _read_symmetric(db, matrix)
    if engine == "sql":
        with ExitStack() as work_tables:
            *bands, t = _state(_reduced(db, values, work_tables))
    else:
        from pgomics.kernels.pca.householder import reduction

        *bands, t = reduction(values, db.workers)
    yield from _cells(value=_tridiagonal(*bands), t=t.T)


@operation
def qr_step(db: Database, *, matrix: str, shift: float | None) -> Batches:
    values = _read_symmetric(db, matrix)
    beyond, size = np.abs(np.triu(values, 2)), np.abs(values).max()
    if beyond.max() > _ROUNDING * size:
        i, j = np.unravel_index(beyond.argmax(), beyond.shape)
        raise InvalidData(
            f"the matrix is not tridiagonal: cell ({i + 1}, {j + 1}) is {values[i, j]:g}",
            hint="Reduce it with omics.tridiagonalize first.",
        )
    if size and abs(shift or 0) > size / _ROUNDING:
        raise InvalidArgument(f"a shift of {shift:g} would drown entries of at most {size:g}")
    check_order(len(values), "Use omics.eigen.")
    with ExitStack() as work_tables:
        problem = SqlEigenproblem(db, work_tables)
        problem.load_bands(values)
        problem.sweep(shift)
        *bands, q = _state(problem)
    yield from _cells(value=_tridiagonal(*bands), q=q.T)


@operation
def eigen(
    db: Database, *, matrix: str, k: Count | None, engine: Literal["tvf", "sql", "blas"]
) -> Batches:
    values = _read_symmetric(db, matrix)
    count = min(k or len(values), len(values))
    if engine == "sql":
        with ExitStack() as work_tables:
            problem = _reduced(db, values, work_tables)
            eigenvalues, vectors = problem.diagonalize()[:count], problem.build_vectors(count)
    elif engine == "tvf":
        from pgomics.kernels.pca.householder import householder_eigenpairs

        eigenvalues, vectors = householder_eigenpairs(values, count, db.workers)
    else:
        eigenvalues, vectors = db.workers.cancellable(lambda: lapack_eigenpairs(values, count))
    found = Decomposition(eigenvalues, vectors.copy(), np.empty((count, 0)))
    orient(found)
    yield from _cells(value=found.left.T, eigenvalue=np.broadcast_to(eigenvalues, vectors.T.shape))


def _complete_input(db: Database, dataset: str, owner: str | None) -> Input:
    matrix = open_matrix(db, dataset, owner)
    if matrix.n_missing:
        raise InvalidData(
            f'dataset "{dataset}" has {matrix.n_missing:,} missing cells',
            hint="Impute them with omics.derive_dataset first.",
        )
    return select_input(matrix, "error", None)


def _in_sql(chosen: Input, center: Center, scale: bool = False) -> SqlRows:
    """Complete data are read where they lie, so these rows open no work table."""
    check_order(len(chosen.samples), "Use engine 'blas', or choose fewer samples.")
    return SqlRows.of(chosen, standardize(chosen, center, scale), False, "sql", ExitStack())


def _reduced(db: Database, values: Floats, work_tables: ExitStack) -> SqlEigenproblem:
    check_order(len(values), "Pass engine => 'tvf'.")
    problem = SqlEigenproblem(db, work_tables)
    problem.tridiagonalize(values)
    return problem


def _state(problem: SqlEigenproblem) -> tuple[Floats, Floats, Floats]:
    """B's bands, and the columns of the product of the reflections and rotations that led to it."""
    diagonal, off_diagonal = problem.bands()
    return diagonal, off_diagonal, problem.build_vectors(len(diagonal), by_eigenvalue=False)


def _tridiagonal(diagonal: Floats, off_diagonal: Floats) -> Floats:
    return np.diag(diagonal) + np.diag(off_diagonal, 1) + np.diag(off_diagonal, -1)


def _read_symmetric(db: Database, source: str) -> Floats:
    relation = open_relation(db, source)
    for name in ("i", "j", "value"):
        relation.column(name)
    packed = ", ".join(
        f"omics_internal.pack(pg_catalog.array_agg({name}::double precision)) AS {name}"
        for name in ("i", "j", "value")
    )
    with as_caller(db):
        (row,) = db.query(
            f"SELECT {packed} FROM omics_internal.matrix_cells("
            f"{relation.oid:d}::pg_catalog.regclass, 'i', 'j', 'value')"
        )
    i, j, cells = (db.unpack(column, np.float64) for column in row.values())
    if not len(cells) or min(i.min(), j.min()) < 1:
        raise InvalidData(f"matrix {relation.name} must have cells, with subscripts from 1")
    size, order = np.abs(cells).max(), int(max(i.max(), j.max()))
    if size and not 1 / LARGEST_VALUE**2 <= size <= LARGEST_VALUE**2:
        raise InvalidData(
            f"the largest entry of matrix {relation.name} is {size:g}",
            hint="Multiply the matrix by a constant that brings it nearer to 1.",
        )
    db.require_memory(gram_bytes(order, order, "tvf"), f"a matrix of order {order:,}")
    values = np.zeros((order, order))
    values[i.astype(np.int64) - 1, j.astype(np.int64) - 1] = cells
    asymmetry = np.abs(values - values.T)
    if asymmetry.max() > _ROUNDING * size:
        a, b = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
        raise InvalidData(
            f"matrix {relation.name} is not symmetric",
            detail=f"Cell ({a + 1}, {b + 1}) is {values[a, b]:g},"
            f" and cell ({b + 1}, {a + 1}) is {values[b, a]:g}.",
            hint="Give both triangles: an absent cell is zero.",
        )
    return (values + values.T) / 2


def _cells(**matrices: Floats) -> Batches:
    n_rows, n_columns = matrices["value"].shape
    for start in range(0, n_rows, _ROWS_PER_BATCH):
        rows = np.arange(start, min(start + _ROWS_PER_BATCH, n_rows))
        yield {
            "i": np.repeat(rows + 1, n_columns),
            "j": np.tile(np.arange(1, n_columns + 1), len(rows)),
            **{name: matrix[rows].ravel() for name, matrix in matrices.items()},
        }

"""Drives the queries that solve a symmetric eigenproblem. All arithmetic is theirs."""

from contextlib import ExitStack

import numpy as np

from pgomics.errors import LimitExceeded
from pgomics.kernels.arrays import Floats
from pgomics.kernels.pca.standardization import EPSILON
from pgomics.operations.database import Database
from pgomics.operations.work_tables import work_table
from pgomics.sqlgen import pca_eigen

LARGEST_ORDER = 1_000
# A recursive query keeps every row that it makes, so this bounds its temporary files.
_STEPS_PER_STATEMENT = 25
_MOST_SWEEPS_PER_EIGENVALUE = 30


def check_order(order: int, hint: str) -> None:
    if order > LARGEST_ORDER:
        raise LimitExceeded(
            f"SQL solves matrices of order at most {LARGEST_ORDER:,}, not {order:,}",
            hint=hint,
        )


class SqlEigenproblem:
    """`tridiagonalize` or `load_bands`, then `sweep` or `diagonalize`, last `build_vectors`."""

    def __init__(self, db: Database, work_tables: ExitStack) -> None:
        self._db = db
        self._tables = pca_eigen.Tables._make(
            work_tables.enter_context(work_table(db, name, f"({columns})", "sql"))
            for name, columns in pca_eigen.COLUMNS._asdict().items()
        )
        self._order, self._unit, self._sweeps = 0, 1.0, 0

    def tridiagonalize(self, matrix: Floats) -> None:
        db, tables = self._db, self._tables
        self._start(matrix)
        db.execute(pca_eigen.load(tables), matrix, self._order, self._unit)
        for step in range(1, self._order, _STEPS_PER_STATEMENT):
            stop = min(step + _STEPS_PER_STATEMENT, self._order)
            db.execute(pca_eigen.householder_steps(tables), step, stop)
            db.progress("Householder reflections", stop, self._order)
        db.execute(pca_eigen.collect_bands(tables))

    def load_bands(self, matrix: Floats) -> None:
        """For a matrix that is tridiagonal already."""
        self._start(matrix)
        bands = matrix.diagonal(), matrix.diagonal(1)
        self._db.execute(pca_eigen.load_bands(self._tables), *bands, self._unit)

    def _start(self, matrix: Floats) -> None:
        if self._order:
            self._db.execute(f"TRUNCATE {', '.join(self._tables)}")
        self._order, self._unit, self._sweeps = len(matrix), float(np.abs(matrix).max()) or 1.0, 0

    def sweep(self, shift: float | None = None) -> bool:
        """False if B was diagonal already."""
        swept = self._db.execute(
            pca_eigen.qr_sweep(self._tables),
            self._sweeps + 1,
            EPSILON,
            shift is not None,
            shift or 0.0,
            self._unit,
        )
        self._sweeps += len(swept)
        self._db.progress(
            "QR sweeps", self._order - (swept[0]["last"] if swept else 0), self._order
        )
        return bool(swept)

    def diagonalize(self) -> Floats:
        """The eigenvalues, in descending order."""
        while self.sweep():
            if self._sweeps > _MOST_SWEEPS_PER_EIGENVALUE * self._order:
                raise LimitExceeded(f"QR iteration did not converge in {self._sweeps:,} sweeps")
        return np.sort(self.bands()[0])[::-1]

    def bands(self) -> tuple[Floats, Floats]:
        """B's diagonal and off-diagonal."""
        (row,) = self._db.execute(pca_eigen.read_bands(self._tables), self._unit)
        return self._floats(row["diagonal"]), self._floats(row["off_diagonal"])[:-1]

    def build_vectors(self, count: int, *, by_eigenvalue: bool = True) -> Floats:
        """`count` columns of TQ, a row each."""
        db, tables = self._db, self._tables
        db.execute(pca_eigen.rotate_identity(tables), count, by_eigenvalue)
        for first in range(1, count + 1, _STEPS_PER_STATEMENT):
            db.execute(pca_eigen.reflect_vectors(tables), first, first + _STEPS_PER_STATEMENT - 1)
        (row,) = db.execute(pca_eigen.read_vectors(tables))
        db.progress("eigenvectors", count, count)
        return self._floats(row["vectors"]).reshape(count, self._order)

    def singular_values(self) -> tuple[Floats, Floats]:
        """For a Gram matrix: S, and the rows of (VS⁻¹)ᵀ, of the vectors that were built."""
        (row,) = self._db.execute(pca_eigen.read_singular_values(self._tables), self._unit)
        weights = self._floats(row["weights"]).reshape(-1, self._order)
        return self._floats(row["singular_values"]), weights

    def _floats(self, packed: bytes) -> Floats:
        return self._db.unpack(packed, np.float64)

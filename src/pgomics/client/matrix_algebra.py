"""Driver methods for matrix tables, which have a row (i, j, value) for each cell."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd

from pgomics.client.base import Handle


class MatrixMethods(Handle):
    """Methods of the connection. With `into`, one step's result is the next one's table."""

    def transpose(
        self,
        matrix: str,
        row_column: str = "i",
        column_column: str = "j",
        value_column: str = "value",
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The transpose of a matrix table.

        Args:
            matrix: The table or view.
            row_column: The column with the row numbers.
            column_column: The column with the column numbers.
            value_column: The column with the values.
        """
        return self._call("transpose", locals())

    def multiply(
        self,
        a: str,
        b: str,
        transpose: bool = False,
        row_column: str = "i",
        column_column: str = "j",
        value_column: str = "value",
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The product of two matrix tables.

        Args:
            a: The left table or view.
            b: The right table or view.
            transpose: Give the transpose of the product.
            row_column: The column with the row numbers.
            column_column: The column with the column numbers.
            value_column: The column with the values.
        """
        return self._call("multiply", locals())

    def tridiagonalize(
        self, matrix: str, engine: Literal["tvf", "sql"] = "tvf", *, into: str | None = None
    ) -> pd.DataFrame:
        """Reduce a symmetric matrix table by Householder reflections: A = TBTᵀ.

        Args:
            matrix: The table or view, with columns i, j and value.
            engine: What computes it.
        """
        return self._call("tridiagonalize", locals())

    def qr_step(
        self, matrix: str, shift: float | None = None, *, into: str | None = None
    ) -> pd.DataFrame:
        """One sweep of Givens rotations over a symmetric tridiagonal matrix table.

        Args:
            matrix: The table or view, with columns i, j and value.
            shift: By default Wilkinson's; 0 gives the plain QR iteration.
        """
        return self._call("qr_step", locals())

    def eigen(
        self,
        matrix: str,
        k: int | None = None,
        engine: Literal["tvf", "sql", "blas"] = "tvf",
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The eigenvalues and eigenvectors of a symmetric matrix table.

        Args:
            matrix: The table or view, with columns i, j and value.
            k: Only those of the k largest eigenvalues.
            engine: What computes them.
        """
        return self._call("eigen", locals())

    def householder_vector(self, x: Sequence[float]) -> list[float]:
        """The unit v for which the reflection I − 2vvᵀ zeroes all of x but its first entry."""
        return list(self._call("householder_vector", locals()).iloc[0].item())

    def givens_rotation(self, a: float, b: float) -> pd.DataFrame:
        """The cosine and sine that turn (a, b) into (r, 0), and r."""
        return self._call("givens_rotation", locals())

    def wilkinson_shift(self, a: float, b: float, c: float) -> float:
        """The eigenvalue of [[a, b], [b, c]] that is nearer to c."""
        return float(self._call("wilkinson_shift", locals()).iloc[0].item())

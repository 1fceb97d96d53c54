"""`pgomics.connect`, and what is done with the connection itself."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd
import psycopg

from pgomics.client.dataset import Dataset
from pgomics.client.embedded import embedded_url
from pgomics.client.enrichment import EnrichmentMethods
from pgomics.client.jobs import JobMethods
from pgomics.client.loading import LoadingMethods
from pgomics.client.messages import NoticeHandler, ProgressHandler
from pgomics.client.pca import ModelMethods
from pgomics.client.preparation import PreparationMethods
from pgomics.client.server_errors import our_errors
from pgomics.client.session import Session
from pgomics.client.shards import ShardMethods

if TYPE_CHECKING:
    from sqlalchemy import Engine, TableValuedAlias


def connect(target: "str | Engine | None" = None) -> "Connection":
    """Connect to a database that has pgomics installed.

    Args:
        target: A libpq URL or a SQLAlchemy engine. By default `PGOMICS_URL`, or else the embedded
            server, which is fetched, started and installed into if need be.
    """
    target = target or os.environ.get("PGOMICS_URL") or embedded_url()
    with our_errors():
        if isinstance(target, str):
            connection = psycopg.connect(target, autocommit=True)
        else:
            from pgomics.client.alchemy import connect_through

            connection = connect_through(target)
    try:
        return Connection(Session(connection))
    except BaseException:
        connection.close()
        raise


class Connection(
    LoadingMethods, PreparationMethods, ModelMethods, EnrichmentMethods, JobMethods, ShardMethods
):
    """A connection on which each call is a transaction. It serves one thread at a time."""

    def datasets(self) -> pd.DataFrame:
        """The datasets that you own or that are shared with you."""
        return self.sql("SELECT * FROM omics.datasets ORDER BY name, owner")

    def dataset(self, name: str, owner: str | None = None) -> Dataset:
        """A stored dataset: your own of that name, else the only one shared with you."""
        return Dataset.open(self._session, name, owner)

    __getitem__ = dataset

    def __iter__(self) -> Iterator[str]:
        """The names of the datasets, for `name in db`."""
        return iter(self.datasets()["name"])

    def create_dataset(
        self,
        name: str,
        source: str,
        gene_column: str = "gene",
        sample_column: str = "sample",
        value_column: str = "value",
        replace: bool = False,
        absent: Literal["missing", "zero"] = "missing",
        duplicates: Literal["error", "mean", "median", "max", "sum"] = "error",
        distribute: bool = False,
    ) -> Dataset:
        """Pivot a table or view with a row per cell into a dataset.

        Args:
            name: The name of the new dataset.
            source: The table or view.
            gene_column: The column with the genes.
            sample_column: The column with the samples.
            value_column: The column with the values; NULL and NaN are missing cells.
            replace: Replace a dataset of that name, with its annotations and grants.
            absent: What a cell without a row is.
            duplicates: What to do with several rows for one cell.
            distribute: Store the cells on the shards.
        """
        self._call("create_dataset", locals())
        return self.dataset(name)

    def refresh_dataset(
        self, name: str, upstream: bool = True, max_loss: float = 1
    ) -> pd.DataFrame:
        """Rebuild a dataset from its source, and say what changed.

        Args:
            name: The dataset.
            upstream: First rebuild your datasets that it derives from.
            max_loss: Fail if a source table has lost more than this share of its cells.
        """
        return self._call("refresh_dataset", locals())

    def drop_dataset(self, name: str, if_exists: bool = False, owner: str | None = None) -> None:
        """Delete a dataset.

        Args:
            name: The dataset.
            if_exists: Do nothing if there is none of that name.
            owner: Whose dataset, for a superuser who drops another's.
        """
        self._call("drop_dataset", locals())

    def grant_dataset(self, name: str, role: str) -> None:
        """Let a role and its members read and analyse a dataset.

        Args:
            name: The dataset.
            role: The role; omics_user stands for every user.
        """
        self._call("grant_dataset", locals())

    def revoke_dataset(self, name: str, role: str) -> None:
        """Take back what `grant_dataset` gave.

        Args:
            name: The dataset.
            role: The role.
        """
        self._call("revoke_dataset", locals())

    def call(self, function: str, /, *, into: str | None = None, **arguments: Any) -> pd.DataFrame:
        """The rows of `omics.<function>`, by its name."""
        return self._call(function, {**arguments, "into": into})

    def stream(self, function: str, /, **arguments: Any) -> Iterator[pd.DataFrame]:
        """The rows of `omics.<function>`, some thousands at a time."""
        return self._session.stream(function, self._arguments(function, arguments))

    def table_function(self, function: str, /, **arguments: Any) -> "TableValuedAlias":
        """A call of `omics.<function>` as a table for a SQLAlchemy `select()`."""
        from pgomics.client.alchemy import table_function

        signature = self._session.signature(function)
        return table_function(signature, self._arguments(function, arguments))

    def sql(
        self, statement: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """Run any SQL, with psycopg's `%s` or `%(name)s` placeholders."""
        return self._session.sql(statement, parameters)

    def on_notice(self, handler: NoticeHandler) -> None:
        """Have notices passed to `handler(message, hint)`, not to the logger "pgomics"."""
        self._session.messages.on_notice = handler

    def on_progress(self, handler: ProgressHandler | None) -> None:
        """Have `handler(step, done, total)` called as long work goes on."""
        self._session.messages.on_progress = handler
        self.sql("SELECT set_config('omics.progress', %s, false)", ["on" if handler else "off"])

    def close(self) -> None:
        self._session.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

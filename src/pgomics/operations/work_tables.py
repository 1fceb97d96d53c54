"""Temporary tables for the engines that compute in SQL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from pgomics.errors import NotSupported, PermissionDenied
from pgomics.operations.database import Database


@contextmanager
def work_table(db: Database, name: str, definition: str, engine: str) -> Iterator[str]:
    """The SQL name of a new table, which `db.execute` can read. After an error, rollback drops it.

    `definition` is what follows the name in CREATE TABLE: `(columns)` or `AS query`. If the
    caller's query stops reading early, the table lasts until the transaction ends.
    """

    def refusal(reason: str) -> NotSupported:
        return NotSupported(
            f'engine "{engine}" needs temporary work tables',
            detail=reason,
            hint="Leave engine at 'auto', which needs none.",
        )

    if not db.can_write:
        raise refusal("The transaction is read-only.")
    table = f"pg_temp.{name}_{os.urandom(3).hex()}"
    columns, query = ("", definition) if definition.startswith("AS ") else (definition, "")
    try:
        db.execute(f"CREATE TEMPORARY TABLE {table} {columns} ON COMMIT DROP {query}")
    except PermissionDenied as error:  # In a materialized view, or without the TEMP privilege.
        raise refusal(f"The server said: {error.message}.") from None
    yield table
    db.execute(f"DROP TABLE {table}")

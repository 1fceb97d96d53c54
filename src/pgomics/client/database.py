"""`Database` over psycopg: for loading, and for every analysis where there is no PL/Python."""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import IO, Any, TypeVar

import psycopg
from psycopg.adapt import Dumper
from psycopg.rows import dict_row

from pgomics.client.messages import Messages
from pgomics.client.server_errors import our_errors
from pgomics.errors import Cancelled
from pgomics.operations.database import Database, Row, Statement, WireArray

Result = TypeVar("Result")

_cursor_numbers = itertools.count()


class _WireArrayDumper(Dumper):
    """Leaves the parameter's type to the cast that the statement puts on it."""

    format = psycopg.pq.Format.BINARY

    def dump(self, obj: WireArray) -> bytes:
        return obj.data


class DriverDatabase(Database):
    """Lives within one transaction, whose isolation level gives the one snapshot."""

    def __init__(
        self,
        connection: psycopg.Connection[Any],
        messages: Messages,
        *,
        raw_arrays: bool,
        deadline: float | None,
    ) -> None:
        self.raw_arrays = raw_arrays
        self._connection = connection
        self._messages = messages
        self._deadline = deadline
        self._cursor = psycopg.RawCursor(connection, row_factory=dict_row)
        self._cursor.adapters.register_dumper(WireArray, _WireArrayDumper)
        (row,) = self.query("SELECT pg_catalog.current_setting('search_path') AS path")
        self.caller_search_path = row["path"]
        self.execute("SET LOCAL search_path = pg_catalog, pg_temp")
        self.execute("SET LOCAL jit = off")
        self.execute("SET LOCAL extra_float_digits = 3")

    def _run(self, statement: Statement, *, write: bool) -> list[Row]:
        # Only the text protocol takes several statements at once, as a write may be.
        binary = bool(statement.values) or not write
        with our_errors():
            self._cursor.execute(statement.sql, statement.values or None, binary=binary)
            while self._cursor.nextset():
                pass
            return self._cursor.fetchall() if self._cursor.description is not None else []

    def with_new_snapshot(self, work: Callable[[], Result]) -> Result:
        # Under REPEATABLE READ, a wait for another's change has already raised a Conflict.
        return work()

    def stream(self, sql: str) -> Iterator[Row]:
        name = f"pgomics_stream_{next(_cursor_numbers)}"
        self.execute(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}")
        while rows := self.query(f"FETCH {name}"):
            yield rows[0]
        self.execute(f"CLOSE {name}")

    def scratch_file(self) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def savepoint(self) -> AbstractContextManager[object]:
        return self._connection.transaction()

    def notice(self, message: str, *, hint: str | None = None) -> None:
        self._messages.notice(message, hint)

    def _check_cancel(self) -> None:
        """Python delivers Ctrl-C between steps by itself."""
        if self._deadline is not None and time.monotonic() > self._deadline:
            raise Cancelled("the analysis was stopped")

    def _report_progress(self, step: str, done: int, total: int) -> None:
        self._messages.progress(step, done, total)

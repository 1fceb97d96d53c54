"""`Database` over PL/Python."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, lru_cache, partial
from typing import IO, Any, TypeVar

import plpy

from pgomics.errors import Cancelled, error_from_sqlstate
from pgomics.operations.database import PROGRESS_SQLSTATE, Database, Row, Statement

Result = TypeVar("Result")

_LONGEST_CACHED_STATEMENT = 4_000
_pending: list[Callable[[], None]] = []


class BackendDatabase(Database):
    """Reads run in the entry point, which is STABLE; writes step into a VOLATILE function."""

    raw_arrays = True

    def __init__(self, caller_search_path: str) -> None:
        self.caller_search_path = caller_search_path
        self._closed = False

    def close(self) -> None:
        self._closed = True

    def _run(self, statement: Statement, *, write: bool) -> list[Row]:
        if self._closed:
            raise Cancelled("the call has ended")
        if write:
            return _inside("omics_internal.write", partial(_execute, statement))
        return _execute(statement)

    def with_new_snapshot(self, work: Callable[[], Result]) -> Result:
        return _inside("omics_internal.write", lambda: _inside("omics_internal.read", work))

    def stream(self, sql: str) -> Iterator[Row]:
        with _our_errors():
            cursor = plpy.cursor(sql)
            yield from cursor
            cursor.close()

    def scratch_file(self) -> IO[bytes]:
        # In the data directory, since /tmp is often memory. tempfile would need its full path.
        name = f"pgsql_tmp.{os.urandom(8).hex()}"
        file = open(name, "x+b")  # noqa: SIM115
        os.unlink(name)
        return file

    def savepoint(self) -> AbstractContextManager[object]:
        subtransaction: AbstractContextManager[object] = plpy.subtransaction()
        return subtransaction

    def notice(self, message: str, *, hint: str | None = None) -> None:
        plpy.notice(message, **({"hint": hint} if hint else {}))

    def _check_cancel(self) -> None:
        with _our_errors():
            _prepared("SELECT 1", ()).execute()

    def _report_progress(self, step: str, done: int, total: int) -> None:
        if self._progress_wanted:
            plpy.info(step, detail=json.dumps([done, total]), sqlstate=PROGRESS_SQLSTATE)

    @cached_property
    def _progress_wanted(self) -> bool:
        (row,) = self.query("SELECT pg_catalog.current_setting('omics.progress', true) AS setting")
        return bool(row["setting"] == "on")


def run_pending() -> None:
    """The body of the SQL functions that `_inside` calls."""
    if _pending:
        _pending.pop()()


def _inside(function: str, work: Callable[[], Result]) -> Result:
    """Run `work` from within a SQL function, whose volatility then governs its queries."""
    results: list[Result] = []
    failures: list[BaseException] = []

    def attempt() -> None:
        try:
            results.append(work())
        except BaseException as failure:  # SQL would turn it into text.
            failures.append(failure)

    _pending.append(attempt)
    try:
        with _our_errors():
            _prepared(f"SELECT {function}()", ()).execute()
    finally:
        _pending.clear()
    if failures:
        raise failures.pop()
    return results.pop()


def _execute(statement: Statement) -> list[Row]:
    sql, types, values = statement
    with _our_errors():
        if not types:
            return list(plpy.execute(sql))  # A prepared statement never gets a parallel plan.
        prepare = _prepared if len(sql) <= _LONGEST_CACHED_STATEMENT else plpy.prepare
        return list(prepare(sql, types).execute(values))


@lru_cache(maxsize=128)
def _prepared(sql: str, types: tuple[str, ...]) -> Any:
    return plpy.prepare(sql, types)


@contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except plpy.SPIError as error:
        code, detail, hint = error.spidata[:3]
        # PostgreSQL packs a SQLSTATE into six bits a character.
        sqlstate = "".join(chr(ord("0") + (code >> shift & 63)) for shift in range(0, 30, 6))
        raise error_from_sqlstate(sqlstate, str(error), detail, hint) from None

"""Runs jobs from the driver, which needs no PL/Python for it."""

import json
import re
import time
from typing import Any

from pgomics.client.server_errors import our_errors
from pgomics.client.session import Session
from pgomics.errors import Cancelled, NotSupported, PgomicsError

_ONE_CALL = re.compile(
    r"""\s*SELECT\s+(\*\s+FROM\s+)?omics\.\w+\s*\(('[^'\\]*'|[^'"();$\\])*\)[\s;]*""", re.IGNORECASE
)
_SET_TIMEOUT = """
SELECT set_config('statement_timeout', ceil(1000 * seconds)::text, true), seconds::float8
FROM omics_store.job_run, greatest(extract(epoch FROM deadline - clock_timestamp()), 0.001) seconds
WHERE id = %s"""


def run_due(session: Session) -> list[int]:
    runs = []
    with our_errors():
        began = _value(session, "SELECT clock_timestamp()")
        while run := _value(session, "SELECT omics_internal.claim_run(NULL, %s, true)", began):
            _perform(session, run, force=False)
            runs.append(run)
    return runs


def run_named(session: Session, name: str, *, force: bool) -> int:
    with our_errors():
        run: int = _value(session, "SELECT omics_internal.claim_run(%s, NULL)", name or "")
        _perform(session, run, force=force)
    return run


def _perform(session: Session, run: int, *, force: bool) -> None:
    connection = session.connection
    try:
        with our_errors(), connection.transaction():
            if not session.plpython:
                _perform_here(session, run, force=force)
            elif not _value(session, "SELECT omics_internal.perform_run(%s, %s)", run, force):
                raise Cancelled("the run was cancelled")
    except (PgomicsError, KeyboardInterrupt) as error:
        if connection.closed:
            raise
        cause = str(error) or "the run was cancelled"
        connection.execute("SELECT omics_internal.end_run(%s, 'failed', %s)", [run, cause])
        if isinstance(error, KeyboardInterrupt):
            raise
    finally:
        session.deadline = None


def _perform_here(session: Session, run: int, *, force: bool) -> None:
    """The steps of `omics_internal.perform_run`, with the operations in this process."""
    session.connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    for _, seconds in session.connection.execute(_SET_TIMEOUT, [run]).fetchall():
        session.deadline = time.monotonic() + seconds
    tasks = session.connection.execute("SELECT * FROM omics_internal.begin_run(%s)", [run])
    for query, path, dataset, max_loss, _ in tasks.fetchall():
        session.connection.execute("SELECT set_config('search_path', %s, true)", [path])
        if dataset is not None:
            session.call("refresh_dataset", {"name": dataset, "max_loss": max_loss}, None)
        skipped = _value(session, "SELECT omics_internal.note_inputs(%s)", run) and not force
        if not skipped:
            _run_query(session, query, path)
        status = "skipped" if skipped else "succeeded"
        session.connection.execute("SELECT omics_internal.end_run(%s, %s, NULL)", [run, status])


def _run_query(session: Session, query: str | None, path: str) -> None:
    try:
        with our_errors(), session.connection.transaction():
            session.connection.execute("SELECT omics_internal.run_query(%s, %s)", [query, path])
    except NotSupported as refusal:
        # The server has read the call, and names it with all its arguments.
        refused = re.search(r"omics\.(\w+) with (\{.*\})", refusal.detail or "", re.DOTALL)
        if not refused:
            raise
        if not _ONE_CALL.fullmatch(query or ""):
            raise NotSupported(
                refusal.message,
                hint="Without PL/Python, a job's query is either plain SQL or one call, such as"
                " SELECT * FROM omics.pca('study').",
            ) from None
        session.call(refused[1], json.loads(refused[2]), None)


def _value(session: Session, query: str, *parameters: object) -> Any:
    ((value,),) = session.connection.execute(query, parameters)
    return value

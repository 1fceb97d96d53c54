"""What a server has and lacks for pgomics. Looking changes nothing."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import psycopg

from pgomics.client.installer import check_installation
from pgomics.client.prerequisites import check_server, enable_plpython
from pgomics.client.server_errors import our_errors
from pgomics.errors import PgomicsError
from pgomics.operations.database import DEFAULT_MEMORY_LIMIT

Verdict = Literal["ok", "note", "missing"]

_SERVER = """
SELECT pg_is_in_recovery(),
       EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron'),
       coalesce(nullif(current_setting('omics.memory_limit', true), ''), %s),
       coalesce(nullif(current_setting('omics.threads', true), ''), 'a share of the cores')"""
_JOBS = """
SELECT count(*), count(*) FILTER (WHERE next_run_at < now() - interval '2 min'
                                    AND last_status IS DISTINCT FROM 'running'),
       count(*) FILTER (WHERE last_status = 'failed')
FROM omics.jobs"""
_ORPHANS = """
SELECT string_agg(DISTINCT format('"%s"', owner), ', ') FROM omics_store.dataset
WHERE NOT EXISTS (SELECT FROM pg_policy AS p JOIN pg_class AS c ON c.oid = p.polrelid
                  WHERE c.relnamespace = 'omics_role'::regnamespace AND c.relname = owner)"""


class Finding(NamedTuple):
    verdict: Verdict
    topic: str
    text: str


def examine(url: str) -> list[Finding]:
    with (
        our_errors(),
        psycopg.connect(url, autocommit=True) as connection,
        connection.transaction(force_rollback=True),
    ):
        connection.execute("SET LOCAL search_path = pg_catalog, pg_temp")
        return list(_findings(connection))


def _findings(connection: psycopg.Connection[Any]) -> Iterator[Finding]:
    try:
        is_superuser = check_server(connection)
    except PgomicsError as error:
        yield _lack("missing", "PostgreSQL", error)
        return
    ((standby, pg_cron, memory, threads),) = connection.execute(_SERVER, [DEFAULT_MEMORY_LIMIT])
    version = connection.info.parameter_status("server_version")
    yield Finding("ok", "PostgreSQL", f"{version}{', a standby' * standby}")
    yield Finding("ok", "role", f"{connection.info.user}{', a superuser' * is_superuser}")
    in_server = None
    try:
        with connection.transaction():
            in_server = check_installation(connection)
        yield Finding("ok", "pgomics", f"analyses run in the {'server' if in_server else 'driver'}")
    except PgomicsError as error:
        yield _lack("missing", "pgomics", error)
    if is_superuser and not standby:
        yield _python(connection, "missing" if in_server else "note")
    elif not in_server:
        yield Finding("note", "PL/Python", "only a superuser can use it; the driver does without")
    yield Finding("ok", "limits", f"memory: {memory} a call; threads: {threads}")
    if pg_cron:
        yield Finding("ok", "pg_cron", "is in this database")
    else:
        text = "is not in this database; the embedded server or pgomics jobs run runs jobs"
        yield Finding("note", "pg_cron", text)
    if in_server is not None:
        ((n_jobs, late, failed),) = connection.execute(_JOBS)
        text = f"{n_jobs} scheduled, {late} overdue, {failed} failed last time"
        yield Finding("note" if late or failed else "ok", "jobs", text)
        if in_server and is_superuser:
            yield from _shards(connection)
        for (owners,) in connection.execute(_ORPHANS):
            if owners:
                text = f"dropped roles left datasets: {owners}. CALL omics.reassign_owned(old, new)"
                yield Finding("note", "owners", text)


def _shards(connection: psycopg.Connection[Any]) -> Iterator[Finding]:
    shards = connection.execute("SELECT id, name FROM omics_internal.shard ORDER BY name")
    for number, name in shards.fetchall():
        try:
            with connection.transaction(), our_errors():
                connection.execute("SELECT omics_sealed.blame(ARRAY[%s::integer])", [number])
            yield Finding("ok", "shards", f'shard "{name}" answers')
        except PgomicsError as error:
            yield _lack("missing", "shards", error)


def _python(connection: psycopg.Connection[Any], if_lacking: Verdict) -> Finding:
    try:
        with connection.transaction(force_rollback=True), our_errors():
            found = enable_plpython(connection)
    except PgomicsError as error:
        return _lack(if_lacking, "PL/Python", error)
    python, prefix = ".".join(map(str, found.pop("python"))), found.pop("prefix")
    packages = ", ".join(f"{name} {version}" for name, version in found.items())
    return Finding("ok", "PL/Python", f"Python {python} in {prefix}, with {packages}")


def _lack(verdict: Verdict, topic: str, error: PgomicsError) -> Finding:
    text = " ".join(filter(None, [f"{error.message}.", error.detail, error.hint]))
    return Finding(verdict, topic, " ".join(text.split()))

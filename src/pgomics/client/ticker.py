"""The embedded server's scheduler: `python -m pgomics.client.ticker HOME`. It ends with the server.

As a superuser it only looks. Whatever acts on a job does so on a connection of the job's owner.
"""

import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo

from pgomics.embedded import EmbeddedServer
from pgomics.errors import PgomicsError

_IDLE_SECONDS = 5
_BUSY_SECONDS = 0.5
_SECONDS_AFTER_FAILURE = 60
_MOST_RUNNERS_PER_ROLE = 4

_HAS_PLPYTHON = "SELECT plpython FROM omics_internal.installation"
_DATABASES = "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate"
_BUSY_ROLES = """
SELECT r.rolname, bool_or(running), bool_or(due AND NOT running)
FROM omics_store.job AS j
JOIN pg_policy AS p ON p.polrelid = to_regclass(format('omics_role.%I', j.owner))
JOIN pg_roles AS r ON r.oid = p.polroles[1] AND r.rolcanlogin,
LATERAL (SELECT NOT j.paused AND j.next_run_at <= now(), EXISTS (
             SELECT FROM omics_store.job_run WHERE job = j.id AND status = 'running')
        ) AS state (due, running)
WHERE due OR running GROUP BY r.rolname"""


class Ticker:
    def __init__(self, url: str) -> None:
        self._url = url
        self._runners: dict[tuple[str, str], list[threading.Thread]] = defaultdict(list)

    def tick(self) -> bool:
        """Start what is due and stop what is overdue. Returns whether any job was either."""
        busy = False
        for (database,) in self._rows(_DATABASES):
            for role, any_running, any_due in self._rows(_BUSY_ROLES, dbname=database):
                busy = True
                if any_running:
                    self._rows("SELECT omics_internal.watch_jobs()", dbname=database, user=role)
                if any_due:
                    self._add_runner(database, role)
        return busy

    def _add_runner(self, database: str, role: str) -> None:
        """Jobs that are still due at the next tick get another, so a slow one holds up none."""
        runners = self._runners[database, role]
        runners[:] = [runner for runner in runners if runner.is_alive()]
        if len(runners) < _MOST_RUNNERS_PER_ROLE:
            runners.append(threading.Thread(target=self._run, args=(database, role), daemon=True))
            runners[-1].start()

    def _run(self, database: str, role: str) -> None:
        url = make_conninfo(self._url, dbname=database, user=role)
        try:
            with psycopg.connect(url, autocommit=True) as connection:
                ((plpython,),) = connection.execute(_HAS_PLPYTHON)
                if plpython:
                    connection.execute("CALL omics.run_jobs()")
                else:
                    from pgomics.client.connection import connect  # Spares an idle ticker pandas.

                    with connect(url) as db:
                        db.run_jobs()
        except (psycopg.Error, PgomicsError) as error:
            print(f'jobs of role "{role}" in database "{database}": {error}', flush=True)
            time.sleep(_SECONDS_AFTER_FAILURE)  # It keeps its place, so that retries stay few.

    def _rows(self, query: str, **whom: Any) -> list[tuple[Any, ...]]:
        """Connections are brief, since one that stayed would hold up DROP DATABASE."""
        with (
            suppress(psycopg.Error),
            psycopg.connect(self._url, autocommit=True, **whom) as connection,
        ):
            connection.execute("SET search_path = pg_catalog, pg_temp; SET lock_timeout = '1s'")
            installed = connection.execute("SELECT to_regclass('omics_store.job')").fetchone()
            if query == _DATABASES or installed != (None,):
                return connection.execute(query).fetchall()
        return []


def tick_while_running(server: EmbeddedServer) -> None:
    ticker, next_tick = Ticker(server.url), 0.0
    while server.is_alive():
        if time.monotonic() >= next_tick:
            next_tick = time.monotonic() + (0 if ticker.tick() else _IDLE_SECONDS)
        time.sleep(_BUSY_SECONDS)


if __name__ == "__main__":
    tick_while_running(EmbeddedServer(sys.argv[1]))

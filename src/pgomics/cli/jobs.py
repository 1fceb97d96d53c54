"""Commands that run scheduled jobs."""

import sys
import time

import pandas as pd

from pgomics.cli.failures import FAILED, tell
from pgomics.cli.server import connect
from pgomics.cli.terminal import Terminal
from pgomics.client.connection import Connection
from pgomics.errors import ServerError


def run(terminal: Terminal, watch: bool = False, url: str | None = None) -> None:
    """Run the due jobs of the role that connects; the exit code is 1 if one fails.

    Args:
        watch: Go on doing so each minute, until interrupted.
        url: A libpq URL; by default PGOMICS_URL, or else the embedded server.
    """
    with connect(terminal, url) as db:
        failed = _report(terminal, db.run_jobs())
    while watch:
        time.sleep(61 - time.time() % 60)
        try:
            with connect(terminal, url) as db:
                _report(terminal, db.run_jobs())
        except ServerError as error:  # The server may be back in a minute.
            tell(ERROR=error.message)
    if failed:
        sys.exit(FAILED)


def run_now(db: Connection, terminal: Terminal, name: str, force: bool = False) -> None:
    """Run a job now, even if it is paused; the exit code is 1 if it fails.

    Args:
        name: The job.
        force: Run its query even if its dataset has not changed.
    """
    if _report(terminal, db.run_job(name, force)):
        sys.exit(FAILED)


def _report(terminal: Terminal, runs: pd.DataFrame) -> bool:
    """Returns whether any run failed."""
    terminal.pause()
    for run in runs.to_dict("records"):
        terminal.say(f'job "{run["job"]}": {run["status"]}')
        if run["status"] == "failed":
            tell(ERROR=run["error"])
    return "failed" in set(runs["status"])

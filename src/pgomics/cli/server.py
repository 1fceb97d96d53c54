"""Commands that manage a server, and the way every other command reaches one."""

import os
import shutil
import sys
from typing import TYPE_CHECKING, NoReturn

from pgomics.cli.failures import FAILED, NOT_RUNNING, tell
from pgomics.cli.terminal import Terminal
from pgomics.embedded import EmbeddedServer
from pgomics.errors import PgomicsError
from pgomics.text import printable

if TYPE_CHECKING:
    from pgomics.client.connection import Connection

_INSTALLING = "preparing the server (a minute, the first time)"


def connect(terminal: Terminal, url: str | None) -> "Connection":
    from pgomics.client import connection

    db = connection.connect(url or os.environ.get("PGOMICS_URL") or _ready_url(terminal))
    db.on_notice(terminal.notice)
    if terminal.is_watched:
        db.on_progress(terminal.progress)
        terminal.progress("working")
    return db


def start(terminal: Terminal) -> None:
    """Start the embedded server, and install or upgrade the omics schema."""
    _ready_url(terminal)
    status()


def stop() -> None:
    """Stop the embedded server. Its data stays."""
    EmbeddedServer().stop()
    print("stopped")


def status() -> None:
    """Say whether the embedded server is running; the exit code is 3 if not."""
    found = EmbeddedServer().status()
    print(
        f"running: PostgreSQL {found.version}, process {found.pid}" if found.running else "stopped"
    )
    print(f"home:    {found.home}")
    if not found.running:
        sys.exit(NOT_RUNNING)
    print(f"log:     {found.log}\nurl:     {found.url}")


def url(terminal: Terminal) -> None:
    """Start the embedded server if need be, and print a superuser's URL."""
    print(_ready_url(terminal))


def install(terminal: Terminal, url: str | None = None, plpython: bool | None = None) -> None:
    """Install or upgrade the omics schema, in one transaction.

    Args:
        url: A libpq URL; by default PGOMICS_URL, or else the embedded server.
        plpython: Whether analyses run in the server, or in the driver. By default as installed
            before, or else in the server if the role is a superuser.
    """
    from pgomics.client import installer

    url = _bare_url(url)
    terminal.progress(_INSTALLING)
    installed = installer.install(url, plpython=plpython)
    terminal.pause()
    where = "server" if installed.plpython else "driver"
    print(f"pgomics {installed.release} is installed; analyses run in the {where}")


def uninstall(url: str | None = None, drop_data: bool = False) -> None:
    """Remove the omics schema.

    Args:
        url: A libpq URL; by default PGOMICS_URL, or else the embedded server.
        drop_data: Go ahead even if that deletes stored data, or views that use pgomics.
    """
    from pgomics.client import installer

    removed = installer.uninstall(_bare_url(url), drop_data=drop_data)
    print("pgomics is uninstalled" if removed else "pgomics is not installed here")


def doctor(url: str | None = None) -> None:
    """Report what a server has and lacks; the exit code is 1 if pgomics cannot work there.

    Args:
        url: A libpq URL; by default PGOMICS_URL, or else the embedded server.
    """
    from pgomics.client.doctor import examine

    findings = examine(_bare_url(url))
    for verdict, topic, text in findings:
        print(printable(f"{verdict:<8} {topic:<11} {text}"))
    if any(finding.verdict == "missing" for finding in findings):
        sys.exit(FAILED)


def psql(arguments: list[str]) -> NoReturn:
    """Become psql. The server goes into its environment, so that -d and -U still work."""
    from psycopg import conninfo, pq

    from pgomics.client.server_errors import our_errors

    if url := os.environ.get("PGOMICS_URL"):
        program = shutil.which("psql") or str(EmbeddedServer().program("psql"))
    else:
        server = EmbeddedServer().start()
        url, program = server.url, str(server.program("psql"))
        try:
            _ready_url(Terminal(str))
        except PgomicsError as error:  # It may take psql to put that right.
            tell(WARNING=error.message, DETAIL=error.detail, HINT=error.hint)
    with our_errors():
        settings = conninfo.conninfo_to_dict(url)
    environment = dict(os.environ)
    for option in pq.Conninfo.get_defaults():
        if option.envvar and (value := settings.get(option.keyword.decode())) is not None:
            environment[option.envvar.decode()] = str(value)
    os.execve(program, [program, *arguments], environment)


def _bare_url(url: str | None) -> str:
    """For commands that work whatever state the omics schema is in."""
    return url or os.environ.get("PGOMICS_URL") or EmbeddedServer().start().url


def _ready_url(terminal: Terminal) -> str:
    from pgomics.client.embedded import embedded_url

    server = EmbeddedServer().start()  # A download draws bars of its own.
    terminal.progress(_INSTALLING)
    try:
        return embedded_url(server)
    finally:
        terminal.pause()

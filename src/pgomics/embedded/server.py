"""Starts, finds and stops the server of one home folder."""

import hashlib
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pgomics.embedded.account import Account
from pgomics.embedded.cluster import PORT, SUPERUSER, Cluster, launch_detached
from pgomics.embedded.locks import is_locked, locked
from pgomics.embedded.ping import takes_connections
from pgomics.embedded.places import cache_folder, default_home
from pgomics.embedded.runtime import DEFAULT_VERSION, RELEASES, Runtime
from pgomics.errors import InvalidArgument, NotFound, NotSupported, ServerError

_PATIENCE_SECONDS = 300  # Crash recovery and the last checkpoint can each take minutes.
_SOCKET_NAME = f".s.PGSQL.{PORT}"


@dataclass(frozen=True)
class Status:
    """`pid` and `url` are None unless the server is running."""

    running: bool
    home: Path
    version: int
    pid: int | None
    url: str | None
    log: Path


class EmbeddedServer:
    """A PostgreSQL server that only the caller can reach. It runs on after the caller exits.

    Args:
        home: The folder for its data and log; by default PGOMICS_HOME, else the user's data folder.
        version: The major version, 15 to 18; by default PGOMICS_POSTGRES_VERSION, else that of the
            data already in `home`, else the newest.
    """

    def __init__(self, home: Path | str | None = None, version: int | None = None) -> None:
        self.home = Path(home or default_home()).expanduser().resolve()
        self.data = self.home / "data"
        self.log = self.home / "server.log"
        # One is held while starting or stopping; the other by every process of a live server.
        self._control_lock = self.home / "control.lock"
        self._alive_lock = self.home / "alive.lock"
        self._wanted_version = _checked_version(version)

    @property
    def version(self) -> int:
        """The major version of the data, or the one that a first start will use."""
        with self._reporting_os_errors(), suppress(FileNotFoundError):
            return int((self.data / "PG_VERSION").read_text())
        return self._wanted_version or DEFAULT_VERSION

    @property
    def url(self) -> str:
        """A superuser's libpq URL, the same from one start to the next."""
        with self._reporting_os_errors():
            return f"postgresql://{SUPERUSER}@/postgres?host={self._socket_folder()}&port={PORT}"

    def program(self, name: str) -> Path:
        """The path of one of PostgreSQL's programs, such as psql or pg_dump."""
        with self._reporting_os_errors():
            path = self._installed_runtime().program(name)
        if not path.exists():
            raise NotFound(f'the embedded server has no program "{name}"')
        return path

    def status(self) -> Status:
        with self._reporting_os_errors():
            pid = self._postmaster_pid()
        url = self.url if pid else None
        return Status(pid is not None, self.home, self.version, pid, url, self.log)

    def start(self) -> "EmbeddedServer":
        """Return once the server takes connections, after fetching and creating it if need be."""
        if self._wanted_version not in (None, self.version):
            raise ServerError(
                f'"{self.home}" holds data of PostgreSQL {self.version}, '
                f"not {self._wanted_version}",
                hint="Set PGOMICS_HOME to another folder, or unset PGOMICS_POSTGRES_VERSION.",
            )
        with self._reporting_os_errors():
            if not self._is_ready():
                with locked(self._control_lock):
                    self._bring_up()
        return self

    def stop(self) -> None:
        """End all sessions, and return once the server is down. The data stays."""
        with self._reporting_os_errors():
            if self._alive_lock.exists():
                with locked(self._control_lock):
                    self._shut_down()

    def is_alive(self) -> bool:
        """Whether any of its processes exists; unlike `status`, also during a restart."""
        return is_locked(self._alive_lock)

    def keep_companion(self, name: str, command: Sequence[str]) -> None:
        """Start a background process as the caller, unless the one of that name still runs."""
        lock = self.home / f"{name}.lock"
        with self._reporting_os_errors(), locked(self._control_lock):
            if not is_locked(lock):
                with locked(lock) as held:
                    launch_detached(self.log, args=command, pass_fds=[held])

    def _bring_up(self) -> None:
        if self._postmaster_pid() and not (self._socket_folder() / _SOCKET_NAME).exists():
            self._shut_down()  # Something cleared /tmp; only a restart brings the socket back.
        self._wait_until(self._is_ready_or_gone, "start")
        if self._is_ready():
            return
        self._launch()
        self._wait_until(self._is_ready_or_gone, "start")
        if not self._is_ready():
            last_lines = self.log.read_text(errors="replace").splitlines()[-5:]
            raise ServerError(
                "the embedded server did not start",
                detail="\n".join(last_lines),
                hint=f'Its log is "{self.log}".',
            )

    def _launch(self) -> None:
        runtime, account = self._installed_runtime(), Account.for_data(self.data)
        if not account.can_reach(runtime.program("postgres")):
            raise ServerError(
                f'user {account.uid}, who runs the server, cannot reach "{runtime.cache}"',
                hint="Set PGOMICS_CACHE to a folder that every user can read.",
            )
        cluster = Cluster(self.data, runtime, account)
        if not self.data.exists():
            cluster.create()
        elif not (self.data / "PG_VERSION").exists():
            raise ServerError(
                f'"{self.data}" is not a PostgreSQL data folder',
                hint="Set PGOMICS_HOME to a new or empty folder.",
            )
        sockets = self._socket_folder()
        account.make_private_folder(sockets)
        account.make_private_folder(runtime.code_cache(account.uid))
        with locked(self._alive_lock) as alive:
            # No old process lives, but PostgreSQL would believe these files if their process id
            # had been reused, or belonged to a zombie.
            (self.data / "postmaster.pid").unlink(missing_ok=True)
            (sockets / f"{_SOCKET_NAME}.lock").unlink(missing_ok=True)
            cluster.launch(sockets, self.log, alive)

    def _shut_down(self) -> None:
        if pid := self._postmaster_pid():
            # A fast shutdown that meets the start of crash recovery can hang; an immediate one
            # only leaves recovery to the next start.
            os.kill(pid, signal.SIGINT if self._is_ready() else signal.SIGQUIT)
        self._wait_until(lambda: not self.is_alive(), "stop")
        with suppress(OSError):
            self._socket_folder().rmdir()

    def _installed_runtime(self) -> Runtime:
        if sys.platform not in ("linux", "darwin"):
            raise NotSupported(
                f"the embedded server does not run on {sys.platform}",
                hint="Set PGOMICS_URL to another server, such as the one of docker-compose.yml.",
            )
        runtime = Runtime(cache_folder(self.home), self.version)
        runtime.install()
        return runtime

    def _socket_folder(self) -> Path:
        """Not in the home: a socket's path has about 100 bytes, and the home may be unreachable.

        The random part tells a home from an earlier one at its path; the path, from its copies.
        """
        identity = self.home / "identity"
        if not identity.is_symlink():
            self.home.mkdir(mode=0o711, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                identity.symlink_to(os.urandom(16).hex())  # Created and filled in one step.
        digest = hashlib.sha256(bytes(self.home / identity.readlink())).hexdigest()
        return Path(f"/tmp/pgomics-{digest[:16]}")

    def _postmaster_pid(self) -> int | None:
        if not self.is_alive():
            return None
        try:
            pid = int((self.data / "postmaster.pid").read_bytes().splitlines()[0])
            os.kill(pid, 0)
        except (FileNotFoundError, IndexError, ProcessLookupError):
            return None
        return pid

    def _is_ready(self) -> bool:
        sockets = self._socket_folder()
        is_ours = Account.for_data(self.data).has_private_folder(sockets)
        return is_ours and takes_connections(sockets / _SOCKET_NAME, SUPERUSER)

    def _is_ready_or_gone(self) -> bool:
        return self._is_ready() or not self.is_alive()

    def _wait_until(self, condition: Callable[[], bool], action: str) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise ServerError(
                    f"the embedded server did not {action} within {_PATIENCE_SECONDS} s",
                    hint=f'Its log is "{self.log}".',
                )
            time.sleep(0.01)

    @contextmanager
    def _reporting_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ServerError(
                f'cannot use "{error.filename or self.home}": {error.strerror}',
                hint="PGOMICS_HOME and PGOMICS_CACHE must name folders that you can write to.",
            ) from error


def _checked_version(version: int | None) -> int | None:
    wanted = str(version or os.environ.get("PGOMICS_POSTGRES_VERSION", ""))
    if wanted and wanted not in map(str, RELEASES):
        raise InvalidArgument(
            f'the embedded server has no PostgreSQL version "{wanted}"',
            hint=f"Choose one from {min(RELEASES)} to {max(RELEASES)}.",
        )
    return int(wanted) if wanted else None

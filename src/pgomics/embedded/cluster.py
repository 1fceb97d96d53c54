"""Runs PostgreSQL's programs on a data folder, as the server's user."""

import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pgomics.embedded.account import Account
from pgomics.embedded.runtime import Runtime
from pgomics.embedded.settings import configuration_text
from pgomics.errors import ServerError

SUPERUSER = "postgres"
PORT = 5432  # Only part of the socket's name.


def launch_detached(log: Path, **options: Any) -> None:
    """Start a process that outlives the caller, with these arguments of `subprocess.Popen`."""
    with open(log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        process = subprocess.Popen(
            **options,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # Leaves no zombie.


@dataclass(frozen=True)
class Cluster:
    data: Path
    runtime: Runtime
    account: Account

    def create(self) -> None:
        """Make the data folder; it appears whole or not at all."""
        draft = self.data.with_name(f"{self.data.name}.pgomics-draft")
        shutil.rmtree(draft, ignore_errors=True)
        self.account.make_private_folder(draft)
        options = [f"--username={SUPERUSER}", "--encoding=UTF8", "--locale=C"]
        # The socket's folder is what keeps other users out.
        options += ["--auth-local=trust", "--auth-host=reject"]
        if self.runtime.version >= 18:
            options.append("--no-data-checksums")
        self._run(draft, '"$@"', str(self.runtime.program("initdb")), *options)
        self._run(draft, 'cat >> "$PGDATA/postgresql.conf"', text="include 'pgomics.conf'\n")
        draft.rename(self.data)

    def launch(self, sockets: Path, log: Path, lock: int) -> None:
        """Start the postmaster, in a session of its own. It and its children inherit `lock`."""
        self._run(self.data, 'cat > "$PGDATA/pgomics.conf"', text=configuration_text())
        command = [
            str(self.runtime.program("postgres")),
            f"--port={PORT}",
            "--listen_addresses=",
            f"--unix_socket_directories={sockets}",
            "--unix_socket_permissions=0700",
        ]
        with self._shell(self.data, 'exec "$@"', *command, inherit=(lock,)) as options:
            launch_detached(log, **options)

    def _run(self, folder: Path, script: str, *arguments: str, text: str = "") -> None:
        with self._shell(folder, script, *arguments) as options:
            done = subprocess.run(**options, input=text, capture_output=True, text=True)
        if done.returncode != 0:
            raise ServerError(f'could not set up "{self.data}"', detail=done.stderr.strip())

    @contextmanager
    def _shell(
        self, folder: Path, script: str, *arguments: str, inherit: tuple[int, ...] = ()
    ) -> Iterator[dict[str, Any]]:
        """Arguments of `subprocess.Popen` for a shell script that finds `folder` as $PGDATA."""
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if not self.account.can_reach(folder):
                # The folder is this user's, but lies in one that is not, such as /root. Linux
                # names an open folder without its parents, so they can stay closed.
                script = f"PGDATA=/proc/$$/fd/{descriptor}; {script}"
                inherit = (*inherit, descriptor)
            yield {
                "args": ["/bin/sh", "-c", script, "sh", *arguments],
                "env": {
                    **self.runtime.environment(),
                    "PGDATA": str(folder),
                    "PGOMICS_CODE_CACHE": str(self.runtime.code_cache(self.account.uid)),
                },
                "pass_fds": inherit,
                **self.account.process_options(),
            }
        finally:
            os.close(descriptor)

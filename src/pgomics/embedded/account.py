"""The operating-system user that the server runs as. PostgreSQL refuses to run as root."""

import os
import pwd
import stat
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pgomics.errors import ServerError

_USERS_FOR_ROOT = ("pgomics", "nobody")


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def for_data(cls, data: Path) -> "Account":
        """The caller; for root, the owner of the data, or an unprivileged user if there is none."""
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        if data.exists():
            owner = data.stat()
            return cls(owner.st_uid, owner.st_gid)
        for name in _USERS_FOR_ROOT:
            try:
                user = pwd.getpwnam(name)
            except KeyError:
                continue
            return cls(user.pw_uid, user.pw_gid)
        raise ServerError(
            "there is no unprivileged user to run the server as",
            hint="Create one with: useradd --system pgomics",
        )

    @property
    def is_caller(self) -> bool:
        return self.uid == os.geteuid()

    def process_options(self) -> dict[str, Any]:
        """Arguments of `subprocess.Popen` that run a program as this user."""
        if self.is_caller:
            return {}
        return {"user": self.uid, "group": self.gid, "extra_groups": [], "cwd": "/"}

    def can_reach(self, path: Path) -> bool:
        if self.is_caller:
            return True
        probe = ["/bin/sh", "-c", 'test -x "$0"', str(path)]
        return subprocess.run(probe, **self.process_options()).returncode == 0

    def make_private_folder(self, path: Path) -> None:
        """Create a folder that only this user can enter, or check that the one there is such."""
        path.mkdir(mode=0o700, exist_ok=True)
        if not self.is_caller and path.lstat().st_uid == os.geteuid():
            os.chown(path, self.uid, self.gid, follow_symlinks=False)
        if not self.has_private_folder(path):
            raise ServerError(
                f'"{path}" is not a private folder of user {self.uid}',
                detail="Other users could reach the server through it.",
                hint="Remove it, and start the server again.",
            )

    def has_private_folder(self, path: Path) -> bool:
        try:
            found = path.lstat()
        except FileNotFoundError:
            return False
        return stat.S_ISDIR(found.st_mode) and found.st_uid == self.uid and not found.st_mode & 0o77

"""Where the server's files go unless the caller says otherwise."""

import os
from pathlib import Path

from pgomics.embedded.account import Account
from pgomics.errors import ServerError

_LONGEST_CACHE_PATH = 200


def default_home() -> Path:
    if chosen := os.environ.get("PGOMICS_HOME"):
        return Path(chosen)
    if os.geteuid() == 0:
        return Path("/var/lib/pgomics")
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "pgomics"


def cache_folder(home: Path) -> Path:
    """The folder for runtimes: the user's cache folder, or the next best place that will do."""
    if chosen := os.environ.get("PGOMICS_CACHE"):
        folder = Path(chosen).expanduser().resolve()
        if not _suits_a_runtime(folder):
            raise ServerError(
                f'PGOMICS_CACHE is "{folder}", where the server cannot run',
                hint=f"Choose a path of at most {_LONGEST_CACHE_PATH} ASCII characters.",
            )
        return folder
    # Root's own folder is closed to the user that the server runs as.
    caches = "/var/cache" if os.geteuid() == 0 else os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    for folder in (Path(os.path.abspath(os.path.expanduser(caches)), "pgomics"), home / "cache"):
        nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        if os.access(nearest, os.W_OK) and _suits_a_runtime(folder):
            return folder
    last_resort = Path(f"/var/tmp/pgomics-{os.geteuid()}")
    Account(os.geteuid(), os.getegid()).make_private_folder(last_resort)
    return last_resort


def _suits_a_runtime(folder: Path) -> bool:
    """conda-forge's programs have room for a prefix of 255 bytes, and in the C locale PL/Python
    reads the paths of its libraries as ASCII."""
    return len(str(folder)) <= _LONGEST_CACHE_PATH and str(folder).isascii()

"""Where the server's files go unless the caller says otherwise."""

import os
from pathlib import Path


def default_home() -> Path:
    if chosen := os.environ.get("PGOMICS_HOME"):
        return Path(chosen)
    if os.geteuid() == 0:
        return Path("/var/lib/pgomics")
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "pgomics"


def cache_folder(home: Path) -> Path:
    """The folder for runtimes. A user with no cache folder to write to gets one in `home`."""
    if chosen := os.environ.get("PGOMICS_CACHE"):
        return Path(chosen).expanduser().resolve()
    # Root's own folder is closed to the user that the server runs as.
    caches = "/var/cache" if os.geteuid() == 0 else os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    usual = Path(os.path.abspath(os.path.expanduser(caches)), "pgomics")
    nearest = next(folder for folder in (usual, *usual.parents) if os.path.exists(folder))
    return usual if os.access(nearest, os.W_OK) else home / "cache"

"""Installs conda-forge packages: `python fetch.py PREFIX DOWNLOADS SPEC...`.

It is a process of its own because it needs a umask and an event loop that the caller may not have.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def fetch(prefix: Path, downloads: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty()
    )


if __name__ == "__main__":
    try:
        asyncio.run(fetch(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    except Exception as error:  # rattler's exceptions share no base class.
        print(error)
        sys.exit(1)
    os._exit(0)  # rattler's threads now and then crash an interpreter that is shutting down.

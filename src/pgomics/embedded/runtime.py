"""PostgreSQL, Python and the numerical libraries, in a cache that all of a user's homes share."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pgomics.embedded.locks import locked
from pgomics.errors import ServerError

RELEASES = {15: "15.18", 16: "16.14", 17: "17.10", 18: "18.4"}
DEFAULT_VERSION = 18

_LIBRARIES = (
    "python 3.12.*",
    "numpy 2.5.*",
    "scipy 1.18.*",
    "numba 0.68.*",
    "threadpoolctl 3.*",
    "libblas * *openblas",
    # The OpenMP build ignores a thread limit set from another thread. macOS has no other.
    "libopenblas 0.3.* *pthreads*" if sys.platform == "linux" else "libopenblas 0.3.*",
)

# By default glibc returns each block's buffer to the kernel and faults the next one in afresh,
# which doubles the time to read a matrix.
_MALLOC_TUNABLES = f"glibc.malloc.mmap_threshold={32 << 20}:glibc.malloc.trim_threshold={64 << 20}"


def _digest(specs: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(specs).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Runtime:
    cache: Path
    version: int

    @property
    def specs(self) -> list[str]:
        release = RELEASES[self.version]
        return [f"postgresql =={release}", f"postgresql-plpython =={release}", *_LIBRARIES]

    @property
    def prefix(self) -> Path:
        return self.cache / f"postgresql-{self.version}-{_digest(self.specs)}"

    def program(self, name: str) -> Path:
        return self.prefix / "bin" / name

    def code_cache(self, uid: int) -> Path:
        """Where backends that run as `uid` keep the code they compile, whatever their version."""
        return self.cache / f"code-{_digest(_LIBRARIES)}-{uid}"

    def environment(self) -> dict[str, str]:
        """For the runtime's programs: none of the caller's Python, libpq or secret variables."""
        return {
            **{k: v for k, v in os.environ.items() if k.startswith("OPENBLAS_")},
            "PATH": f"{self.prefix / 'bin'}{os.pathsep}{os.defpath}",
            "LC_ALL": "C",
            "PYTHONNOUSERSITE": "1",
            "GLIBC_TUNABLES": _MALLOC_TUNABLES,
        }

    def install(self) -> None:
        """Download and unpack the runtime, unless that has been done."""
        complete = self.prefix / ".complete"
        if complete.exists():
            return
        if not self.cache.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            self.cache.chmod(0o755)
        with locked(self.cache / "install.lock") as lock:
            if complete.exists():
                return
            # Programs have the prefix written into them, so it cannot be built elsewhere and moved.
            shutil.rmtree(self.prefix, ignore_errors=True)
            self._fetch(lock)
            self._compile_bytecode()
            complete.touch()

    def _fetch(self, lock: int) -> None:
        release = RELEASES[self.version]
        print(f"Fetching PostgreSQL {release} into {self.cache} (once)", file=sys.stderr)
        script = Path(__file__).with_name("fetch.py")
        fetched = subprocess.run(
            [sys.executable, "-P", script, self.prefix, self.cache / "downloads", *self.specs],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            umask=0o022,
            pass_fds=[lock],
        )
        if fetched.returncode != 0:
            raise ServerError(
                f"could not fetch PostgreSQL {release} from conda-forge",
                detail=fetched.stdout.strip() or f"It ended with status {fetched.returncode}.",
                hint="Check the network and the free space, or set PGOMICS_URL to another server.",
            )

    def _compile_bytecode(self) -> None:
        """The server's user may not write here, and would compile each module on each import."""
        arguments = ["-m", "compileall", "-qq", "-j0", "-x", "/tests?/"]
        subprocess.run(
            [self.program("python"), *arguments, *self.prefix.glob("lib/python3.??")],
            env=self.environment(),
            capture_output=True,
            umask=0o022,
        )

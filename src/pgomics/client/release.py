"""The files that the installer puts into a server, and the hash that names them."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).parent.parent
_SERVER_SIDE = ("kernels", "sqlgen", "operations", "backend")
# A wheel carries sql/ and migrations/ inside the package; a checkout has them at its top.
DATA = _PACKAGE if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent.parent


class Package(NamedTuple):
    name: str
    digest: str
    files: dict[str, str]


@cache
def server_packages() -> list[Package]:
    sources = {"pgomics": [_PACKAGE / "__init__.py", _PACKAGE / "errors.py"]}
    for top in _SERVER_SIDE:
        for marker in sorted((_PACKAGE / top).rglob("__init__.py")):
            name = ".".join(marker.parent.relative_to(_PACKAGE.parent).parts)
            sources[name] = sorted(marker.parent.glob("*.py"))
    # How kernels are compiled is part of every package that has some.
    compiler = (_PACKAGE / "kernels" / "jit.py").read_text("utf-8")
    packages = []
    for name, paths in sources.items():
        files = {path.name: path.read_text("utf-8") for path in paths}
        packages.append(Package(name, _digest([files, compiler]), files))
    return packages


def compiled_modules() -> list[str]:
    return [
        f"{package.name}.{file.removesuffix('.py')}"
        for package in server_packages()
        for file, source in package.files.items()
        if "\n@kernel(" in source
    ]


def sql_scripts(*, plpython: bool) -> list[Path]:
    variant = DATA / "sql" / ("plpython" if plpython else "hosted")
    return sorted([*(DATA / "sql").glob("*.sql"), *variant.glob("*.sql")], key=lambda p: p.name)


@cache
def release_digest() -> str:
    scripts = sorted([*DATA.glob("sql/**/*.sql"), *DATA.glob("migrations/**/*.py")])
    packages = [package.digest for package in server_packages()]
    return _digest([packages, [path.read_text("utf-8") for path in scripts]])


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:20]

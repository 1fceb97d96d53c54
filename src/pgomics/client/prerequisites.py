"""What a server needs before pgomics goes in, and how to add what it lacks."""

import json
from typing import Any

import psycopg

from pgomics.errors import PermissionDenied, ServerError

_OLDEST_POSTGRES = 15
_OLDEST_PYTHON = (3, 11)
_OLDEST_PACKAGES = {"numpy": (1, 24), "scipy": (1, 10), "numba": (0, 56), "threadpoolctl": (3, 1)}
_WITHOUT = "Or pass --no-plpython, and the driver will run the analyses."

_PROBE = """
CREATE FUNCTION pg_temp.pgomics_probe(packages text[]) RETURNS text LANGUAGE plpython3u AS $$
import importlib, json, os, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
found = {"python": sys.version_info[:2], "prefix": sys.prefix}
for package in packages:
    try:
        found[package] = importlib.import_module(package).__version__
    except ImportError:
        found[package] = None
return json.dumps(found)
$$
"""


def check_server(connection: psycopg.Connection[Any]) -> bool:
    """Refuse a server that cannot hold pgomics. Returns whether the role is a superuser."""
    major = connection.info.server_version // 10_000
    if major < _OLDEST_POSTGRES:
        raise ServerError(f"pgomics needs PostgreSQL {_OLDEST_POSTGRES} or later, not {major}")
    encoding = connection.info.parameter_status("server_encoding")
    if encoding != "UTF8":
        raise ServerError(
            f"pgomics needs a database in UTF8, not {encoding}",
            hint="Make one with: CREATE DATABASE name ENCODING UTF8 TEMPLATE template0",
        )
    return connection.info.parameter_status("is_superuser") == "on"


def enable_plpython(connection: psycopg.Connection[Any]) -> dict[str, Any]:
    """Returns the versions of its Python and packages."""
    if not check_server(connection):
        raise PermissionDenied(
            "only a superuser can install pgomics with PL/Python",
            hint=f"Connect as one. {_WITHOUT}",
        )
    available = "SELECT 1 FROM pg_available_extensions WHERE name = 'plpython3u'"
    if not connection.execute(available).fetchone():
        major = connection.info.server_version // 10_000
        raise ServerError(
            "this server has no PL/Python",
            hint=f"On its machine, run: apt-get install postgresql-plpython3-{major}"
            f" (Debian, Ubuntu), or dnf install postgresql{major}-plpython3. {_WITHOUT}",
        )
    connection.execute("CREATE EXTENSION IF NOT EXISTS plpython3u")
    connection.execute(_PROBE)
    ((answer,),) = connection.execute("SELECT pg_temp.pgomics_probe(%s)", [list(_OLDEST_PACKAGES)])
    connection.execute("DROP FUNCTION pg_temp.pgomics_probe")
    found: dict[str, Any] = json.loads(answer)
    check_python(found)
    return found


def check_python(found: dict[str, Any]) -> None:
    python = _dotted(found["python"])
    if tuple(found["python"]) < _OLDEST_PYTHON:
        raise ServerError(
            f"this server's PL/Python runs Python {python}, and pgomics needs"
            f" {_dotted(_OLDEST_PYTHON)} or later",
            hint=f"Use a server built with a later Python. {_WITHOUT}",
        )
    lacking = {
        package: f"{package}>={_dotted(oldest)}"
        for package, oldest in _OLDEST_PACKAGES.items()
        if not found[package] or tuple(map(int, found[package].split(".")[:2])) < oldest
    }
    if lacking:
        raise ServerError(
            f"this server's Python lacks {', '.join(lacking.values())}",
            detail=f"PL/Python runs Python {python} from {found['prefix']}.",
            hint=f"On its machine, run: apt-get install {' '.join(f'python3-{p}' for p in lacking)}"
            f" (Debian, Ubuntu), or {found['prefix']}/bin/python{python} -m pip install"
            f" {' '.join(map(repr, lacking.values()))}",
        )


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))

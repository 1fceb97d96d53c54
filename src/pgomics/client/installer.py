"""Installs, upgrades and removes pgomics in a database, each in one transaction."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import psycopg

from pgomics import __version__
from pgomics.client import release
from pgomics.client.catalog import read_signatures
from pgomics.client.prerequisites import check_server, enable_plpython
from pgomics.client.server_errors import our_errors
from pgomics.errors import ServerError, quoted_list
from pgomics.sqlgen.wrappers import wrapper

_SCHEMAS = ("omics", "omics_internal", "omics_store", "omics_sealed")
_INSTALL_LOCK = int.from_bytes(b"pgomics")

_PREPARE = """
DO $$ BEGIN
    IF to_regrole('omics_user') IS NULL THEN
        CREATE ROLE omics_user NOLOGIN;
    END IF;
END $$;
CREATE SCHEMA IF NOT EXISTS omics;
CREATE SCHEMA IF NOT EXISTS omics_internal;
CREATE SCHEMA IF NOT EXISTS omics_store;
CREATE SCHEMA IF NOT EXISTS omics_sealed;
COMMENT ON SCHEMA omics IS 'pgomics: gene-expression analytics';
"""
_GRANT = """
GRANT USAGE ON SCHEMA omics, omics_internal, omics_store TO omics_user;
GRANT SELECT ON ALL TABLES IN SCHEMA omics, omics_internal TO omics_user;
"""
_REPLACEABLE = """
SELECT format('DROP %s %s', kind, name) FROM (
    SELECT oid, pronamespace, 'ROUTINE', oid::regprocedure::text FROM pg_proc
    UNION ALL
    SELECT oid, relnamespace, 'VIEW', oid::regclass::text FROM pg_class WHERE relkind = 'v'
) AS object (oid, schema, kind, name)
WHERE schema IN (to_regnamespace('omics'), to_regnamespace('omics_internal'))
ORDER BY oid DESC
"""


class Installation(NamedTuple):
    release: str
    digest: str
    plpython: bool


def read_installation(connection: psycopg.Connection[Any]) -> Installation | None:
    if connection.execute("SELECT to_regnamespace('omics_internal')").fetchone() == (None,):
        return None
    row = connection.execute(
        "SELECT release, digest, plpython FROM omics_internal.installation"
    ).fetchone()
    return Installation(*row) if row else None


def install(url: str, *, plpython: bool | None = None, compile: bool = True) -> Installation:
    """Install or upgrade pgomics. Running it again changes nothing.

    Args:
        url: A libpq URL or connection string.
        plpython: Whether analyses run in the server; otherwise the driver runs them. By default
            as installed before, or else whether the role is a superuser.
        compile: Compile the kernels now, so that no query waits for that.
    """
    with our_errors(), psycopg.connect(url, autocommit=True) as connection:
        installed = _install(connection, plpython)
    if compile and installed.plpython:
        compile_kernels(url)
    return installed


def compile_kernels(url: str) -> None:
    def compile_module(module: str) -> None:
        with our_errors(), psycopg.connect(url, autocommit=True) as connection:
            connection.execute("SET statement_timeout = 0")
            connection.execute("SELECT omics_internal.compile(%s)", [module])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(compile_module, release.compiled_modules()))


def uninstall(url: str, *, drop_data: bool = False) -> None:
    """Remove pgomics, with any views that use it. The role omics_user stays."""
    with our_errors(), psycopg.connect(url) as connection:
        if read_installation(connection) and not drop_data:
            tables = connection.execute(
                "SELECT tablename FROM pg_tables WHERE schemaname = 'omics_store'"
            ).fetchall()
            used = [
                table
                for (table,) in tables
                if connection.execute(f"SELECT 1 FROM omics_store.{table} LIMIT 1").fetchone()
            ]
            if used:
                raise ServerError(
                    "pgomics holds data in this database",
                    detail=f"There are rows in {quoted_list(used)}.",
                    hint="Pass --drop-data to delete it all.",
                )
        connection.execute(f"DROP SCHEMA IF EXISTS {', '.join(_SCHEMAS)} CASCADE")


def _install(connection: psycopg.Connection[Any], plpython: bool | None) -> Installation:
    with connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        connection.execute("SET LOCAL search_path = pg_catalog, pg_temp")
        connection.execute("SET LOCAL check_function_bodies = off")
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [_INSTALL_LOCK])
        is_superuser = check_server(connection)
        before = read_installation(connection)
        if plpython is None:
            plpython = before.plpython if before else is_superuser
        wanted = Installation(__version__, release.release_digest(), plpython)
        if before == wanted:
            return wanted
        if plpython:
            enable_plpython(connection)
        connection.execute(_PREPARE)
        _drop_unused_routines(connection)
        _migrate(connection)
        _store_packages(connection, plpython=plpython)
        for script in release.sql_scripts(plpython=plpython):
            connection.execute(script.read_text("utf-8"))
        _bind_operations(connection, plpython=plpython)
        connection.execute(_GRANT)
        connection.execute("DELETE FROM omics_internal.installation")
        connection.execute("INSERT INTO omics_internal.installation VALUES (%s, %s, %s)", wanted)
    return wanted


def _drop_unused_routines(connection: psycopg.Connection[Any]) -> None:
    """Clear the way for new signatures. What a user's view depends on is replaced in place."""
    dropped_any = True
    while dropped_any:
        dropped_any = False
        for (drop,) in connection.execute(_REPLACEABLE).fetchall():
            try:
                with connection.transaction():
                    connection.execute(drop)
                dropped_any = True
            except psycopg.errors.DependentObjectsStillExist:
                continue


def _migrate(connection: psycopg.Connection[Any]) -> None:
    import sqlalchemy
    from alembic import command, config, util

    settings = config.Config()
    settings.set_main_option("script_location", str(release.DATA / "migrations").replace("%", "%%"))
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: _Borrowed(connection),
        poolclass=sqlalchemy.StaticPool,
        use_native_hstore=False,
        execution_options={"no_parameters": True},
    )
    try:
        with engine.connect() as borrowed:
            settings.attributes["connection"] = borrowed
            command.upgrade(settings, "head")
    except sqlalchemy.exc.DBAPIError as error:
        raise (error.orig or error) from None
    except util.CommandError as error:
        raise ServerError(
            "this database was set up by a later release of pgomics",
            detail=str(error),
            hint="Upgrade the pgomics Python package.",
        ) from None


class _Borrowed:
    """The installer's connection as SQLAlchemy sees it: its transaction is not theirs to end."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def __getattr__(self, name: str) -> Any:
        if name in ("commit", "rollback", "close"):
            return lambda: None
        return getattr(self._connection, name)


def _store_packages(connection: psycopg.Connection[Any], *, plpython: bool) -> None:
    connection.execute("DELETE FROM omics_internal.package")
    if plpython:
        connection.cursor().executemany(
            "INSERT INTO omics_internal.package VALUES (%s, %s, %s)",
            [
                (name, digest, json.dumps(files))
                for name, digest, files in release.server_packages()
            ],
        )


def _bind_operations(connection: psycopg.Connection[Any], *, plpython: bool) -> None:
    """Give each function declared `AS 'operation module.function'` its real body."""
    declared = connection.execute(
        """SELECT proname::text, substring(prosrc FROM '^operation (.+)$'),
                  count(*) OVER (PARTITION BY proname)
           FROM pg_proc WHERE pronamespace = 'omics'::regnamespace"""
    ).fetchall()
    if overloaded := sorted({name for name, _, count in declared if count > 1}):
        raise ServerError(
            f"the arguments of {quoted_list(overloaded)} have changed, and views depend on them",
            hint="Drop those views, install again, and create them again.",
        )
    signatures = read_signatures(connection)
    connection.execute("DELETE FROM omics_internal.operation")
    for name, target, _ in declared:
        if target:
            connection.execute(wrapper(signatures[name], plpython=plpython))
            connection.execute(
                "INSERT INTO omics_internal.operation VALUES (%s, %s, %s)",
                [name, target, json.dumps(signatures[name].columns)],
            )

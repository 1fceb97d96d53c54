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
from pgomics.client.upgrade import drop_unused_routines, keeping_views, users_objects
from pgomics.errors import PermissionDenied, ServerError, quoted_list
from pgomics.sqlgen.quoting import identifier
from pgomics.sqlgen.wrappers import wrapper

_SCHEMAS = ("omics", "omics_internal", "omics_store", "omics_sealed", "omics_role")
_INSTALL_LOCK = int.from_bytes(b"pgomics")

_PREPARE = """
DO $$ BEGIN
    IF to_regrole('omics_user') IS NULL THEN
        CREATE ROLE omics_user NOLOGIN;
    END IF;
EXCEPTION WHEN unique_violation THEN
    NULL;  -- An installation into another database was first.
END $$;
CREATE SCHEMA IF NOT EXISTS omics;
CREATE SCHEMA IF NOT EXISTS omics_internal;
CREATE SCHEMA IF NOT EXISTS omics_store;
CREATE SCHEMA IF NOT EXISTS omics_sealed;
COMMENT ON SCHEMA omics IS 'pgomics: gene-expression analytics';
"""
_OTHER_INSTALLER = """
SELECT pg_get_userbyid(nspowner) FROM pg_namespace
WHERE nspname = 'omics_internal' AND NOT pg_has_role(nspowner, 'USAGE')
"""
_UNSCHEDULE = """
DO $$ BEGIN
    PERFORM cron.unschedule(jobid) FROM cron.job
    WHERE jobname LIKE 'pgomics: %' AND database = current_database();
EXCEPTION WHEN insufficient_privilege THEN
    NULL;  -- Then the installer could not let anyone use pg_cron either.
END $$
"""


class Installation(NamedTuple):
    release: str
    digest: str
    plpython: bool


def read_installation(connection: psycopg.Connection[Any]) -> Installation | None:
    ((table,),) = connection.execute("SELECT to_regclass('omics_internal.installation')")
    if table is None:
        return None
    row = connection.execute(
        "SELECT release, digest, plpython FROM omics_internal.installation"
    ).fetchone()
    return Installation(*row) if row else None


def check_installation(connection: psycopg.Connection[Any]) -> bool:
    """Refuse a schema that this driver cannot use. Returns whether analyses run in the server."""
    try:
        installed = read_installation(connection)
    except psycopg.errors.InsufficientPrivilege:
        role = connection.info.user
        raise PermissionDenied(
            f'role "{role}" may not use pgomics',
            hint=f"Ask an administrator for: GRANT omics_user TO {identifier(role)}",
        ) from None
    if installed is None:
        raise ServerError(
            f'pgomics is not installed in database "{connection.info.dbname}"',
            hint="Run: pgomics install --url URL",
        )
    if installed.digest != release.release_digest():
        raise ServerError(
            "the driver and the server's omics schema do not match",
            detail=f"The driver is {__version__} ({release.release_digest()}),"
            f" the schema {installed.release} ({installed.digest}).",
            hint="Upgrade the schema with pgomics install --url URL, or use the matching driver.",
        )
    return installed.plpython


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


def uninstall(url: str, *, drop_data: bool = False) -> bool:
    """Remove pgomics, and say whether it was there. The role omics_user stays.

    Args:
        url: A libpq URL or connection string.
        drop_data: Go ahead even if that deletes stored data, or views that use pgomics.
    """
    with our_errors(), psycopg.connect(url) as connection:
        if _begin_change(connection) is None:
            return False
        if not drop_data:
            _check_unused(connection)
        if connection.execute("SELECT 1 FROM pg_extension WHERE extname = 'pg_cron'").fetchone():
            connection.execute(_UNSCHEDULE)
        servers = "SELECT srvname FROM pg_foreign_server WHERE srvname ~ '^pgomics_shard_[0-9]+$'"
        for (server,) in connection.execute(servers).fetchall():
            connection.execute(f"DROP SERVER {server} CASCADE")
        connection.execute(f"DROP SCHEMA IF EXISTS {', '.join(_SCHEMAS)} CASCADE")
    return True


def _begin_change(connection: psycopg.Connection[Any]) -> Installation | None:
    """Wait for any other installer, and give what it has left."""
    connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
    connection.execute("SET LOCAL search_path = pg_catalog, pg_temp")
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [_INSTALL_LOCK])
    for (installer,) in connection.execute(_OTHER_INSTALLER):
        raise PermissionDenied(
            f'pgomics in this database belongs to role "{installer}"',
            hint="Connect as that role, or as a superuser.",
        )
    return read_installation(connection)


def _check_unused(connection: psycopg.Connection[Any]) -> None:
    used = users_objects(connection)
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'omics_store' ORDER BY 1"
    for (name,) in connection.execute(tables).fetchall():
        table = identifier("omics_store", name)
        connection.execute(f"LOCK {table} IN SHARE MODE")  # Waits for a load that is under way.
        if connection.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone():
            used.append(f"the rows of omics_store.{name}")
    if used:
        raise ServerError(
            "pgomics holds data in this database",
            detail=f"Removing it would delete {quoted_list(used)}.",
            hint="Pass --drop-data to delete it all.",
        )


def _install(connection: psycopg.Connection[Any], plpython: bool | None) -> Installation:
    with connection.transaction():
        is_superuser = check_server(connection)
        before = _begin_change(connection)
        connection.execute("SET LOCAL check_function_bodies = off")
        if plpython is None:
            plpython = before.plpython if before else is_superuser
        wanted = Installation(__version__, release.release_digest(), plpython)
        if before is None:
            _check_schemas_are_free(connection)
        if plpython and (is_superuser or before != wanted):
            enable_plpython(connection)
        connection.execute(_PREPARE)
        if before and before.plpython != plpython:
            _upgrade(connection, wanted)  # Frees what users' views hold of the other variant.
        if before != wanted:
            _upgrade(connection, wanted)
        connection.execute((release.DATA / "sql" / "privileges" / "grant.sql").read_text("utf-8"))
    return wanted


def _check_schemas_are_free(connection: psycopg.Connection[Any]) -> None:
    """The installer drops what it finds in them, and whoever owns one could replace our code."""
    taken = connection.execute(
        "SELECT nspname::text FROM pg_namespace WHERE nspname = ANY (%s)", [list(_SCHEMAS)]
    ).fetchone()
    if taken:
        raise ServerError(
            f'this database has a schema "{taken[0]}" that pgomics did not make',
            hint="Rename it with ALTER SCHEMA, or install into another database.",
        )


def _upgrade(connection: psycopg.Connection[Any], wanted: Installation) -> None:
    def run_scripts() -> None:
        for script in release.sql_scripts(plpython=wanted.plpython):
            connection.execute(script.read_text("utf-8"))

    drop_unused_routines(connection)
    _migrate(connection)
    _store_packages(connection, plpython=wanted.plpython)
    with keeping_views(connection, run_scripts):
        run_scripts()
        _bind_operations(connection, plpython=wanted.plpython)
    connection.execute("DELETE FROM omics_internal.installation")
    connection.execute("INSERT INTO omics_internal.installation VALUES (%s, %s, %s)", wanted)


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
        """SELECT proname::text, substring(prosrc FROM '^operation (.+)$')
           FROM pg_proc WHERE pronamespace = 'omics'::regnamespace"""
    ).fetchall()
    signatures = read_signatures(connection)
    connection.execute("DELETE FROM omics_internal.operation")
    for name, target in declared:
        if target:
            connection.execute(wrapper(signatures[name], plpython=plpython))
            connection.execute(
                "INSERT INTO omics_internal.operation VALUES (%s, %s, %s)",
                [name, target, json.dumps(signatures[name].columns)],
            )

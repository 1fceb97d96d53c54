"""Replaces our functions under the views that users have built on them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from pgomics.client.catalog import read_signatures
from pgomics.errors import ServerError, quoted_list
from pgomics.sqlgen.quoting import identifier
from pgomics.sqlgen.wrappers import Signature

_REPLACEABLE = """
SELECT format('DROP %s %s', kind, name) FROM (
    SELECT oid, pronamespace, 'ROUTINE', oid::regprocedure::text FROM pg_proc
    UNION ALL
    SELECT oid, relnamespace, 'VIEW', oid::regclass::text FROM pg_class WHERE relkind = 'v'
) AS object (oid, schema, kind, name)
WHERE schema IN (to_regnamespace('omics'), to_regnamespace('omics_internal'))
ORDER BY oid DESC
"""
_USERS_OBJECTS = """
SELECT DISTINCT coalesce(r.ev_class::regclass::text, dependent.identity)
FROM pg_depend AS d
LEFT JOIN pg_rewrite AS r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid,
     pg_identify_object(d.refclassid, d.refobjid, 0) AS ours,
     pg_identify_object(d.classid, d.objid, 0) AS dependent
WHERE d.deptype = 'n' AND d.refobjid >= 16384
  AND (ours.identity = 'omics' OR ours.identity ~ '^omics(_internal|_store)?[.]')
  AND ours.identity ^@ %s
  AND dependent.identity !~ '(^| )omics(_internal|_store|_sealed)?[.]'
  OR d.classid = 'pg_class'::regclass AND ours.identity = 'omics' AND %s = ''
     AND d.objid IN (SELECT oid FROM pg_class WHERE relkind <> 'v')
ORDER BY 1
"""


def users_objects(connection: psycopg.Connection[Any], prefix: str = "") -> list[str]:
    """What users have built on those of our objects whose names begin so, or put in our schema."""
    return [name for (name,) in connection.execute(_USERS_OBJECTS, [prefix, prefix])]


def drop_unused_routines(connection: psycopg.Connection[Any]) -> None:
    """Clear the way for new signatures. What a user's view depends on stays."""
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


@contextmanager
def keeping_views(
    connection: psycopg.Connection[Any], declare: Callable[[], None]
) -> Iterator[None]:
    """For a block that declares the new functions, as `declare` does.

    PostgreSQL replaces a function in place only if its signature stays. One that changes is moved
    aside, with the views that use it, and from then on calls its successor.
    """
    old = read_signatures(connection)
    new: dict[str, Signature] = {}
    if old:
        with connection.transaction(force_rollback=True):
            for name in old:
                _move_aside(connection, name)
            declare()
            new = read_signatures(connection)
    changed = [old[n] for n in old if n not in new or new[n].declaration != old[n].declaration]
    for function in changed:
        _check_successor(connection, function, new.get(function.name))
    moved = [(_move_aside(connection, function.name), function) for function in changed]
    yield
    for name, function in moved:
        connection.execute(_forwarder(name, function))


def _move_aside(connection: psycopg.Connection[Any], name: str) -> str:
    function = identifier("omics", name)
    ((number,),) = connection.execute("SELECT %s::regproc::oid", [function])
    aside = f"{name}_{number}"
    connection.execute(f"ALTER FUNCTION {function} RENAME TO {identifier(aside)}")
    connection.execute(f"ALTER FUNCTION {identifier('omics', aside)} SET SCHEMA omics_internal")
    return identifier("omics_internal", aside)


def _check_successor(
    connection: psycopg.Connection[Any], old: Signature, new: Signature | None
) -> None:
    fits = (
        new is not None
        and dict(old.columns).keys() <= dict(new.columns).keys()
        and dict(old.arguments).keys() <= dict(new.arguments).keys()
        and dict(new.arguments).keys() <= dict(old.arguments).keys() | new.defaults.keys()
    )
    if not fits:
        views = users_objects(connection, f"omics.{old.name}(")
        raise ServerError(
            f"this release has no function that can stand in for omics.{old.name}",
            detail=f"It is used by {quoted_list(views)}." if views else None,
            hint="Drop what uses it, and install again.",
        )


def _forwarder(name: str, old: Signature) -> str:
    arguments = ", ".join(
        f"{identifier(argument)} => ${number}"
        for number, (argument, _) in enumerate(old.arguments, 1)
    )
    columns = ", ".join(f"{identifier(column)}::{type_}" for column, type_ in old.columns)
    return f"""
        CREATE OR REPLACE FUNCTION {name}{old.declaration}
        LANGUAGE sql {"STABLE" if old.stable else "VOLATILE"}
        BEGIN ATOMIC
            SELECT {columns or "count(*)"} FROM {identifier("omics", old.name)}({arguments});
        END"""

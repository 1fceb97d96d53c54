"""Small helpers for tests that drive servers and connections."""

import time

import psycopg
from psycopg.conninfo import make_conninfo

from pgomics.embedded import EmbeddedServer


def as_role(url, role):
    return make_conninfo(url, user=role, password=role)


def start_throwaway(home):
    """An embedded server without fsync: only a crash of the machine would tell the difference."""
    server = EmbeddedServer(home).start()
    for statement in ("ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()"):
        value(server.url, statement)
    return server


def value(db, query, *parameters):
    """The first value of a query, on a URL or on the driver's or psycopg's connection."""
    if isinstance(db, str):
        with psycopg.connect(db, autocommit=True) as connection:
            return value(connection, query, *parameters)
    connection = db if isinstance(db, psycopg.Connection) else db._session.connection
    cursor = connection.execute(query, parameters or None)
    row = cursor.fetchone() if cursor.description else None
    return row[0] if row else None


def wait_until(condition, patience=60):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def vertical(table, n_genes=10, n_samples=5):
    """SQL that makes a source table of full rank."""
    return f"""CREATE TABLE {table} AS
               SELECT 'g' || g AS gene, 's' || s AS sample, sin(g ^ 2 * s + s ^ 2) AS value
               FROM generate_series(1, {n_genes}) AS g, generate_series(1, {n_samples}) AS s"""

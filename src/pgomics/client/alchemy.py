"""Working with SQLAlchemy: its engines as connections, our functions as its tables."""

import json
from collections.abc import Mapping
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from pgomics.client.calls import plain_arguments
from pgomics.errors import InvalidArgument
from pgomics.sqlgen.quoting import identifier
from pgomics.sqlgen.wrappers import Signature

_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "text": sa.Text(),
    "integer": sa.Integer(),
    "bigint": sa.BigInteger(),
    "double precision": sa.Double(),
    "boolean": sa.Boolean(),
    "jsonb": postgresql.JSONB(),
}


def connect_through(engine: sa.Engine) -> psycopg.Connection[Any]:
    """A connection of our own, made as the engine makes its connections."""
    if not isinstance(engine, sa.Engine) or engine.dialect.name != "postgresql":
        raise InvalidArgument(f"expected a URL or a PostgreSQL engine, not {engine!r}")
    if engine.driver != "psycopg":
        url = engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
        return psycopg.connect(url, autocommit=True)
    try:
        pooled = engine.raw_connection()
    except sa.exc.DBAPIError as error:
        raise (error.orig or error) from None
    connection: Any = pooled.driver_connection
    pooled.detach()
    connection.commit()
    connection.autocommit = True
    return connection  # type: ignore[no-any-return]


def table_function(signature: Signature, arguments: Mapping[str, Any]) -> sa.TableValuedAlias:
    types = dict(signature.arguments)
    terms = []
    for name, value in plain_arguments(signature, arguments).items():
        if value is not None and types[name] == "jsonb":
            value = json.dumps(value)
        term = sa.text(f"{identifier(name)} => CAST(:value AS {types[name]})")
        terms.append(term.bindparams(sa.bindparam("value", value, unique=True)))
    columns = [sa.column(name, _column_type(type_)) for name, type_ in signature.columns]
    return sa.Function(signature.name, *terms, packagenames=("omics",)).table_valued(*columns)


def _column_type(type_: str) -> sa.types.TypeEngine[Any]:
    if type_.endswith("[]"):
        return postgresql.ARRAY(_column_type(type_.removesuffix("[]")))
    return _TYPES.get(type_, sa.types.NullType())

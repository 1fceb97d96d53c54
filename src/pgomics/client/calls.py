"""Python arguments as the arguments of a SQL function."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import psycopg
from psycopg import sql

from pgomics.errors import InvalidArgument, nearest_hint
from pgomics.sqlgen.quoting import identifier
from pgomics.sqlgen.wrappers import Signature


def plain_arguments(signature: Signature, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments as JSON values, once it is sure that their names are the function's."""
    types = dict(signature.arguments)
    if unknown := [name for name in arguments if name not in types]:
        raise InvalidArgument(
            f'omics.{signature.name} has no argument "{unknown[0]}"',
            hint=nearest_hint(unknown[0], types),
        )
    if absent := [n for n in types if n not in arguments and n not in signature.defaults]:
        raise InvalidArgument(f'omics.{signature.name} needs the argument "{absent[0]}"')
    return {name: _plain(name, value, types[name]) for name, value in arguments.items()}


def complete_arguments(
    signature: Signature, arguments: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    return {**defaults, **plain_arguments(signature, arguments)}


def function_call(
    connection: psycopg.Connection[Any], signature: Signature, arguments: Mapping[str, Any]
) -> str:
    """The call as SQL text, for statements that take no parameters."""
    types = dict(signature.arguments)
    terms = []
    for name, value in plain_arguments(signature, arguments).items():
        if value is not None and types[name] == "jsonb":
            value = json.dumps(value)
        constant = sql.Literal(value).as_string(connection)
        terms.append(f"{identifier(name)} => CAST({constant} AS {types[name]})")
    return f"{identifier('omics', signature.name)}({', '.join(terms)})"


def table_name(connection: psycopg.Connection[Any], name: str) -> str:
    """A table's name as SQL reads it (`results.pairs`, `"My pairs"`), safely quoted."""
    ((parts,),) = connection.execute("SELECT pg_catalog.parse_ident(%s)", [name])
    return identifier(*parts)


def _listed(name: str, item: Any) -> Any:
    if not hasattr(item, "tolist"):
        raise InvalidArgument(f"{name} must hold JSON values, not {item!r}")
    return item.tolist()


def _plain(name: str, value: Any, type_: str) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None:
        return None
    if type_ == "jsonb":  # NumPy's and pandas' values may stand at any depth.
        return json.loads(json.dumps(value, default=lambda item: _listed(name, item)))
    if type_.endswith("[]"):
        if isinstance(value, str) or not isinstance(value, Iterable):
            value = [value]
        element = type_.removesuffix("[]")
        return [_plain(name, item, type_ if np.ndim(item) else element) for item in value]
    if isinstance(value, os.PathLike) or (type_ == "text" and type(value) is int):
        return str(value)
    if type(value) is int and type_ == "double precision":
        return float(value)
    if type(value) is float and not np.isfinite(value):
        return str(value)  # JSON has no such numbers; this is how SQL passes them too.
    if not isinstance(value, str | int | float) or (isinstance(value, str) and "\0" in value):
        raise InvalidArgument(f"{name} must be of type {type_}, not {value!r}")
    return value

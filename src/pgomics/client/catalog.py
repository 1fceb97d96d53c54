"""The signatures of the public functions, read from the server's catalog."""

from typing import Any

import psycopg

from pgomics.errors import NotFound, nearest_hint
from pgomics.sqlgen.wrappers import Field, Signature

_SIGNATURES = """
SELECT p.proname::text, p.proretset, p.provolatile <> 'v', format_type(p.prorettype, NULL),
       format('(%s) RETURNS %s', pg_get_function_arguments(p.oid), pg_get_function_result(p.oid)),
       (SELECT coalesce(json_agg(json_build_array(
                   a.name, format_type(a.type, NULL), coalesce(a.mode, 'i') = 'i',
                   pg_get_function_arg_default(p.oid, a.number::integer)) ORDER BY a.number), '[]')
        FROM unnest(p.proargnames, coalesce(p.proallargtypes, p.proargtypes::oid[]), p.proargmodes)
             WITH ORDINALITY AS a (name, type, mode, number))
FROM pg_proc AS p
WHERE p.pronamespace = 'omics'::regnamespace AND p.prokind = 'f'
"""


def read_signatures(connection: psycopg.Connection[Any]) -> dict[str, Signature]:
    signatures = {}
    for name, returns_set, stable, result, declaration, fields in connection.execute(_SIGNATURES):
        columns = [Field(field, type_) for field, type_, is_input, _ in fields if not is_input]
        signatures[name] = Signature(
            name=name,
            arguments=[Field(field, type_) for field, type_, is_input, _ in fields if is_input],
            defaults={field: default for field, _, _, default in fields if default is not None},
            columns=columns or ([] if result == "void" else [Field(name, result)]),
            returns_set=returns_set,
            stable=stable,
            declaration=declaration,
        )
    return signatures


def find_signature(signatures: dict[str, Signature], function: str) -> Signature:
    if function not in signatures:
        raise NotFound(
            f"function omics.{function} does not exist", hint=nearest_hint(function, signatures)
        )
    return signatures[function]

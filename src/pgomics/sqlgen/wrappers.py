"""The body of a public function that runs an operation."""

from typing import NamedTuple

from pgomics.sqlgen.quoting import identifier, literal

# Between the names of a text[] in a batch. No gene or sample name may contain it.
NAME_SEPARATOR = "\x1f"
# The function that decodes each, and the value that stands for NULL.
_NUMBERS = {"double precision": ("floats", "'NaN'"), "integer": ("integers", "-2147483648")}


class Field(NamedTuple):
    """An argument or a result column, with its type as `format_type` spells it."""

    name: str
    type: str


class Signature(NamedTuple):
    """A function of the schema `omics`, as the catalog describes it."""

    name: str
    arguments: list[Field]
    defaults: dict[str, str]
    columns: list[Field]
    returns_set: bool
    stable: bool
    declaration: str


def wrapper(function: Signature, *, plpython: bool) -> str:
    """The statement that gives `function` its real body."""
    arguments = ",\n".join(
        f"            {literal(name)}, ${number}{'::oid::text' if type_ == 'regclass' else ''}"
        for number, (name, type_) in enumerate(function.arguments, 1)
    )
    columns = ",\n           ".join(
        unnested(f"batch[{number}]", type_) if plpython else f"NULL::{type_}"
        for number, (_, type_) in enumerate(function.columns, 1)
    )
    # WITH ORDINALITY prevents inlining, so that a LIMIT cannot stop a function that stores.
    streams = function.stable and function.returns_set
    result = "AS batch" if streams else "WITH ORDINALITY AS result (batch)"
    prelude = "" if function.stable else "\n    SELECT omics_internal.follow_rename();"
    return f"""\
CREATE OR REPLACE FUNCTION {identifier("omics", function.name)}{function.declaration}
LANGUAGE sql {"STABLE" if function.stable else "VOLATILE"}
BEGIN ATOMIC{prelude}
    SELECT {columns or "count(*)"}
    FROM omics_internal.run({literal(function.name)}, jsonb_build_object(
{arguments}
        ), current_setting('search_path')) {result};
END"""


def unnested(payload: str, type_: str, *, raw: bool = True) -> str:
    """A column of a batch as rows. Unless `raw`, one of numbers is a SQL array already."""
    if type_ in _NUMBERS:
        decoder, null = _NUMBERS[type_]
        array = f"omics_internal.{decoder}({payload})" if raw else payload
        return f"unnest(array_replace({array}, {null}, NULL))"
    texts = f"unnest(omics_internal.texts({payload}))"
    if type_ == "text[]":
        return f"string_to_array({texts}, chr({ord(NAME_SEPARATOR)}))"
    return f"{texts}::{type_}"

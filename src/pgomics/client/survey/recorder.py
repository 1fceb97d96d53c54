"""Calls SQL functions for a part of a report, and notes how a reader can repeat each call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pandas as pd

from pgomics.client.session import Session
from pgomics.errors import InvalidArgument, InvalidData, LimitExceeded, NotFound, NotSupported
from pgomics.report.findings import Part
from pgomics.sqlgen.quoting import literal

_UNSUITABLE = (InvalidArgument, InvalidData, LimitExceeded, NotFound, NotSupported)


class Computed(NamedTuple):
    """An argument, with the SQL expression that gives it."""

    value: Any
    sql: str


class Recorder:
    def __init__(self, session: Session, part: Part) -> None:
        self.session = session
        self.part = part

    def call(self, function: str, /, *, then: str = "", **arguments: Any) -> pd.DataFrame:
        """`then` ends the statement with the SQL for what the caller does to the rows."""
        values = {k: v.value if isinstance(v, Computed) else v for k, v in arguments.items()}
        rows = self.session.call(function, values, None)
        self.part.statements.append(f"SELECT * FROM {call_text(function, **arguments)}{then};")
        return rows


def call_text(function: str, /, **arguments: Any) -> str:
    """The first argument by position, and the others by name unless they are NULL."""
    (_, first), *others = arguments.items()
    named = (f"{name} => {_text(value)}" for name, value in others if value is not None)
    return f"omics.{function}({', '.join([_text(first), *named])})"


@contextmanager
def recording(session: Session, part: Part, step: str) -> Iterator[Recorder]:
    """Notices go into the part. So does the reason why data does not suit the analysis."""
    session.messages.progress(step, 0, 0)
    handler = session.messages.on_notice
    session.messages.on_notice = lambda message, _: part.notes.append(_sentence(message))
    try:
        with session.connection.transaction():
            yield Recorder(session, part)
    except _UNSUITABLE as error:
        part.notes.append(f"Left out: {error.message}.")
        handler(f"left out of the report ({step}): {error.message}", None)
    finally:
        session.messages.on_notice = handler
        part.notes[:] = dict.fromkeys(part.notes)


def _sentence(message: str) -> str:
    return f"{message[:1].upper()}{message[1:]}."


def _text(value: Any) -> str:
    if isinstance(value, Computed):
        return value.sql
    if isinstance(value, list):
        return f"ARRAY[{', '.join(map(literal, value))}]"
    return literal(value)

"""One connection to a server: calls the public functions, wherever their work has to run."""

import io
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import psycopg

from pgomics.client.bulk_readers import BULK_READERS
from pgomics.client.calls import complete_arguments, function_call, table_name
from pgomics.client.catalog import find_signature, read_signatures
from pgomics.client.database import DriverDatabase
from pgomics.client.decoding import Decoder
from pgomics.client.frames import (
    csv_expression,
    frame_from_csv,
    frame_from_rows,
)
from pgomics.client.installer import check_installation
from pgomics.client.messages import Messages
from pgomics.client.server_errors import our_errors
from pgomics.client.spool import spooled
from pgomics.errors import Conflict
from pgomics.operations.arguments import run_operation
from pgomics.operations.batches import Encoder
from pgomics.operations.database import Database
from pgomics.operations.relations import as_caller, open_relation
from pgomics.sqlgen.quoting import identifier
from pgomics.sqlgen.wrappers import Field, Signature, unnested

_RUN = "SELECT * FROM omics_internal.run(%s, %s, pg_catalog.current_setting('search_path'), true)"
_STREAMED_ROWS = 65_536
_RETRIES = 20
_DTYPES = {"double precision": "f8", "integer": "i4"}
_cursor_numbers = itertools.count()


class Session:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self.messages = Messages()
        #: On the monotonic clock: when an operation that runs in this process is to give up.
        self.deadline: float | None = None
        self._defaults: dict[str, dict[str, Any]] = {}
        connection.add_notice_handler(self.messages.receive)
        with our_errors():
            connection.execute("SET extra_float_digits = 3; SET client_encoding = UTF8")
            self.plpython = check_installation(connection)
            connection.execute("SELECT omics_internal.follow_rename()")

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        return read_signatures(self.connection)

    @cached_property
    def _operations(self) -> dict[str, str]:
        return dict(
            self.connection.execute("SELECT function, target FROM omics_internal.operation")
        )

    def signature(self, function: str) -> Signature:
        return find_signature(self.signatures, function)

    def call(self, function: str, arguments: Mapping[str, Any], into: str | None) -> pd.DataFrame:
        """The function's rows; with `into`, a row that says how many went into that new table."""
        # An operation in this process keeps one snapshot, so another's change makes it start over.
        for _ in range(_RETRIES if not self.plpython and self._is_idle else 0):
            with suppress(Conflict):
                return self._call_once(function, arguments, into)
        return self._call_once(function, arguments, into)

    @property
    def _is_idle(self) -> bool:
        return self.connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE

    def _call_once(
        self, function: str, arguments: Mapping[str, Any], into: str | None
    ) -> pd.DataFrame:
        with our_errors():
            signature = self.signature(function)
            if into is not None:
                n_rows = self._call_into(signature, arguments, table_name(self.connection, into))
                return pd.DataFrame({"table": [into], "n_rows": [n_rows]})
            if function in self._operations:
                return Decoder(signature.columns).frame(self._batches(signature, arguments))
            if function in BULK_READERS:
                complete = complete_arguments(signature, arguments, self._default_values(signature))
                with self.reading() as db:
                    return BULK_READERS[function](db, **complete)
            return self._copy(self._select(signature, arguments), signature.columns)

    def stream(self, function: str, arguments: Mapping[str, Any]) -> Iterator[pd.DataFrame]:
        with our_errors():
            signature = self.signature(function)
            if function in self._operations:
                decoder = Decoder(signature.columns)
                for batch in self._batches(signature, arguments, hold=True):
                    yield decoder.frame([batch])
                return
            names = [column.name for column in signature.columns]
            with self._held_cursor() as cursor:
                cursor.execute(self._select(signature, arguments))
                while rows := cursor.fetchmany(_STREAMED_ROWS):
                    yield frame_from_rows(rows, names)

    def sql(
        self, statement: str, parameters: Sequence[Any] | Mapping[str, Any] | None
    ) -> pd.DataFrame:
        with our_errors():
            cursor = self.connection.execute(statement, parameters)
            while cursor.nextset():
                pass
            if cursor.description is None:
                return pd.DataFrame()
            return frame_from_rows(cursor.fetchall(), [c.name for c in cursor.description])

    @contextmanager
    def database(self, *, one_snapshot: bool = False) -> Iterator[Database]:
        """A transaction in which operations run in this process."""
        outermost = self._is_idle
        with our_errors(), self.connection.transaction():
            if outermost and one_snapshot:
                self.connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            db = DriverDatabase(
                self.connection, self.messages, raw_arrays=self.plpython, deadline=self.deadline
            )
            yield db
            db.query("SELECT pg_catalog.set_config('search_path', $1, true)", db.caller_search_path)

    @contextmanager
    def reading(self) -> Iterator[Database]:
        """For fetching stored data. The memory limit protects the server; this is the caller's."""
        with self.database(one_snapshot=True) as db:
            db.memory_limit = 2**62
            yield db

    def _batches(
        self, signature: Signature, arguments: Mapping[str, Any], *, hold: bool = False
    ) -> Iterator[Sequence[bytes]]:
        """An operation's batches as it made them, which spares the server making rows."""
        complete = complete_arguments(signature, arguments, self._default_values(signature))
        if not self.plpython:
            with self.database(one_snapshot=True) as db:
                batches = self._run_here(db, signature, complete, numbered=True)
                if not hold:
                    yield from batches
                    return
                # The caller's own statements must not join this transaction.
                held = spooled(batches)
            yield from held
            return
        parameters = [signature.name, json.dumps(complete)]
        if hold:
            with self._held_cursor() as cursor:
                cursor.itersize = 1
                yield from (batch for (batch,) in cursor.execute(_RUN, parameters, binary=True))
        else:
            cursor_rows = self.connection.cursor().stream(_RUN, parameters, binary=True)
            yield from (batch for (batch,) in cursor_rows)

    def _held_cursor(self) -> psycopg.ServerCursor[Any]:
        """Leaves the connection free for other calls between fetches."""
        return self.connection.cursor(f"pgomics_rows_{next(_cursor_numbers)}", withhold=True)

    def _default_values(self, signature: Signature) -> dict[str, Any]:
        if signature.name not in self._defaults:
            terms = ", ".join(f"{sql} AS {identifier(n)}" for n, sql in signature.defaults.items())
            ((values,),) = self.connection.execute(f"SELECT to_json(d) FROM (SELECT {terms}) AS d")
            self._defaults[signature.name] = values
        return self._defaults[signature.name]

    def _select(self, signature: Signature, arguments: Mapping[str, Any]) -> str:
        return f"SELECT * FROM {function_call(self.connection, signature, arguments)}"

    def _copy(self, query: str, columns: Sequence[Field]) -> pd.DataFrame:
        terms = ", ".join(csv_expression(identifier(name), type_) for name, type_ in columns)
        text = io.BytesIO()
        statement = f"COPY (SELECT {terms} FROM ({query}) AS result) TO STDOUT (FORMAT csv)"
        with self.connection.cursor().copy(statement) as copy:
            text.writelines(copy)
        return frame_from_csv(text.getvalue(), columns)

    def _call_into(self, signature: Signature, arguments: Mapping[str, Any], table: str) -> int:
        if self.plpython or signature.name not in self._operations:
            create = f"CREATE TABLE {table} AS {self._select(signature, arguments)}"
            return self.connection.execute(create).rowcount
        definitions = ", ".join(f"{identifier(name)} {type_}" for name, type_ in signature.columns)
        types = [column.type for column in signature.columns]
        terms = ", ".join(unnested(f"${n}", type_, raw=False) for n, type_ in enumerate(types, 1))
        arguments = complete_arguments(signature, arguments, self._default_values(signature))
        with self.database(one_snapshot=True) as db:
            with as_caller(db):
                db.execute(f"CREATE TABLE {table} ({definitions})")
            created = open_relation(db, table).sql
            n_rows = 0
            for batch in self._run_here(db, signature, arguments, numbered=False):
                columns = [
                    np.frombuffer(payload, _DTYPES[type_]) if type_ in _DTYPES else payload
                    for payload, type_ in zip(batch, types, strict=True)
                ]
                (added,) = db.execute(
                    f"WITH added AS (INSERT INTO {created} SELECT {terms} RETURNING 1)"
                    " SELECT count(*) FROM added",
                    *columns,
                )
                n_rows += added["count"]
        return n_rows

    def _run_here(
        self, db: Database, signature: Signature, arguments: Mapping[str, Any], *, numbered: bool
    ) -> Iterator[list[bytes]]:
        encoder = Encoder(signature.columns, numbered)
        return run_operation(db, self._operations[signature.name], arguments, encoder)

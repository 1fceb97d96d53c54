"""What an operation needs of PostgreSQL. The backend and the driver each supply it."""

import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pgomics.errors import InvalidArgument, LimitExceeded
from pgomics.kernels.cores import usable_cores
from pgomics.kernels.workers import Workers
from pgomics.operations.batches import encode_texts
from pgomics.sqlgen.quoting import identifier

Row = dict[str, Any]
Scalar = TypeVar("Scalar", bound=np.generic)
Result = TypeVar("Result")

DEFAULT_MEMORY_LIMIT = "1GB"
_FIXED_MEMORY = 48 * 2**20
PROGRESS_SQLSTATE = "00P01"
_MOST_DEFAULT_THREADS = 8
_PLACEHOLDER = re.compile(r"""--[^\n]*|"[^"]*"|'[^']*'|\$(\d+)""")
_SCALAR_TYPES = {bool: "boolean", int: "bigint", float: "float8", str: "text", bytes: "bytea"}


class ArrayType(NamedTuple):
    sql: str
    decoder: str
    element_oid: int


_ARRAY_TYPES: dict[np.dtype[Any], ArrayType] = {
    np.dtype(np.float64): ArrayType("float8[]", "floats", 701),
    np.dtype(np.int64): ArrayType("bigint[]", "bigints", 20),
    np.dtype(np.uint64): ArrayType("bigint[]", "bigints", 20),
    np.dtype(np.int32): ArrayType("integer[]", "integers", 23),
}


class Statement(NamedTuple):
    sql: str
    types: tuple[str, ...]
    values: list[Any]


class Database(ABC):
    """One call's access to the server. The call is a transaction: an error undoes all of it.

    Parameters are `$1`, `$2`, ... and take their SQL type from Python: bool, int (bigint), float,
    str or None (text), bytes, dict (jsonb), a list of str (text[]), or a NumPy array (a flat
    float8[], bigint[] or integer[]; NaN stays NaN). Results should be of those scalar types or
    arrays of them; select jsonb as text, and a long array through `omics_internal.pack`.
    A server's error comes as the `PgomicsError` with its SQLSTATE.
    """

    #: Whether `omics_internal.pack` gives an array's own memory or its wire format.
    raw_arrays: bool
    #: The `search_path` of whoever made the call, for reading their tables and views.
    caller_search_path: str
    _last_progress = 0.0

    @abstractmethod
    def _run(self, statement: Statement, *, write: bool) -> list[Row]: ...

    @abstractmethod
    def _check_cancel(self) -> None: ...

    @abstractmethod
    def _report_progress(self, step: str, done: int, total: int) -> None: ...

    @abstractmethod
    def stream(self, sql: str) -> Iterator[Row]:
        """Like `query`, a row at a time; meant for rows that each hold many values."""

    @abstractmethod
    def notice(self, message: str, *, hint: str | None = None) -> None:
        """Tell the user something that is not an error."""

    @abstractmethod
    def scratch_file(self) -> IO[bytes]:
        """An open file without a name, for what does not fit in memory."""

    @abstractmethod
    def savepoint(self) -> AbstractContextManager[object]:
        """Undo the block's writes if it raises, so that the caller may catch and go on."""

    @abstractmethod
    def with_new_snapshot(self, work: Callable[[], Result]) -> Result:
        """Run `work` with `query` seeing this call's writes, and what it has waited for."""

    def query(self, sql: str, *parameters: object) -> list[Row]:
        """Read in the snapshot that the call began with."""
        return self._run(self._bind(sql, parameters), write=False)

    def execute(self, sql: str, *parameters: object) -> list[Row]:
        """Write, or read what this call wrote."""
        return self._run(self._bind(sql, parameters), write=True)

    def insert(
        self, table: str, columns: Mapping[str, object], casts: Mapping[str, str] | None = None
    ) -> None:
        """Add rows: a list or vector holds a value per row, a matrix an array per row.

        Anything else is the same in every row. `table` and the types in `casts` are SQL text.
        """
        vectors, selected = [], []
        for number, (name, value) in enumerate(columns.items(), 1):
            term = f"${number}"
            if isinstance(value, np.ndarray) and value.ndim == 2:
                term = (
                    f"({term})[(given.i - 1) * {value.shape[1]} + 1 : given.i * {value.shape[1]}]"
                )
            elif isinstance(value, np.ndarray | list):
                vectors.append(f"unnest({term}) AS c{number}")
                term = f"given.c{number}"
            if isinstance(value, np.ndarray | list):
                n_rows = len(value)
            selected.append(f"{term}::{casts[name]}" if casts and name in casts else term)
        vectors.append(f"generate_series(1, ${len(columns) + 1}::integer) AS i")
        self.execute(
            f"INSERT INTO {table} ({', '.join(map(identifier, columns))})\n"
            f"SELECT {', '.join(selected)}\nFROM (SELECT {', '.join(vectors)}) AS given",
            *columns.values(),
            n_rows,
        )

    def unpack(self, packed: bytes | None, dtype: type[Scalar]) -> NDArray[Scalar]:
        """The elements of `omics_internal.pack(array)`, or of several joined by `string_agg`.

        The arrays have one dimension and no NULLs. The result may be read-only.
        """
        if self.raw_arrays:
            return np.frombuffer(packed or b"", dtype)
        return np.frombuffer(packed or b"", _wire_element(np.dtype(dtype)))["value"].astype(dtype)

    @contextmanager
    def settings(self, **values: object) -> Iterator[None]:
        """Change server settings for a block. After an error, the rollback restores them."""
        change = (
            "SELECT pg_catalog.set_config(key, value, true) FROM pg_catalog.jsonb_each_text($1)"
        )
        (previous,) = self.query(
            "SELECT "
            + ", ".join(f"pg_catalog.current_setting('{name}') AS {name}" for name in values)
        )
        self.query(change, {name: str(value) for name, value in values.items()})
        yield
        self.query(change, previous)

    def progress(self, step: str, done: int, total: int) -> None:
        """Say how far a long step is. Cheap enough to call for each block."""
        now = time.monotonic()
        if done >= total or now - self._last_progress > 0.1:
            self._last_progress = now
            self._report_progress(step, int(done), int(total))

    def require_memory(self, n_bytes: float, purpose: str, hint: str = "") -> None:
        """Refuse work that needs more than `omics.memory_limit`."""
        if n_bytes > self.memory_limit:
            needed = int(n_bytes) // 2**20 + 1
            raise LimitExceeded(
                f"{purpose} needs {needed:,} MB of memory",
                detail=f"omics.memory_limit is {self.memory_limit // 2**20:,} MB.",
                hint=f"SET omics.memory_limit = '{needed}MB'. {hint}".strip(),
            )

    @cached_property
    def memory_limit(self) -> int:
        """`omics.memory_limit` in bytes."""
        setting = self._state["memory_limit"] or DEFAULT_MEMORY_LIMIT
        size = re.fullmatch(r"\s*(\d+\.?\d*)\s*([kmgt])b\s*", setting.lower())
        if size is None:
            raise InvalidArgument(
                f'omics.memory_limit is "{setting}", which is not a size',
                hint="Give it with a unit, such as '512MB' or '4GB'.",
            )
        return int(float(size[1]) * 1024 ** (1 + "kmgt".index(size[2])))

    @property
    def spare_memory(self) -> int:
        """What buffers may take, beside the names and the blocks on their way."""
        return max(self.memory_limit - _FIXED_MEMORY, self.memory_limit // 4)

    @cached_property
    def workers(self) -> Workers:
        setting = self._state["threads"]
        if not setting:
            return Workers(min(usable_cores(), _MOST_DEFAULT_THREADS), self._check_cancel)
        if not re.fullmatch(r"[1-9]\d{0,3}", setting):
            raise InvalidArgument(f'omics.threads must be from 1 to 9999, not "{setting}"')
        return Workers(min(int(setting), 4 * usable_cores()), self._check_cancel)

    @property
    def limits(self) -> tuple[str, str]:
        """`omics.threads` and `omics.memory_limit` as they are set, or else empty."""
        return self._state["threads"] or "", self._state["memory_limit"] or ""

    @property
    def can_write(self) -> bool:
        """False in a read-only transaction and on a standby."""
        return bool(self._state["can_write"])

    @property
    def user(self) -> str:
        return str(self._state["user"])

    @cached_property
    def _state(self) -> Row:
        return self.query(
            """SELECT pg_catalog.current_setting('omics.memory_limit', true) AS memory_limit,
                      pg_catalog.current_setting('omics.threads', true) AS threads,
                      NOT pg_catalog.current_setting('transaction_read_only')::boolean AS can_write,
                      current_user::pg_catalog.text AS user"""
        )[0]

    def _bind(self, sql: str, parameters: Sequence[object]) -> Statement:
        if not parameters:
            return Statement(sql, (), [])
        terms, types, values = zip(*map(self._parameter, parameters), strict=True)
        typed = _PLACEHOLDER.sub(
            lambda found: terms[int(found[1]) - 1].format(found[0]) if found[1] else found[0], sql
        )
        return Statement(typed, types, list(values))

    def _parameter(self, value: object) -> tuple[str, str, object]:
        """How a parameter is written in the statement, its type, and what is sent."""
        # A subquery is decoded once, wherever the parameter stands.
        decoded = "(SELECT omics_internal.{}({{}}::bytea))::{}"
        if isinstance(value, np.ndarray):
            array = _ARRAY_TYPES[value.dtype]
            if self.raw_arrays:
                return decoded.format(array.decoder, array.sql), "bytea", value.tobytes()
            return f"{{}}::{array.sql}", array.sql, _wire_array(value.ravel(), array.element_oid)
        if isinstance(value, list):
            return decoded.format("texts", "pg_catalog.text[]"), "bytea", encode_texts(value)
        if isinstance(value, dict):
            return "{}::pg_catalog.text::pg_catalog.jsonb", "text", json.dumps(value)
        if isinstance(value, np.generic):
            value = value.item()
        type_ = "text" if value is None else _SCALAR_TYPES[type(value)]
        return f"{{}}::{type_}", type_, value


class WireArray(NamedTuple):
    """An array in PostgreSQL's binary wire format, for a server without the raw casts."""

    element_oid: int
    data: bytes


def _wire_element(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype([("length", ">i4"), ("value", dtype.newbyteorder(">"))])


def _wire_array(values: NDArray[Any], element_oid: int) -> WireArray:
    elements = np.empty(len(values), _wire_element(values.dtype))
    elements["length"], elements["value"] = values.itemsize, values
    header = np.array([1, 0, element_oid, len(values), 1], ">i4")
    return WireArray(element_oid, header.tobytes() + elements.tobytes())

"""Where a SQL function enters Python."""

import ctypes
import importlib
import json
import os
import re
import threading
from collections.abc import Iterator, Sequence
from typing import Self

import plpy

from pgomics.backend.bootstrap import code_folder
from pgomics.backend.database import BackendDatabase
from pgomics.errors import NotFound, PgomicsError
from pgomics.kernels.cores import seats
from pgomics.operations.arguments import run_operation
from pgomics.operations.batches import Encoder
from pgomics.sqlgen.wrappers import Field


class Call:
    """The encoded batches of the operation behind a SQL function.

    Not a bare generator: a backend that is terminated frees its iterator, even while that runs.
    """

    def __init__(self, function: str, arguments: str, search_path: str, numbered: bool) -> None:
        self._batches = _run(function, arguments, search_path, numbered)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Sequence[bytes | None]:
        return next(self._batches)


def _run(
    function: str, arguments: str, search_path: str, numbered: bool
) -> Iterator[Sequence[bytes | None]]:
    db = BackendDatabase(search_path)
    try:
        found = db.query(
            "SELECT target, columns::text FROM omics_internal.operation WHERE function = $1",
            function,
        )
        if not found:
            raise NotFound(f'operation "{function}" does not exist')
        columns = [Field(*column) for column in json.loads(found[0]["columns"])]
        batches = run_operation(
            db, found[0]["target"], json.loads(arguments), Encoder(columns, numbered)
        )
        for batch in batches:
            try:
                yield batch
            except GeneratorExit:
                # The query ended early, or is aborting: clean-up must not reach the server.
                db.close()
                raise
    except PgomicsError as error:
        # For omics_internal.unless_failed to raise.
        parts = error.sqlstate, error.message, error.detail, error.hint
        yield [None, *((part or "").replace("\0", "").encode(errors="replace") for part in parts)]


def answer_coordinator(request: bytes) -> bytes:
    from pgomics.operations.shards.serving import answer

    try:
        return answer(BackendDatabase(""), request)
    except PgomicsError as error:
        notes = {name: getattr(error, name) for name in ("detail", "hint", "sqlstate")}
        plpy.error(error.message, **{name: note for name, note in notes.items() if note})
        raise


def compile_kernel(module: str) -> None:
    if not re.fullmatch(r"pgomics\.kernels(\.[a-z]\w*)+", module):
        plpy.error(f'"{module}" is not a kernel', sqlstate=NotFound.sqlstate)
    importlib.import_module(module)


def _leave_at_once(_: object) -> None:
    """A terminated backend cleans up, then calls C's exit() in the middle of our call.

    That would unload BLAS under the threads that are using it, and hang or crash.
    """
    if threading.active_count() > 1:
        os._exit(1)  # The status of a backend that was terminated.


_handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_leave_at_once)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_handler))  # It must outlive this module.
ctypes.CDLL(None)["__cxa_atexit"](_handler, None, None)
seats.open(os.path.join(code_folder(), "seats"))

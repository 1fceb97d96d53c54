"""The command for a driver method that needs nothing of its own: call it, write what it gives."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from pgomics.cli.binding import forwards
from pgomics.cli.output import Output
from pgomics.cli.terminal import Terminal
from pgomics.client.connection import Connection
from pgomics.client.dataset import Dataset
from pgomics.client.decoding import Decoder
from pgomics.text import counted

# Their rows may not fit in memory.
_STREAMED = ("correlate", "differential_correlation", "nlq", "all_biclusters", "pca_reconstruct")


def command_for_method(kind: type, name: str) -> Callable[..., None]:
    method = getattr(kind, name)

    def rows(handle: Connection | Dataset, options: dict[str, Any]) -> Any:
        if name in _STREAMED and options["into"] is None:
            return _stream(handle, name, options)
        result = method(handle, **options)
        return result if isinstance(result, pd.DataFrame) else pd.DataFrame({name: [result]})

    def rows_of_dataset(ds: Dataset, out: Output, **options: Any) -> None:
        out.write(rows(ds, options))

    def rows_of_connection(db: Connection, out: Output, **options: Any) -> None:
        out.write(rows(db, options))

    def action_on_dataset(ds: Dataset, **options: Any) -> None:
        method(ds, **options)

    def action(db: Connection, terminal: Terminal, **options: Any) -> None:
        if made := method(db, **options):
            announce(terminal, made)

    command: Callable[..., None] = rows_of_dataset if kind is Dataset else rows_of_connection
    if inspect.signature(method).return_annotation in (None, Dataset, "Dataset"):
        command = action_on_dataset if kind is Dataset else action
    command.__doc__ = method.__doc__
    return forwards(method)(command)


def announce(terminal: Terminal, ds: Dataset) -> None:
    info = ds.info
    shape = f"{counted(info['n_genes'], 'gene')} × {counted(info['n_samples'], 'sample')}"
    terminal.say(f'dataset "{ds.name}": {shape}, {counted(info["n_missing"], "cell")} missing')


def _stream(
    handle: Connection | Dataset, function: str, options: dict[str, Any]
) -> Iterator[pd.DataFrame]:
    """A result without rows still has its columns."""
    frames = handle.stream(function, **options)
    yield next(frames, Decoder(handle._session.signature(function).columns).frame([]))
    yield from frames

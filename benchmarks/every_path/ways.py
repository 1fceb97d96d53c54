"""The four ways to make a call: SQL, Python, the command line, and its peer."""

import inspect
import subprocess
import sys
import time
from functools import partial

from benchmarks.every_path.calls import COPY
from benchmarks.harness import binary_copy, seconds
from pgomics.cli.commands import COMMANDS, SUBCOMMANDS
from pgomics.client.calls import function_call
from pgomics.client.dataset import Dataset

# A call is run again until it has taken this long, since a first run pays for fresh memory.
_ENOUGH_SECONDS, _MOST_RUNS = 0.8, 4

_TARGETS = {(name,): command.target or "" for name, command in COMMANDS.items()} | {
    (group, name): target for group in SUBCOMMANDS for name, target in SUBCOMMANDS[group].items()
}
_COMMANDS = {
    target.replace(":", ".").rpartition(".")[2]: words for words, target in _TARGETS.items()
} | {
    "matrix": ("export",),
    "cells": ("export", "--long"),
    "run_job": ("jobs", "run-now"),
    "add_shard": ("shards", "add"),
}


def _sql(study, call, arguments):
    """The rows are made, but not fetched."""
    query = f"SELECT count(result) FROM {_function_call(study, call, arguments)} AS result"
    return partial(study.bench.sql.execute, query)


def _function_call(study, call, arguments):
    signature = study.bench.db._session.signature(call.function)
    return function_call(study.bench.sql, signature, arguments)


def _python(study, call, arguments):
    db = study.bench.db
    if "dataset" in arguments and hasattr(Dataset, call.function):
        others = {name: value for name, value in arguments.items() if name != "dataset"}
        return partial(getattr(db.dataset(arguments["dataset"]), call.function), **others)
    return partial(getattr(db, call.function), **arguments)


def _command_line(study, call, arguments):
    """The arguments that have no default come first, unnamed. The rows are written as text."""
    if call.function not in _COMMANDS:
        return None
    defaults = study.bench.db._session.signature(call.function).defaults
    words = list(_COMMANDS[call.function])
    for name, value in arguments.items():
        flag = [f"--{name.replace('_', '-')}"] * (name in defaults and name != "dataset")
        text = ",".join(value) if isinstance(value, list) else str(value)
        words += flag if value is True else [*flag, text]
    command = [sys.executable, "-m", "pgomics", *words, "--url", study.bench.url]

    def run():
        ended = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if ended.returncode:
            raise RuntimeError(f"pgomics {words[0]} failed: {ended.stderr.decode()}")

    return run


def _peer(study, call, arguments):
    if call.peer is None:
        return None
    if call.peer is COPY:
        return partial(binary_copy, study.bench.sql, _function_call(study, call, arguments))
    _, peer = call.peer
    return partial(peer, *(getattr(study, name) for name in inspect.signature(peer).parameters))


WAYS = {"sql": _sql, "python": _python, "cli": _command_line, "peer": _peer}


def time_call(study, call, way):
    """The seconds of the fastest run, or None if there is no such way to make the call."""
    arguments = {
        n: value(study) if callable(value) else value for n, value in call.arguments.items()
    }
    study.store(f"{list(call.arguments.values())} {call.before}")

    def prepare():
        if way == "peer":
            return WAYS[way](study, call, arguments)
        if call.renewed:
            study.make(call.renewed)
        if call.before:
            study.bench.sql.execute(call.before, {"shard_url": study.shard_url})
        return WAYS[way](study, call, arguments)

    times, start = [], time.perf_counter()
    while len(times) < (1 if way == "cli" else _MOST_RUNS) and (work := prepare()):
        times.append(seconds(work, repeat=1))
        if time.perf_counter() - start > _ENOUGH_SECONDS:
            break
    return min(times, default=None)

"""Builds the command that was asked for, and only that: most import pandas and the driver."""

import atexit
import gc
import importlib
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from pgomics import __version__
from pgomics.cli.commands import COMMANDS, GROUPS, SUBCOMMANDS
from pgomics.cli.failures import INTERRUPTED, exit_on_failure


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # It cancels as Ctrl-C does.
    atexit.register(gc.freeze)  # Python's last collections take longer than most queries.
    try:
        if arguments[:1] == ["psql"]:
            from pgomics.cli.server import psql

            with exit_on_failure():
                psql(arguments[1:])  # Unparsed, since even --help is for psql.
        build_app(arguments[0] if arguments else None)(arguments, prog_name="pgomics")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def build_app(chosen: str | None) -> typer.Typer:
    """The application, in which every command but the chosen one is only a name."""
    app = _new_app(cls=_GroupedCommands)
    app.callback()(_root)
    for name, command in COMMANDS.items():
        if name != chosen or command.target is None:
            app.command(name)(lambda: None)
    if chosen in SUBCOMMANDS:
        family = _new_app()
        for name, target in SUBCOMMANDS[chosen].items():
            _add(family, name, target)
        app.add_typer(family, name=chosen, help=COMMANDS[chosen].summary)
    elif chosen in COMMANDS and (found := COMMANDS[chosen].target):
        _add(app, chosen, found)
    return app


class _GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for group, commands in GROUPS.items():
            with formatter.section(group):
                formatter.write_dl([(n.ljust(width), c.summary) for n, c in commands.items()])


def _new_app(cls: type[TyperGroup] = TyperGroup) -> typer.Typer:
    return typer.Typer(
        cls=cls,
        rich_markup_mode=None,  # Rich would take longer to import than all else in --help.
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def _add(app: typer.Typer, name: str, target: str) -> None:
    from pgomics.cli.binding import bind

    module, _, path = target.partition(":")
    gc.disable()  # Imports make many objects and no garbage.
    try:
        app.command(name)(bind(importlib.import_module(module), path))
    finally:
        gc.freeze()
        gc.enable()


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pgomics {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Print the version and exit."),
    ] = False,
) -> None:
    """Gene-expression analytics inside PostgreSQL. Start with: pgomics demo

    Commands use the server in PGOMICS_URL, or else a private one that they start.
    """

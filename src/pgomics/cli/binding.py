"""Makes a command of a driver method, or of a function written for the command line.

A function gets what it asks for by name: `terminal`, a connection as `db`, the dataset that the
user named as `ds`, and an `Output` as `out`. Its other parameters become arguments and options.
"""

import inspect
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from types import ModuleType
from typing import Any, TypeVar

from pgomics.cli.failures import exit_on_failure
from pgomics.cli.options import Option, description, options_of, respell
from pgomics.cli.terminal import Terminal

Function = TypeVar("Function", bound=Callable[..., Any])

_SUPPLIED = ("terminal", "db", "ds", "out", "options")
_forwarded: dict[Callable[..., Any], tuple[Callable[..., Any], Collection[str]]] = {}


def forwards(
    method: Callable[..., Any], but: Collection[str] = ()
) -> Callable[[Function], Function]:
    """The command also has the options of a driver method, and receives them as `**options`."""

    def register(function: Function) -> Function:
        _forwarded[function] = method, ("self", *but)
        return function

    return register


def bind(module: ModuleType, path: str) -> Callable[..., None]:
    """`path` is a function's name in the module, or `Class.method`."""
    if "." in path:
        from pgomics.cli.results import command_for_method

        class_name, method_name = path.split(".")
        function = command_for_method(getattr(module, class_name), method_name)
    else:
        function = getattr(module, path)
    wants = inspect.signature(function).parameters
    own = options_of(function, _SUPPLIED)
    if function in _forwarded:
        own |= options_of(*_forwarded[function])
    dataset = options_of(_dataset) if "ds" in wants else {}
    output = _output_options() if "out" in wants else {}
    server = options_of(_server) if "db" in wants or "ds" in wants else {}
    everything = dataset | own | output | server
    if clashes := own.keys() & (dataset | output | server).keys():
        raise TypeError(f"{path} has arguments that the command line takes itself: {clashes}")
    if dataset:
        everything["owner"] = everything.pop("owner")  # Rarely needed, so it is listed last.

    def command(**parsed: Any) -> None:
        def values(options: dict[str, Option]) -> dict[str, Any]:
            return {name: option.value(parsed[name]) for name, option in options.items()}

        terminal = Terminal(partial(respell, options=everything))
        with exit_on_failure(terminal.respell), ExitStack() as stack:
            stack.callback(terminal.pause)
            arguments, supplied = values(own), dict[str, Any](terminal=terminal)
            if output:
                from pgomics.cli.output import Output

                supplied["out"] = Output(terminal, **values(output))
            if server:
                from pgomics.cli.server import connect

                supplied["db"] = stack.enter_context(connect(terminal, parsed["url"]))
            if dataset:
                supplied["ds"] = supplied["db"].dataset(parsed["dataset"], parsed["owner"])
            function(**{name: supplied[name] for name in supplied if name in wants}, **arguments)

    signature = inspect.Signature([option.parameter for option in everything.values()])
    vars(command).update(__signature__=signature)
    command.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
    command.__doc__ = description(function)
    return command


def _output_options() -> dict[str, Option]:
    from pgomics.cli.output import Output

    return options_of(Output.__init__, ("self", "terminal"))


def _dataset(dataset: str, owner: str | None = None) -> None:
    """The options behind `ds`.

    Args:
        dataset: The name of the dataset.
        owner: Whose dataset, if several of that name are shared with you.
    """


def _server(url: str | None = None) -> None:
    """The option behind `db`.

    Args:
        url: A libpq URL; by default PGOMICS_URL, or else the embedded server.
    """

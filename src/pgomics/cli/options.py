"""Command-line options from a function's signature and the `Args:` of its docstring."""

import csv
import inspect
import json
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer

from pgomics.cli.commands import COMMANDS, SUBCOMMANDS
from pgomics.errors import InvalidArgument

_SHORT_FLAGS = {"output": "-o", "format": "-f", "k": "-k"}
# A marker of a missing value is taken as it is, even if it has a comma or begins with @.
_LITERAL_LISTS = ("missing",)
_COMMON_HELP = {
    "into": "Store the rows in this new table, in place of writing them.",
    "owner": "Whose it is, if several of that name are shared with you.",
    "result": "The name of a stored result of bicluster.",
    "collection": "The name of a collection of gene sets.",
    "role": "The role; omics_user stands for every user.",
    "if_exists": "Do nothing if there is none of that name.",
}
_OPTIONAL_ARGUMENT = "file"
_SCALARS = (bool, int, float, Path)
_COMMAND_OF = {
    re.split("[.:]", target)[-1]: name
    for name, target in (
        *((name, command.target) for name, command in COMMANDS.items()),
        *((f"{family} {n}", t) for family, some in SUBCOMMANDS.items() for n, t in some.items()),
    )
    if target
}
_SPELLING = re.compile(
    r"""  "[^"]*"  # A user's own text.
        | omics\.(?P<function>\w+)(?![\w(])
        | (?<![\w'.-]) (?P<name>\w+) (?: (?P<equals>\ =>\ |=)
          (?P<value> '[^']*' | "[^"]*" | (?:ARRAY)?\[[^\]]*\] | -?\w+(?:\.\d+)? | \.{3} )? )?""",
    re.VERBOSE,
)
_METAVARS = {int: "N", float: "X", Path: "FILE"}


@dataclass(frozen=True)
class Option:
    """A parameter as Typer needs it, and the way back from what Typer parsed."""

    parameter: inspect.Parameter
    convert: Callable[[Any], Any]

    def value(self, parsed: Any) -> Any:
        return self.parameter.default if parsed in (None, []) else self.convert(parsed)


def options_of(function: Callable[..., Any], skip: Collection[str] = ()) -> dict[str, Option]:
    """Parameters with a default become options, and the others positional arguments."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in skip]
    helps = _sibling_help(function) | argument_help(function)
    return {p.name: _option(p, helps.get(p.name, "")) for p in parameters}


def description(function: Callable[..., Any]) -> str:
    """The docstring before its sections, each paragraph on one line for Typer to wrap."""
    prose = re.split(r"^\w+:$", inspect.getdoc(function) or "", flags=re.MULTILINE)[0]
    return _plain(re.sub(r"(?<!\n)\n(?!\n)", " ", prose.strip()))


def argument_help(function: Callable[..., Any]) -> dict[str, str]:
    section = (inspect.getdoc(function) or "").partition("\nArgs:\n")[2].split("\n\n")[0]
    entries = re.findall(r"^    (\w+): (.*(?:\n {5,}.*)*)", section, flags=re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def respell(text: str, options: Mapping[str, Option]) -> str:
    """`top_k => 10` and `top_k=10` become `--top-k 10`, where the command has that option.

    A SQL function becomes its command, and the arguments after it that command's options.
    """
    flags = {n for n, o in options.items() if o.parameter.default is not inspect.Parameter.empty}
    is_other_command = False

    def replacement(match: re.Match[str]) -> str:
        nonlocal is_other_command
        if command := _COMMAND_OF.get(match["function"]):
            is_other_command = True
            return f"pgomics {command}"
        name, value = match["name"], match["value"]
        if name not in flags and not (is_other_command and value):
            return match[0]
        if value is None:
            return _flag(name) if "_" in name or match["equals"] else name
        if value.lower() in ("true", "false"):
            return _flag(name if value.lower() == "true" else f"no_{name}")
        items = re.findall(r"'([^']*)'|\"([^\"]*)\"", value)
        words = [shlex.quote(single or double) for single, double in items] or [value]
        return " ".join(f"{_flag(name)} {word}" for word in words)

    return _SPELLING.sub(replacement, text)


def _sibling_help(function: Callable[..., Any]) -> dict[str, str]:
    """A method may leave an argument to another of its class to describe."""
    helps = dict(_COMMON_HELP)
    if isinstance(kind := function.__globals__.get(function.__qualname__.split(".")[0]), type):
        for method in reversed(list(vars(kind).values())):
            helps |= argument_help(method)
    return helps


def _option(parameter: inspect.Parameter, help: str) -> Option:
    """Whatever is not a number, a flag, a choice, a list or a mapping is given by its name."""
    name, default, hint = parameter.name, parameter.default, parameter.annotation
    kinds = [k for k in (get_args(hint) if _is_union(hint) else [hint]) if k is not NoneType]
    generics = {get_origin(kind): get_args(kind) for kind in kinds}
    convert: Callable[[Any], Any] = _unchanged
    kind: Any
    metavar = None
    if Mapping in generics:
        kind, metavar, convert = list[str], "KEY=VALUE", partial(_mapping, name)
    elif Sequence in generics and name in _LITERAL_LISTS:
        kind, metavar = list[str], "TOKEN"
    elif Sequence in generics:
        item = generics[Sequence][0]
        is_required = default is parameter.empty
        kind, metavar = (str, None) if is_required else (list[str], "LIST")
        convert = partial(_items, name, item if item in (int, float) else str)
    elif len(kinds) == 1 and (get_origin(kinds[0]) in (Literal, list) or kinds[0] in _SCALARS):
        kind = kinds[0]
    else:
        kind = str
    if get_origin(kind) is Literal:  # A long list of choices would squeeze the help of all options.
        metavar, help = "CHOICE", f"{help} One of: {', '.join(map(str, get_args(kind)))}."
    elif kind is not bool:
        metavar = metavar or _METAVARS.get(kind, "TEXT")
    help = _plain(help)

    if default is parameter.empty or name == _OPTIONAL_ARGUMENT:
        info = typer.Argument(help=help, metavar=name.upper(), show_default=False)
    else:
        flags = [_flag(name), *([_SHORT_FLAGS[name]] if name in _SHORT_FLAGS else [])]
        if kind is bool and default is not False:
            flags[0] += f"/{_flag(f'no_{name}')}"
        shown = default not in (None, False, ())
        info = typer.Option(*flags, help=help, metavar=metavar, show_default=shown)
    typed = parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=Annotated[kind, info])
    return Option(typed, convert)


def _items(name: str, kind: type, given: str | list[str]) -> list[Any]:
    """A list is items with commas between them, quoted as in CSV, or @FILE with one to a line."""
    items: list[str] = []
    try:
        for text in [given] if isinstance(given, str) else given:
            if text.startswith("@"):
                lines = Path(text[1:]).read_text(encoding="utf-8-sig").splitlines()
                items += filter(None, lines)
            else:
                items += next(csv.reader([text]))
        return [kind(item) for item in items]
    except (ValueError, csv.Error) as error:
        raise InvalidArgument(f"cannot read the list of {name}: {error}") from None


def _mapping(name: str, given: list[str]) -> dict[str, Any]:
    """A key that is given several times maps to the list of its values; {...} is JSON."""
    values: dict[str, list[Any]] = {}
    for entry in given:
        key, equals, value = entry.partition("=")
        if not equals:
            raise InvalidArgument(f'{_flag(name)} takes KEY=VALUE, not "{entry}"')
        try:
            values.setdefault(key, []).append(json.loads(value) if value[:1] == "{" else value)
        except ValueError as error:
            raise InvalidArgument(f'cannot read the JSON in "{entry}": {error}') from None
    return {key: found if len(found) > 1 else found[0] for key, found in values.items()}


def _unchanged(value: Any) -> Any:
    return value


def _is_union(hint: Any) -> bool:
    return get_origin(hint) in (Union, UnionType)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _plain(text: str) -> str:
    return text.replace("`", "")

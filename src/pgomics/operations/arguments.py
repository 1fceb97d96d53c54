"""Declares operations, and checks their arguments against their annotations."""

import importlib
import math
import traceback
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pgomics.errors import InvalidArgument, PgomicsError, nearest_hint
from pgomics.operations.batches import Batch, Encoder
from pgomics.operations.database import Database

Operation = TypeVar("Operation", bound=Callable[..., Iterable[Batch] | None])

_TYPE_NAMES = {str: "text", int: "a whole number", float: "a finite number", bool: "true or false"}
_operations: set[object] = set()


@dataclass(frozen=True)
class Range:
    """Bounds for a number, inclusive unless `above` is set: `k: Annotated[int, Range(1)]`."""

    minimum: float
    maximum: float = math.inf
    above: bool = False

    def check(self, name: str, value: float) -> None:
        if value < self.minimum or value > self.maximum or (self.above and value == self.minimum):
            lower = f"{'above' if self.above else 'at least'} {self.minimum:,}"
            upper = f" and at most {self.maximum:,}" if self.maximum < math.inf else ""
            raise InvalidArgument(f"{name} must be {lower}{upper}, not {value:,}")


Count = Annotated[int, Range(1)]
Fraction = Annotated[float, Range(0, 1)]
Axis = Literal["genes", "samples"]


def operation(function: Operation) -> Operation:
    """Mark a function that a SQL function may name. It yields batches, or returns None."""
    _operations.add(function)
    return function


def run_operation(
    db: Database, target: str, arguments: Mapping[str, Any], encoder: Encoder
) -> Iterator[list[bytes]]:
    """Run the operation `module.function`, and encode its batches."""
    function = find_operation(target)
    hints = _hints(function)
    checked = {name: _checked(name, value, hints[name]) for name, value in arguments.items()}
    try:
        for batch in function(db, **checked) or ():
            yield from encoder.encode(batch)
    except PgomicsError as error:
        # Else its memory and scratch files would stay until some later garbage collection.
        traceback.clear_frames(error.__traceback__)
        raise


def find_operation(target: str) -> Callable[..., Iterable[Batch] | None]:
    module, _, name = target.rpartition(".")
    defining = importlib.import_module(f"pgomics.operations.{module}")
    function: Callable[..., Iterable[Batch] | None] = getattr(defining, name)
    if function not in _operations:
        raise TypeError(f"{target} is not marked as an operation")
    return function


@cache
def _hints(function: Callable[..., object]) -> dict[str, Any]:
    return get_type_hints(function, include_extras=True)


def _checked(name: str, value: Any, hint: Any) -> Any:
    origin, details = get_origin(hint), get_args(hint)
    if hint is Any:
        return value
    if origin in (Union, types.UnionType):
        (required,) = (option for option in details if option is not type(None))
        return None if value is None else _checked(name, value, required)
    if value is None:
        raise InvalidArgument(f"{name} must not be NULL")
    if origin is Annotated:
        value = _checked(name, value, details[0])
        details[1].check(name, value)
        return value
    if origin is Literal:
        if value not in details:
            choices = [str(choice) for choice in details]
            raise InvalidArgument(
                f'unknown {name} "{value}"', hint=nearest_hint(str(value), choices)
            )
        return value
    if origin is list:
        if not isinstance(value, list):
            raise InvalidArgument(f"{name} must be a list, not {value!r}")
        return [_checked(f"an element of {name}", item, details[0]) for item in value]
    if origin is dict:
        if not isinstance(value, dict):
            raise InvalidArgument(f"{name} must be a JSON object, not {value!r}")
        return {key: _checked(f"value in {name}", item, details[1]) for key, item in value.items()}
    if hint is float and type(value) is int:
        return float(value)
    if type(value) is not hint or (hint is float and not math.isfinite(value)):
        raise InvalidArgument(f"{name} must be {_TYPE_NAMES[hint]}, not {value!r}")
    return value

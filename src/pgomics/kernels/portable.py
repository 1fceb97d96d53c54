"""Tasks and their data as bytes, for the way to a shard and back.

Only arrays, JSON values and what is marked `@portable` can be written or read, so the bytes name
code that both servers have, and never carry any.
"""

import dataclasses
import importlib
import json
import math
import re
from typing import Any, TypeVar

import numpy as np

Thing = TypeVar("Thing")

_DTYPES = ("<f8", "<i8", "<i4", "|b1")
_marked: dict[str, Any] = {}


def portable(thing: Thing) -> Thing:
    """Mark a function, a dataclass or a named tuple."""
    _marked[_name(thing)] = thing
    return thing


def is_portable(value: object) -> bool:
    return _name(type(value)) in _marked


def to_bytes(value: object) -> bytes:
    """JSON, a zero byte, and then the contents of the arrays in the order that it names them."""
    contents: list[bytes] = []

    def plain(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            contents.append(part.tobytes())
            return {"dtype": part.dtype.str, "shape": part.shape}
        if is_portable(part):
            fields = part
            if dataclasses.is_dataclass(part):
                fields = [getattr(part, field.name) for field in dataclasses.fields(part)]
            return {"name": _name(type(part)), "fields": [plain(field) for field in fields]}
        if isinstance(part, list | tuple):
            return [plain(item) for item in part]
        if callable(part):
            return {"name": _name(part)}
        return part.item() if isinstance(part, np.generic) else part

    return b"".join([json.dumps(plain(value)).encode(), b"\0", *contents])


def from_bytes(payload: bytes) -> Any:
    offset = payload.index(b"\0") + 1

    def revived(part: dict[str, Any]) -> Any:
        nonlocal offset
        if "name" in part:
            thing = _find(part["name"])
            return thing(*part["fields"]) if isinstance(thing, type) else thing
        dtype = _DTYPES[_DTYPES.index(part["dtype"])]
        array = np.frombuffer(payload, dtype, math.prod(part["shape"]), offset)
        offset += array.nbytes
        return array.reshape(part["shape"]).copy()  # Aligned, and writable as kernels expect.

    return json.loads(payload[: offset - 1], object_hook=revived)


def _name(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__qualname__}"


def _find(name: str) -> Any:
    if name not in _marked and re.fullmatch(r"pgomics\.kernels(\.\w+)+", name):
        importlib.import_module(name.rpartition(".")[0])
    return _marked[name]

"""A script that walks an h5ad file before the driver opens it, and prints what it finds.

On a damaged heap the HDF5 library can crash or loop for ever, so this runs in its own process.
"""

import faulthandler
import json
import sys
from collections.abc import Iterator
from typing import Any

import h5py

_PARTS = ("X", "obs", "var", "raw", "layers")
_DEEPEST = 5


def _items(item: Any, depth: int) -> Iterator[Any]:
    yield item
    if isinstance(item, h5py.Group):
        if depth == _DEEPEST:
            raise ValueError("its groups nest too deeply")
        for name in item:
            yield from _items(item[name], depth + 1)


def probe(path: str, most_bytes: int, patience: float) -> dict[str, Any]:
    """The size of the largest array, and whether any part lies in another file."""
    faulthandler.dump_traceback_later(patience, exit=True)
    file = h5py.File(path, "r")
    largest = 0
    for item in (item for part in _PARTS if part in file for item in _items(file[part], 0)):
        faulthandler.dump_traceback_later(patience, exit=True)
        is_array = isinstance(item, h5py.Dataset)
        if item.file != file or (is_array and (item.external or item.is_virtual)):
            return {"largest": largest, "is_external": True}
        dict(item.attrs)
        if is_array and item.shape:
            largest = max(largest, int(item.nbytes))
            if item.dtype.kind == "O" and largest <= most_bytes:
                item[()]  # strings lie in the heap
    return {"largest": largest, "is_external": False}


if __name__ == "__main__":
    print(json.dumps(probe(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))))

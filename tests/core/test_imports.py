"""Imports point one way, as docs/architecture.md lays out."""

import ast
import sys
from pathlib import Path

import pytest

import pgomics

SERVER_SIDE = ("kernels", "sqlgen", "operations", "backend")
SERVER_LIBRARIES = {"numpy", "scipy", "numba", "llvmlite", "threadpoolctl", "plpy"}
MAY_IMPORT = {
    "kernels": (),
    "sqlgen": (),
    "operations": ("kernels", "sqlgen"),
    "backend": ("operations", "kernels", "sqlgen"),
    "readers": (),
    "embedded": (),
    "report": (),
    "client": ("operations", "kernels", "sqlgen", "readers", "embedded", "report"),
    "cli": ("client", "embedded", "report"),
}
PACKAGE = Path(pgomics.__file__).parent


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", [path.parent.name for path in PACKAGE.glob("*/__init__.py")])
def test_a_layer_imports_only_what_lies_below_it(layer):
    def allowed(name):
        top, second, *_ = *name.split("."), None
        if top == "pgomics":
            shared = ("errors", "__version__", *(() if layer in SERVER_SIDE else ("text",)))
            return second in (layer, *shared, *MAY_IMPORT[layer])
        return layer not in SERVER_SIDE or top in sys.stdlib_module_names | SERVER_LIBRARIES

    paths = (PACKAGE / layer).rglob("*.py")
    assert [(p.name, name) for p in paths for name in imports(p) if not allowed(name)] == []

"""How kernels are compiled. Importing Numba is slow: import a compiled module where it is used.

Numba's cache notices a change only in a function's own file, and the server keeps one cache per
package. So a compiled function calls compiled functions of its own package only.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_array_types: set[Any] = set()


def kernel(signature: str, **options: Any) -> Callable[[Function], Function]:
    """Compile a function that Python calls. It releases the GIL.

    The signature makes it compile on import, which the installer does so that no query waits.
    """
    compile_ = numba.njit(signature, cache=True, nogil=True, error_model="numpy", **options)

    def compiled(function: Function) -> Function:
        dispatcher = compile_(function)
        # Numba makes an argument's type on first sight, without a lock. Two threads that do so at
        # once get two copies, and then no signature matches. So all are made now, and kept.
        _array_types.update(
            argument.copy(layout=layout, readonly=is_readonly)
            for argument in dispatcher.signatures[0]
            if isinstance(argument, numba.types.Array)
            for layout in "CFA"
            for is_readonly in (False, True)
        )
        return cast(Function, dispatcher)

    return compiled


def subroutine(**options: Any) -> Callable[[Function], Function]:
    """Compile a function that only compiled functions call; it is cached as part of them."""
    compile_ = numba.njit(
        error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )
    return cast(Callable[[Function], Function], compile_)


def readonly(dtype: str, dimensions: int, layout: str = "C") -> str:
    """An array type for a signature that takes read-only and writable arrays alike."""
    return f"Array({dtype}, {dimensions}, '{layout}', readonly=True)"

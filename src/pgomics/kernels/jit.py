"""How kernels are compiled. Importing Numba is slow: import a compiled module where it is used.

Numba's cache notices a change only in a function's own file, and the server keeps one cache per
package. So a compiled function calls compiled functions of its own package only.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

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


def lines_of(dtype: str) -> str:
    """The type of `Sheet.lines()`, for a signature."""
    return f"Tuple(({dtype}[:, ::1], i8))"


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function by the machine code that it stands for. Only compiled code calls it."""
    return cast(Callable[..., Any], intrinsic(definition))


@instruction
def line(_: Any, lines: Any, index: Any) -> Any:
    """A row of `Sheet.lines()`. It lasts until the next row is asked of them."""
    row_type = lines[0].copy(ndim=1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        held, descriptor = cgutils.unpack_tuple(builder, arguments[0])
        rows = context.make_array(lines[0])(context, builder, held)
        width = builder.extract_value(rows.shape, 1)
        start, in_file = (
            builder.mul(arguments[1], width),
            builder.icmp_signed(">=", descriptor, width.type(0)),
        )
        with builder.if_then(in_file, likely=False):
            size, offset = (builder.mul(cells, rows.itemsize) for cells in (width, start))
            target = builder.bitcast(rows.data, cgutils.voidptr_t)
            given = builder.trunc(descriptor, ir.IntType(32)), target, size, offset
            pread_type = ir.FunctionType(size.type, [value.type for value in given])
            pread = cgutils.get_or_insert_function(builder.module, pread_type, "pread")
            with builder.if_then(builder.icmp_signed("!=", builder.call(pread, given), size)):
                context.call_conv.return_user_exc(builder, OSError, ("cannot read a scratch file",))
        row = context.make_array(row_type)(context, builder)
        data = builder.gep(rows.data, [builder.select(in_file, width.type(0), start)])
        context.populate_array(
            row,
            data=data,
            shape=[width],
            strides=[rows.itemsize],
            itemsize=rows.itemsize,
            meminfo=None,
        )
        return row._getvalue()

    return row_type(lines, numba.types.int64), generate


@instruction
def line_length(_: Any, lines: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = context.make_array(lines[0])(
            context, builder, builder.extract_value(arguments[0], 0)
        )
        return builder.extract_value(rows.shape, 1)

    return numba.types.int64(lines), generate

"""Machine instructions that Numba has no name for. Only compiled code calls them."""

from typing import Any

from numba import types

from pgomics.kernels.jit import instruction

Pointer = Any
"""Indexed like an array, but with no test for a negative index, which slows the inner loops."""

GOLDEN_RATIO = 0x9E3779B97F4A7C15 - 2**64  # Multiplying by it spreads a key over the top bits.


@instruction
def count_bits(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@instruction
def lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate


@instruction
def float_bits(_: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.int64))

    return types.int64(types.float64), generate


@instruction
def take_ticket(_: Any, counter: Any) -> Any:
    """Add one to a counter that threads share, and return what it held."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = context.get_constant(types.int64, 1)
        return builder.atomic_rmw("add", arguments[0], one, "monotonic")

    return types.int64(counter), generate


@instruction
def start_of(_: Any, array: Any) -> Any:
    """A pointer to the first element of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


@instruction
def at(_: Any, pointer: Any, offset: Any) -> Any:
    """The pointer `offset` elements further on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.int64), generate


@instruction
def words_at(_: Any, pointer: Any, offset: Any) -> Any:
    """As `at`, for memory that is read as 64-bit words. The address must be a multiple of 8."""
    words = types.CPointer(types.int64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(arguments[0], [arguments[1]])
        return builder.bitcast(address, context.get_value_type(words))

    return words(pointer, types.int64), generate

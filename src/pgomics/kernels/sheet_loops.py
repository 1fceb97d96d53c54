"""The compiled part of `sheets`: from Python, each row's read would wait for the GIL."""

from pgomics.kernels.arrays import Bytes, Integers
from pgomics.kernels.jit import kernel, line, lines_of
from pgomics.kernels.sheets import Lines


@kernel(f"void({lines_of('u1')}, i8[::1], u1[:, ::1])")
def copy_lines(source: Lines, rows: Integers, target: Bytes) -> None:
    for index, row in enumerate(rows):
        values, copy = line(source, row), target[index]
        for byte in range(len(values)):
            copy[byte] = values[byte]

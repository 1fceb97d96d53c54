"""The sizes past which a file is refused. docs/loading.md states them."""

from pgomics.errors import LimitExceeded

MAX_GENES = 5_000_000
MAX_SAMPLES = 1_000_000
MAX_CELLS = 4_000_000_000
MAX_LINE_LENGTH = 32 << 20
MAX_IDLE_LINES = 1_100_000  # a spreadsheet may export all its 1,048,576 rows, empty
MAX_FILE_BYTES = 100 * 10**9
MAX_FILES = 100_000
MAX_EXPANSION = 500  # sparse counts shrink by about 100
FREE_EXPANSION_BYTES = 128 << 20


def check_shape(label: str, n_genes: int, n_samples: int) -> None:
    _check_count(label, n_genes, MAX_GENES, "genes")
    _check_count(label, n_samples, MAX_SAMPLES, "samples")
    check_cells(label, n_genes * n_samples)


def check_cells(label: str, n_cells: int) -> None:
    _check_count(label, n_cells, MAX_CELLS, "cells")


def check_file_size(label: str, n_bytes: int) -> None:
    _check_count(label, n_bytes, MAX_FILE_BYTES, "bytes")


def _check_count(label: str, count: int, most: int, what: str) -> None:
    if count > most:
        raise LimitExceeded(
            f"{label} has at least {count:,} {what}; the limit is {most:,}",
            hint="Load a part of the matrix, such as the filtered barcodes.",
        )


def most_unpacked_bytes(packed_bytes: int) -> int:
    return max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed_bytes)


def check_expansion(label: str, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > most_unpacked_bytes(packed_bytes):
        raise LimitExceeded(
            f"{label} unpacks to more than {MAX_EXPANSION} times its {packed_bytes:,} bytes",
            hint="If you trust the file, unpack it and load the result.",
        )


def check_idle_lines(label: str, count: int) -> None:
    if count > MAX_IDLE_LINES:
        raise LimitExceeded(f"{label} has more than {MAX_IDLE_LINES:,} lines that hold no data")

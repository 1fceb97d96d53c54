"""The stated limits on what is stored."""

from collections import Counter
from collections.abc import Sequence

from pgomics.errors import InvalidData, LimitExceeded, quoted_list
from pgomics.sqlgen.wrappers import NAME_SEPARATOR

MOST_GENES = 5_000_000
MOST_SAMPLES = 1_000_000
MOST_CELLS = 10_000_000_000
LONGEST_NAME = 500
# Of a usual name in Python, with its places in a list and in a set or dictionary.
BYTES_PER_NAME = 160
# Sums of squares of such values, and products of two of those, still fit a float8.
LARGEST_VALUE = 1e70


def check_shape(n_genes: int, n_samples: int) -> None:
    for count, most, noun in (
        (n_genes, MOST_GENES, "genes"),
        (n_samples, MOST_SAMPLES, "samples"),
        (n_genes * n_samples, MOST_CELLS, "cells"),
    ):
        if count > most:
            raise LimitExceeded(
                f"a dataset can have at most {most:,} {noun}",
                detail=f"This one has at least {n_genes:,} genes and {n_samples:,} samples.",
                hint="Check which columns hold the genes and the samples, or split the data.",
            )


def check_names(noun: str, names: Sequence[str]) -> None:
    """Refuse names that could not be stored and given back exactly."""
    if not all(names):
        raise InvalidData(f"a {noun} name is empty")
    longest = max(names, key=len)
    if len(longest) > LONGEST_NAME:
        raise LimitExceeded(
            f'{noun} name "{longest[:30]}..." has {len(longest):,} characters',
            hint=f"Shorten it to at most {LONGEST_NAME}.",
        )
    joined = "".join(names)
    if NAME_SEPARATOR in joined or "\0" in joined:
        raise control_character(noun)


def check_unique(noun: str, names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InvalidData(f"{noun} names are repeated: {quoted_list(repeated)}")


def control_character(noun: str) -> InvalidData:
    return InvalidData(
        f"a {noun} name holds the control character U+0000 or U+001F", hint="Remove it."
    )

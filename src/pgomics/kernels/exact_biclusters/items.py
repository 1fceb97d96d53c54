"""The compiled passes over genes that turn their cells into items; see `contexts`.

An item is a sample with a *key*, which the genes of a bicluster share there: the level if samples
are flat, nothing more if only genes are, and else the offset from the gene's cell at the *anchor*,
which is one of the bicluster's samples (Property 1, transposed). Once there is an anchor, flat
genes have items only at its level.
"""

from typing import Any, NamedTuple

from pgomics.kernels.arrays import Integers, Integers32
from pgomics.kernels.exact_biclusters.machine import (
    GOLDEN_RATIO,
    Pointer,
    at,
    float_bits,
    lowest_bit,
    start_of,
)
from pgomics.kernels.jit import kernel, line, lines_of, subroutine
from pgomics.kernels.quantization.rules import CODE_MASK
from pgomics.kernels.sheets import Lines

NO_KEY = NO_ANCHOR = -1
TABLE_FULL = -1
_MOST_PROBES = 64


class Keying(NamedTuple):
    """How a gene's cells at `samples` get their keys. `shift` is added to each offset.

    Only the `wanted` key counts at each sample, if there are any.
    """

    samples: Integers
    codes: Integers
    wanted: Integers
    anchor: int
    shift: int
    flat_genes: bool
    flat_samples: bool
    by_ratio: bool


class Table(NamedTuple):
    """Samples × slots, with a value for each item. Its slot is its key, unless there are `known`.

    Those are then a hash table of keys for each sample, whose size is a power of two. `per_level`
    is all zeros between genes, with a place for missing cells before those of the levels.
    `scratch` has two rows, each longer than the samples. A row needs `lacking` items.
    """

    values: Integers32
    known: Integers
    per_level: Integers32
    scratch: Integers
    lacking: int


# Compiled code takes those two as plain tuples, and turns their arrays into pointers: handing on
# an array for each gene would count references.
Plain = tuple[Any, ...]
_GENES = f"{lines_of('i4')}, i4[::1], Tuple((i8[::1], i8[::1], i8[::1], i8, i8, b1, b1, b1))"
_PASS = f"{_GENES}, Tuple((i4[:, ::1], i8[:, ::1], i4[::1], i8[:, ::1], i8)), i8"


@subroutine(inline="always")
def _keying_pointers(given: Plain) -> tuple[Keying, int, int]:
    """Also the numbers of samples and of wanted keys."""
    pointers = start_of(given[0]), start_of(given[1]), start_of(given[2])
    return Keying(*pointers, *given[3:]), len(given[0]), len(given[2])


@subroutine(inline="always")
def _table_pointers(given: Plain) -> tuple[Table, Pointer, int, bool]:
    """Also the second row of `scratch`, the number of slots, and whether they are hashed."""
    pointers = start_of(given[0]), start_of(given[1]), at(start_of(given[2]), 1), start_of(given[3])
    return Table(*pointers, given[4]), start_of(given[3][1]), given[0].shape[1], given[1].size > 0


@subroutine(inline="always")
def _write_keys(row: Pointer, keying: Keying, n_samples: int, n_wanted: int, keys: Pointer) -> None:
    """NO_KEY has all bits set, so an "or" with minus a truth gives it without a jump."""
    samples, base = keying.samples, row[max(keying.anchor, 0)]
    if keying.anchor != NO_ANCHOR and keying.flat_genes:
        key = base * keying.flat_samples if base >= 0 else NO_KEY
        for k in range(n_samples):
            keys[k] = key | -int(row[samples[k]] != base)
    elif keying.flat_genes or keying.flat_samples:
        for k in range(n_samples):
            keys[k] = row[samples[k]] * keying.flat_samples | -int(row[samples[k]] < 0)
    else:
        origin = keying.codes[max(base, 0)]
        for k in range(n_samples):
            level = row[samples[k]]
            code = keying.codes[max(level, 0)]
            offset = (code - origin + keying.shift) & CODE_MASK
            key = float_bits(code / origin) if keying.by_ratio else offset
            keys[k] = key | -int((level | base) < 0)
    for k in range(n_wanted):
        keys[k] |= -int(keys[k] != keying.wanted[k])


@kernel(f"void({_GENES}, i8[:, ::1])")
def write_keys(cells: Lines, genes: Integers32, given: Plain, keys: Integers) -> None:
    keying, n_samples, n_wanted = _keying_pointers(given)
    for k in range(len(genes)):
        row = start_of(line(cells, genes[k]))
        _write_keys(row, keying, n_samples, n_wanted, at(start_of(keys), k * n_samples))


@subroutine(inline="always")
def _choose_cells(
    row: Pointer, keying: Keying, n_samples: int, n_wanted: int, table: Table, places: Pointer
) -> int:
    """Write a gene's keys, and the places of those that may be part of a bicluster; count those."""
    samples, keys, per_level, n_chosen = keying.samples, table.scratch, table.per_level, 0
    _write_keys(row, keying, n_samples, n_wanted, keys)
    if keying.anchor == NO_ANCHOR and keying.flat_genes:
        for k in range(n_samples):
            per_level[row[samples[k]]] += keys[k] != NO_KEY
        for k in range(n_samples):
            places[n_chosen] = k
            n_chosen += (keys[k] != NO_KEY) & (per_level[row[samples[k]]] >= table.lacking)
        for k in range(n_samples):
            per_level[row[samples[k]]] = 0
        return n_chosen
    for k in range(n_samples):
        places[n_chosen] = k
        n_chosen += keys[k] != NO_KEY
    return n_chosen if n_chosen >= table.lacking else 0


@subroutine(inline="always")
def _hashed_slot(known: Pointer, n_slots: int, key: int) -> int:
    """The key's slot, which it takes if it has none."""
    slot: int = key * GOLDEN_RATIO >> (64 - lowest_bit(n_slots))
    for _ in range(_MOST_PROBES):
        slot = (slot + 1) & (n_slots - 1)
        if (known[slot] == key) | (known[slot] == NO_KEY):
            known[slot] = key
            return slot
    return TABLE_FULL


@kernel(f"i8({_PASS})")
def count_items(
    cells: Lines, genes: Integers32, given: Plain, given_table: Plain, n_counted: int
) -> int:
    """Add to each item's value, and count the cells."""
    keying, n_samples, n_wanted = _keying_pointers(given)
    table, places, n_slots, hashed = _table_pointers(given_table)
    for gene in genes:
        row = start_of(line(cells, gene))
        n_chosen = _choose_cells(row, keying, n_samples, n_wanted, table, places)
        for k in range(n_chosen):
            first, slot = places[k] * n_slots, table.scratch[places[k]]
            slot = _hashed_slot(at(table.known, first), n_slots, slot) if hashed else slot
            if slot == TABLE_FULL:
                return TABLE_FULL
            table.values[first + slot] += 1
        n_counted += n_chosen
    return n_counted


@kernel(f"i8({_PASS}, i4[::1], i4[::1], i4[::1])")
def write_rows(
    cells: Lines, genes: Integers32, given: Plain, given_table: Plain, n_rows: int,
    row_genes: Integers32, starts: Integers32, entry_array: Integers32,
) -> int:  # fmt: skip
    """Add rows of the items whose value, which is now their number, is not negative. Count all."""
    keying, n_samples, n_wanted = _keying_pointers(given)
    table, places, n_slots, hashed = _table_pointers(given_table)
    keys, per_level, lacking = table.scratch, table.per_level, table.lacking
    entries = start_of(entry_array)
    for gene in genes:
        row, n_items = start_of(line(cells, gene)), 0
        # Each key gives way to its item, and each place to its level.
        for k in range(_choose_cells(row, keying, n_samples, n_wanted, table, places)):
            first, slot = places[k] * n_slots, keys[places[k]]
            slot = _hashed_slot(at(table.known, first), n_slots, slot) if hashed else slot
            item = table.values[first + slot]
            keys[n_items], places[n_items] = item, row[keying.samples[places[k]]]
            n_items += item >= 0
        if keying.anchor == NO_ANCHOR and keying.flat_genes:
            for k in range(n_items):
                per_level[places[k]] += 1
            for k in range(n_items):
                level = places[k]
                if per_level[level] >= lacking:  # From here on, the next entry's index, inverted.
                    row_genes[n_rows], starts[n_rows + 1] = gene, starts[n_rows] + per_level[level]
                    per_level[level] = ~starts[n_rows]
                    n_rows += 1
                if per_level[level] < 0:
                    entries[~per_level[level]] = keys[k]
                    per_level[level] -= 1
            for k in range(n_items):
                per_level[places[k]] = 0
        elif n_items >= lacking:
            start = starts[n_rows]
            for k in range(n_items):
                entries[start + k] = keys[k]
            row_genes[n_rows], starts[n_rows + 1] = gene, start + n_items
            n_rows += 1
    return n_rows

"""Enumerates the closed item sets of a context, depth first, in steps that can be resumed.

This is Close-by-One. A node is a set of rows with the items that all of them have. Its other items
are in order: a child takes one of them, its *branch*, may add those before it, and is dropped if
one after it holds all its rows, since an earlier child has been there.

A *basis* numbers a node's rows and items afresh and lists the items of each row. Below a dense
basis, children are made by intersecting bitmaps; below a sparse one, by counting (as LCM does).

Everything lives in one arena, a stack of frames, which Python enlarges when asked to.
"""

from pgomics.kernels.arrays import Integers, Integers32
from pgomics.kernels.exact_biclusters.machine import (
    Pointer,
    at,
    count_bits,
    lowest_bit,
    start_of,
    take_ticket,
    words_at,
)
from pgomics.kernels.jit import kernel, subroutine

# A frame. TOP, IDS, BITMAPS and the fields from GENES on are offsets into the arena.
BASIS, TOP, N_PATH, N_ITEMS, N_BRANCHES, N_WORDS, IDS, BITMAPS = range(8)
# What only the frame of a basis has. ROOM is the most that any frame below it takes.
N_ROWS, N_ENTRIES, ROOM, GENES, STARTS, ENTRIES, SAMPLES, ROW_STARTS, ROWS = range(8, 17)
FRAME_SIZE = 17

# The state of a search. The fields from PATH on are offsets of scratch space in the arena.
DEPTH, N_ROOT_BRANCHES, MIN_GENES, MIN_SAMPLES, N_SAMPLES, LISTING = range(6)
WORK, FOUND, FOUND_GENES, FOUND_SAMPLES = range(6, 10)
PATH, MARKS, CHOSEN, BUCKETS, COUNTS, TOUCHED, EXTENT, END = range(10, 18)
STATE_SIZE = 18

NOT_STARTED = -1
FINISHED, PAUSED, NEEDS_ROOM = range(3)

_SPARSEST_BITMAPS = 14  # One bit in this many; below that, counting beats intersecting.
_ENTRY_COST = 6  # What an entry of a new basis costs, in intersections of a word.


@subroutine()
def _order_items(
    state: Pointer, arena: Pointer, frame: Pointer, samples: Pointer, n_touched: int, n_rows: int,
    branch: int,
) -> bool:  # fmt: skip
    """Turn each item's count into its number in the new basis, plus one; zero drops it.

    Common items come first, so the rare ones are taken first, which repeats the least work.
    """
    path, marks = at(arena, state[PATH]), at(arena, state[MARKS])
    counts, touched = at(arena, state[COUNTS]), at(arena, state[TOUCHED])
    buckets = at(arena, state[BUCKETS])
    n_path = frame[N_PATH]
    for k in range(n_path):
        marks[path[k]] = 1
    for k in range(n_rows + 1):
        buckets[k] = 0
    canonical = True
    for k in range(n_touched):
        item = touched[k]
        if counts[item] < state[MIN_GENES] or marks[samples[item]]:
            counts[item] = 0
        elif counts[item] == n_rows:
            counts[item] = 0
            canonical &= item <= branch
            path[n_path] = samples[item]
            n_path += 1
        elif item <= branch:
            buckets[counts[item]] += 1
    for k in range(frame[N_PATH]):
        marks[path[k]] = 0

    n_items = 0
    for count in range(n_rows, 0, -1):
        n_items, buckets[count] = n_items + buckets[count], n_items
    frame[N_PATH], frame[N_BRANCHES] = n_path, n_items
    new_samples = at(arena, frame[SAMPLES])
    for k in range(n_touched):
        item = touched[k]
        count = counts[item]
        if count:
            if item <= branch:
                number = buckets[count]
                buckets[count] += 1
            else:
                number = n_items
                n_items += 1
            counts[item] = number + 1
            new_samples[number] = samples[item]
    frame[N_ITEMS] = n_items
    return canonical


@subroutine()
def _index_basis(arena: Pointer, frame: Pointer, top: int) -> None:
    """Give each item of a new basis its rows: as a bitmap if the basis is dense, else as a list."""
    n_rows, n_items, n_entries = frame[N_ROWS], frame[N_ITEMS], frame[N_ENTRIES]
    starts, entries = at(arena, frame[STARTS]), at(arena, frame[ENTRIES])
    if n_rows <= 64 or n_rows * n_items <= _SPARSEST_BITMAPS * n_entries:
        n_words = (n_rows + 63) >> 6
        frame[N_WORDS], frame[IDS], frame[BITMAPS] = n_words, top, (top + n_items + 1) & -2
        frame[TOP] = frame[BITMAPS] + 2 * n_items * n_words
        bitmaps = words_at(arena, frame[BITMAPS])
        for item in range(n_items):
            arena[top + item] = item
        for k in range(n_items * n_words):
            bitmaps[k] = 0
        for row in range(n_rows):
            for k in range(starts[row], starts[row + 1]):
                bitmaps[entries[k] * n_words + (row >> 6)] |= 1 << (row & 63)
    else:
        frame[N_WORDS], frame[ROW_STARTS], frame[ROWS] = 0, top, top + n_items + 1
        frame[TOP] = frame[ROWS] + n_entries
        row_starts, rows = at(arena, top), at(arena, frame[ROWS])
        for item in range(n_items + 1):
            row_starts[item] = 0
        for k in range(n_entries):
            row_starts[entries[k]] += 1
        for item in range(n_items):
            row_starts[item + 1] += row_starts[item]
        for row in range(n_rows - 1, -1, -1):
            for k in range(starts[row], starts[row + 1]):
                row_starts[entries[k]] -= 1
                rows[row_starts[entries[k]]] = row
    frame[ROOM] = 2 * n_rows + 2 * n_entries + 5 * n_items + 16


@subroutine()
def _project(
    state: Pointer, arena: Pointer, frame: Pointer, top: int, genes: Pointer, starts: Pointer,
    entries: Pointer, samples: Pointer, n_rows: int, branch: int,
) -> bool:  # fmt: skip
    """Make `frame` a basis of the chosen rows of another; false if it leads to nothing new."""
    rows = at(arena, state[CHOSEN])
    counts, touched = at(arena, state[COUNTS]), at(arena, state[TOUCHED])
    n_touched = 0
    for k in range(n_rows):
        state[WORK] += _ENTRY_COST * (starts[rows[k] + 1] - starts[rows[k]])
        for entry in range(starts[rows[k]], starts[rows[k] + 1]):
            item = entries[entry]
            touched[n_touched] = item
            n_touched += counts[item] == 0
            counts[item] += 1

    frame[SAMPLES] = top
    alive = _order_items(state, arena, frame, samples, n_touched, n_rows, branch)
    lacking, n_branches = state[MIN_SAMPLES] - frame[N_PATH], frame[N_BRANCHES]
    frame[GENES] = top + frame[N_ITEMS]
    frame[STARTS] = frame[GENES] + n_rows
    frame[ENTRIES] = frame[STARTS] + n_rows + 1
    new_starts, new_entries = at(arena, frame[STARTS]), at(arena, frame[ENTRIES])
    n_kept = new_starts[0] = 0
    if alive and n_branches >= lacking:
        for k in range(n_rows):
            end, reach = new_starts[n_kept] + 0, 0
            for entry in range(starts[rows[k]], starts[rows[k] + 1]):
                number = counts[entries[entry]]
                new_entries[end] = number - 1
                end += number > 0
                reach += (number > 0) & (number <= n_branches)
            if reach >= lacking:  # Otherwise the row can never have enough samples.
                arena[frame[GENES] + n_kept] = genes[rows[k]]
                n_kept += 1
                new_starts[n_kept] = end
    for k in range(n_touched):
        counts[touched[k]] = 0
    if n_kept < state[MIN_GENES]:
        return False
    frame[N_ROWS], frame[N_ENTRIES] = n_kept, new_starts[n_kept]
    _index_basis(arena, frame, frame[ENTRIES] + frame[N_ENTRIES])
    return True


@subroutine(inline="always")
def _rows_in_enough(bitmaps: Pointer, n_items: int, n_words: int, enough: int) -> int:
    """The rows of one word that are in `enough` bitmaps or more: 64 four-bit counters at once."""
    start = 16 - min(enough, 16)
    ones, twos = -(start & 1), -(start >> 1 & 1)
    fours, eights = -(start >> 2 & 1), -(start >> 3 & 1)
    overflow = 0
    for k in range(n_items):
        carry = bitmaps[k * n_words]
        ones, carry = ones ^ carry, ones & carry
        twos, carry = twos ^ carry, twos & carry
        fours, carry = fours ^ carry, fours & carry
        eights, carry = eights ^ carry, eights & carry
        overflow |= carry
    return overflow


@subroutine(inline="always")
def _meet(first: Pointer, second: Pointer, result: Pointer, n_words: int) -> int:
    size = 0
    for w in range(n_words):
        word = first[w] & second[w]
        result[w] = word
        size += count_bits(word)
    return size


@subroutine(inline="always")
def _intersect(
    state: Pointer, arena: Pointer, parent: Pointer, frame: Pointer, samples: Pointer, n_words: int
) -> int:
    """Make `frame` the next child of a dense `parent`. Returns its rows, or 0 for a dead end."""
    branch, min_genes = parent[N_BRANCHES], state[MIN_GENES]
    ids, bitmaps = at(arena, parent[IDS]), words_at(arena, parent[BITMAPS])
    path, extent = at(arena, state[PATH]), words_at(arena, state[EXTENT])
    frame[IDS], frame[BITMAPS] = parent[TOP], (parent[TOP] + parent[N_ITEMS] + 1) & -2
    new_ids, new_bitmaps = at(arena, frame[IDS]), words_at(arena, frame[BITMAPS])
    size = _meet(at(bitmaps, branch * n_words), at(bitmaps, branch * n_words), extent, n_words)
    if size < min_genes:
        return 0

    n_path, n_items = parent[N_PATH] + 1, 0
    path[n_path - 1] = samples[ids[branch]]
    for k in range(branch):
        shared = _meet(
            extent, at(bitmaps, k * n_words), at(new_bitmaps, n_items * n_words), n_words
        )
        new_ids[n_items] = ids[k]
        n_items += (shared >= min_genes) & (shared < size)
        if shared == size:
            path[n_path] = samples[ids[k]]
            n_path += 1
    lacking = state[MIN_SAMPLES] - n_path
    if n_items < lacking:
        return 0
    if lacking > 1:
        size = 0
        for w in range(n_words):
            extent[w] = _rows_in_enough(at(new_bitmaps, w), n_items, n_words, lacking)
            size += count_bits(extent[w])
        if size < min_genes:
            return 0
        n_before, n_items = n_items, 0
        for k in range(n_before):
            kept = at(new_bitmaps, n_items * n_words)
            new_ids[n_items] = new_ids[k]
            n_items += _meet(extent, at(new_bitmaps, k * n_words), kept, n_words) >= min_genes

    frame[N_PATH], frame[N_BRANCHES] = n_path, n_items
    for k in range(branch + 1, parent[N_ITEMS]):
        shared = _meet(
            extent, at(bitmaps, k * n_words), at(new_bitmaps, n_items * n_words), n_words
        )
        if shared == size:
            return 0
        new_ids[n_items] = ids[k]
        n_items += shared >= min_genes
    frame[BASIS], frame[N_ITEMS], frame[N_WORDS] = parent[BASIS], n_items, n_words
    frame[TOP] = frame[BITMAPS] + 2 * n_items * n_words
    return size


@subroutine()
def _list_bits(words: Pointer, n_words: int, positions: Pointer) -> None:
    n_listed = 0
    for w in range(n_words):
        word = words[w]
        while word:
            positions[n_listed] = (w << 6) + lowest_bit(word)
            n_listed += 1
            word &= word - 1


@subroutine()
def _descend(state: Pointer, arena: Pointer, frames: Pointer) -> int:
    """Make the next child of the deepest frame, and choose its rows if they are to be listed."""
    depth = state[DEPTH]
    parent, frame = at(frames, depth * FRAME_SIZE), at(frames, (depth + 1) * FRAME_SIZE)
    basis = at(frames, parent[BASIS] * FRAME_SIZE)
    samples, rows = at(arena, basis[SAMPLES]), at(arena, state[CHOSEN])
    branch, n_words = parent[N_BRANCHES], parent[N_WORDS]
    state[WORK] += 20 + parent[N_ITEMS] * n_words
    if n_words == 0:
        row_starts = at(arena, parent[ROW_STARTS] + branch)
        size: int = row_starts[1] - row_starts[0]
        if size < state[MIN_GENES]:
            return 0
        for k in range(size):
            rows[k] = arena[parent[ROWS] + row_starts[0] + k]
        frame[N_PATH] = parent[N_PATH]
    else:
        if n_words == 1:  # Most nodes: their own copy of the code has no loops over words.
            size = _intersect(state, arena, parent, frame, samples, 1)
        else:
            size = _intersect(state, arena, parent, frame, samples, n_words)
        if size == 0:
            return 0
        saving = (n_words - ((size + 63) >> 6)) * frame[N_ITEMS] * frame[N_BRANCHES] ** 2
        stays = saving * basis[N_ROWS] <= _ENTRY_COST * size * basis[N_ENTRIES]
        if state[LISTING] or not stays:
            _list_bits(words_at(arena, state[EXTENT]), n_words, rows)
        if stays:
            return size
        branch = arena[parent[IDS] + branch]
    frame[BASIS] = depth + 1
    genes, starts = at(arena, basis[GENES]), at(arena, basis[STARTS])
    entries = at(arena, basis[ENTRIES])
    top = parent[TOP]
    return size * _project(state, arena, frame, top, genes, starts, entries, samples, size, branch)


@subroutine()
def _report(
    state: Pointer, arena: Pointer, n_path: int, genes: Pointer, n_rows: int, sizes: Pointer,
    found_genes: Pointer, found_samples: Pointer,
) -> None:  # fmt: skip
    """Count the chosen rows and the path as a bicluster, and list both in ascending order."""
    if state[LISTING]:
        sizes[2 * state[FOUND]], sizes[2 * state[FOUND] + 1] = n_rows, n_path
        rows, path = at(arena, state[CHOSEN]), at(arena, state[PATH])
        for k in range(n_rows):
            found_genes[state[FOUND_GENES] + k] = genes[rows[k]]
        bitmap, n_words = words_at(arena, state[EXTENT]), (state[N_SAMPLES] + 63) >> 6
        for w in range(n_words):
            bitmap[w] = 0
        for k in range(n_path):
            bitmap[path[k] >> 6] |= 1 << (path[k] & 63)
        _list_bits(bitmap, n_words, at(found_samples, state[FOUND_SAMPLES]))
        state[WORK] += n_rows * n_path  # For the residue, which the caller works out next.
    state[FOUND] += 1
    state[FOUND_GENES] += n_rows
    state[FOUND_SAMPLES] += n_path


@kernel("i8(i8[::1], i8[::1], i4[::1], i8[::1], i4[::1], i4[::1], i4[::1], i4[::1], i8, i8, "
        "i4[::1], i4[::1], i4[::1])")  # fmt: skip
def advance(
    state_array: Integers, frames_array: Integers, arena_array: Integers32, tickets: Integers,
    genes: Integers32, starts: Integers32, entries: Integers32, samples: Integers32,
    n_allowed: int, budget: int, sizes: Integers32, found_genes: Integers32,
    found_samples: Integers32,
) -> int:  # fmt: skip
    """Search a context until `budget` is spent, the lists may overflow or the arena is full.

    Searches that share `tickets` share the work: ticket 0 is the root, the others its branches.
    At the start, the path and the first frame's N_PATH hold the samples that all rows have.
    """
    state, frames, arena = start_of(state_array), start_of(frames_array), start_of(arena_array)
    lists = start_of(sizes), start_of(found_genes), start_of(found_samples)
    if state[DEPTH] == NOT_STARTED:
        state[DEPTH] = frames[BASIS] = 0
        for row in range(len(genes)):
            arena[state[CHOSEN] + row] = row
        if not _project(
            state, arena, frames, state[END], start_of(genes), start_of(starts), start_of(entries),
            start_of(samples), len(genes), n_allowed - 1,
        ):  # fmt: skip
            return FINISHED
        state[N_ROOT_BRANCHES] = frames[N_BRANCHES]

    while state[WORK] < budget:
        depth = state[DEPTH]
        frame = at(frames, depth * FRAME_SIZE)
        basis = at(frames, frame[BASIS] * FRAME_SIZE)
        if frame[TOP] + basis[ROOM] > len(arena_array):
            return NEEDS_ROOM
        if state[LISTING] and (
            2 * state[FOUND] == len(sizes)
            or state[FOUND_GENES] + basis[N_ROWS] > len(found_genes)
            or state[FOUND_SAMPLES] + state[N_SAMPLES] > len(found_samples)
        ):
            break
        if depth:
            frame[N_BRANCHES] -= 1
        else:
            frame[N_BRANCHES] = state[N_ROOT_BRANCHES] - take_ticket(start_of(tickets))
        if depth == 0 and frame[N_BRANCHES] == state[N_ROOT_BRANCHES]:
            n_rows, n_path = frame[N_ROWS], frame[N_PATH]
            for row in range(n_rows):
                arena[state[CHOSEN] + row] = row
        elif frame[N_BRANCHES] >= max(0, state[MIN_SAMPLES] - frame[N_PATH] - 1):
            n_rows = _descend(state, arena, frames)
            n_path = frame[FRAME_SIZE + N_PATH]
            state[DEPTH] += (n_rows > 0) & (frame[FRAME_SIZE + N_BRANCHES] > 0)
        elif depth:
            state[DEPTH] -= 1
            continue
        else:
            return FINISHED
        if n_rows and n_path >= state[MIN_SAMPLES]:
            _report(state, arena, n_path, at(arena, basis[GENES]), n_rows, *lists)
    return PAUSED

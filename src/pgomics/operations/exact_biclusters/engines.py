"""Runs a search, in the compiled kernel or as SQL, into a collector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pgomics.errors import InvalidArgument
from pgomics.kernels.arrays import Bytes
from pgomics.kernels.exact_biclusters.biclusters import Biclusters, Lists
from pgomics.kernels.exact_biclusters.bitmaps import set_positions
from pgomics.kernels.exact_biclusters.patterns import Approach, Engine, Goal, Search
from pgomics.kernels.exact_biclusters.search import (
    Room,
    bytes_per_thread,
    count_complete,
    list_complete,
)
from pgomics.kernels.quantization.rules import CODE_MASK
from pgomics.kernels.sheets import row_slices
from pgomics.kernels.workers import Workers
from pgomics.operations.budget import fit_threads
from pgomics.operations.exact_biclusters.collector import Collector
from pgomics.operations.exact_biclusters.decomposition import Decomposition
from pgomics.operations.matrix import Matrix
from pgomics.sqlgen import biclusters as sqlgen

_MOST_BYTES_PER_STATEMENT = 2**29
_BYTES_PER_STEP = 2**18
_BYTES_PER_NAME, _BYTES_PER_SEEN_ROW = 120, 120
# With less room than this for a context, another thread gains less than the splitting costs.
_BYTES_PER_CELL_WANTED, _MOST_BYTES_WANTED = 32, 2**22


@dataclass(frozen=True)
class Plan:
    """How to search. References are zero-based positions; None means all."""

    search: Search = "complete"
    engine: Engine = "auto"
    approach: Approach = 3
    reference_genes: Sequence[int] | None = None
    reference_samples: Sequence[int] | None = None

    def check(self, goal: Goal) -> None:
        """Refuse an argument that would be ignored."""
        if self.search == "principal" and self.engine == "kernel":
            raise InvalidArgument(
                'engine "kernel" has no principal search', hint="Leave engine out, or pass 'sql'."
            )
        subtracts = self.search == "principal" and goal.shape.coherent
        for name, given, approaches in (
            ("approach", self.approach != 3, (1, 2)),
            ("reference_genes", self.reference_genes is not None, (1, 3)),
            ("reference_samples", self.reference_samples is not None, (1, 2)),
        ):
            if given and not subtracts:
                raise InvalidArgument(
                    f"{name} applies only to the principal search of a coherent pattern",
                    hint="Pass search => 'principal' with pattern additive, multiplicative or "
                    "coherent_evolution. To require members, pass with_genes or with_samples.",
                )
            if given and self.approach not in approaches:
                raise InvalidArgument(
                    f"approach {self.approach} takes no {name}",
                    hint=f"Pass approach => {approaches[0]} or {approaches[1]}.",
                )


class Budget(NamedTuple):
    """The threads of a search, and in bytes: its names, its sheets at most, and what is left."""

    workers: Workers
    names: int
    sheets: int
    spare: int

    @classmethod
    def of(cls, matrix: Matrix, *, listing: bool) -> "Budget":
        """Refuses a matrix that has too many genes or samples for the limit."""
        shape = matrix.n_genes, matrix.n_samples
        names = _BYTES_PER_NAME * sum(shape)
        least = min(_BYTES_PER_CELL_WANTED * shape[0] * shape[1], _MOST_BYTES_WANTED)
        per_thread = bytes_per_thread(shape, listing=listing) + least
        workers, left = fit_threads(matrix.db, names, per_thread, *_purpose(matrix))
        return cls(workers, names, left // 3, left + workers.threads * least)


def run_search(
    decomposition: Decomposition, goal: Goal, plan: Plan, budget: Budget, collector: Collector
) -> None:
    n_genes, n_samples = decomposition.matrix.n_genes, decomposition.matrix.n_samples
    too_small = goal.min_genes > n_genes or goal.min_samples > n_samples
    if too_small or not len(decomposition.levels):
        return
    if plan.search == "complete" and plan.engine != "sql":
        _run_kernel(decomposition, goal, budget, collector)
    else:
        _run_sql(decomposition, goal, plan, collector)


def statements(
    decomposition: Decomposition, matrices: str, goal: Goal, plan: Plan
) -> list[Callable[[], str]]:
    """What writes each statement of a search: there may be one for every gene."""
    n_genes, n_samples = decomposition.matrix.n_genes, decomposition.matrix.n_samples
    search = sqlgen.Search(
        matrices,
        sqlgen.RATIO if decomposition.levels.by_ratio else sqlgen.difference(CODE_MASK),
        *(n_genes, n_samples, goal.min_genes, goal.min_samples),
        genes=_from_one(goal.genes, n_genes),
        samples=_from_one(goal.samples, n_samples),
    )
    if plan.search == "complete":
        firsts = search.samples[:1] or range(1, max(n_samples - goal.min_samples, 0) + 2)
        return [partial(sqlgen.closure, search, s, **goal.shape._asdict()) for s in firsts]
    if goal.shape.flat_genes:
        return [
            partial(sqlgen.algorithm_2 if goal.shape.flat_samples else sqlgen.algorithm_4, search)
        ]
    if goal.shape.flat_samples:
        return [partial(sqlgen.algorithm_3, search)]
    genes = _from_one(plan.reference_genes, n_genes)
    samples = _from_one(plan.reference_samples, n_samples)
    if plan.approach == 2:
        return [partial(sqlgen.approach_2, search, sample) for sample in samples]
    write = partial(sqlgen.approach_1, samples=samples) if plan.approach == 1 else sqlgen.approach_3
    # Two genes give the same biclusters whichever is the reference; if both are, one will do.
    every = plan.reference_genes is None
    return [partial(write, search, gene, gene if every else 1) for gene in genes]


def _purpose(matrix: Matrix) -> tuple[str, str]:
    return f'searching dataset "{matrix.name}"', "Or take fewer genes."


def _run_kernel(
    decomposition: Decomposition, goal: Goal, budget: Budget, collector: Collector
) -> None:
    matrix, quantized, workers = decomposition.matrix, decomposition.quantized, budget.workers
    # A wide matrix has yet to be transposed.
    held = max(decomposition.n_bytes, budget.sheets * (matrix.n_samples > matrix.n_genes))

    def reserve(n_bytes: int) -> None:
        matrix.db.require_memory(budget.names + held + workers.threads * n_bytes, *_purpose(matrix))

    # Until they are joined, the results take half of what the collector allows.
    n_bytes = max(budget.spare - held, 0) // (1 + collector.keep) // workers.threads
    room = Room(n_bytes, reserve)
    if collector.needs_lists:
        list_complete(quantized, goal, workers, room, collector.score, collector.add)
    else:
        count_complete(quantized, goal, workers, room, collector.add_count)


def _run_sql(decomposition: Decomposition, goal: Goal, plan: Plan, collector: Collector) -> None:
    db, source = decomposition.matrix.db, decomposition.source()
    n_genes, n_samples = decomposition.matrix.n_genes, decomposition.matrix.n_samples
    split = 4 + (n_genes + 7) // 8
    row_bytes = split + 4 + (n_samples + 7) // 8
    most_rows = max(1, min(db.memory_limit // 4, _MOST_BYTES_PER_STATEMENT) // row_bytes)
    limit = most_rows
    if collector.max_results is not None and collector.max_residue is None:
        limit = min(limit, collector.max_results)
    may_repeat = plan.search == "principal" and goal.shape.coherent
    seen: set[bytes] = set()
    writers = statements(decomposition, source.query, goal, plan)
    work_mem = f"{max(4, min(db.memory_limit // 2**24, 1024))}MB"
    # The planner takes every unnested array for a few rows, and would loop where it should hash.
    with db.settings(enable_nestloop="off", enable_mergejoin="off", work_mem=work_mem):
        for done, write in enumerate(writers, 1):
            (row,) = source.run(sqlgen.packed(write(), limit + 1))
            rows = np.frombuffer(row["packed"] or b"", np.uint8).reshape(-1, row_bytes)
            if len(rows) > most_rows:
                raise collector.too_large(collector.count + len(rows))
            for step in row_slices(*rows.shape, _BYTES_PER_STEP):
                genes, samples = np.split(rows[step], [split], axis=1)
                found = Biclusters(
                    _listed(genes[:, 4:], n_genes), _listed(samples[:, 4:], n_samples)
                )
                if may_repeat:
                    found = _unseen(found, samples, seen)
                    collector.hold(found.size * (_BYTES_PER_SEEN_ROW + samples.shape[1]))
                if collector.needs_lists:
                    collector.add(collector.score(found))
                else:
                    collector.add_count(found.size)
                db.workers.check()
            db.progress("searching", done, len(writers))


def _listed(bits: Bytes, length: int) -> Lists:
    lists = Lists(*set_positions(bits))
    # Compiled code will index with these, and the owner may have written anything into a bitmap.
    if lists.sizes.min() == 0 or lists.positions.max() >= length:
        raise ValueError("a bitmap does not fit the dataset")
    return lists


def _unseen(found: Biclusters, sample_bitmaps: Bytes, seen: set[bytes]) -> Biclusters:
    """A maximal bicluster is known by its samples and its first gene."""
    first_genes = found.genes.positions[found.genes.offsets[:-1], None].view(np.uint8)
    keys = np.hstack([first_genes, sample_bitmaps])
    places = {key: i for i, key in enumerate(keys.view(f"V{keys.shape[1]}").ravel().tolist())}
    new = places.keys() - seen
    seen |= new
    return found.take(np.array([places[key] for key in new], np.int64))


def _from_one(positions: Sequence[int] | None, count: int) -> list[int]:
    return [int(p) + 1 for p in (range(count) if positions is None else positions)]

"""Runs a search, in the compiled kernel or as SQL, into a collector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pgomics.errors import InvalidArgument
from pgomics.kernels.arrays import Bytes
from pgomics.kernels.exact_biclusters.biclusters import Biclusters, Lists
from pgomics.kernels.exact_biclusters.bitmaps import set_positions
from pgomics.kernels.exact_biclusters.patterns import Approach, Engine, Goal, Search
from pgomics.kernels.exact_biclusters.search import BYTES_PER_CELL, count_complete, list_complete
from pgomics.kernels.quantization import CODE_MASK
from pgomics.kernels.workers import Workers
from pgomics.operations.exact_biclusters.collector import Collector
from pgomics.operations.exact_biclusters.decomposition import Decomposition
from pgomics.sqlgen import biclusters as sqlgen

_MOST_BYTES_PER_STATEMENT = 2**29
_ROWS_PER_STEP = 16_384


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


def run_search(decomposition: Decomposition, goal: Goal, plan: Plan, collector: Collector) -> None:
    n_samples, n_genes = decomposition.quantized.cells.shape
    too_small = goal.min_genes > n_genes or goal.min_samples > n_samples
    if too_small or not len(decomposition.quantized.levels):
        return
    if plan.search == "complete" and plan.engine != "sql":
        _run_kernel(decomposition, goal, collector)
    else:
        _run_sql(decomposition, goal, plan, collector)


def statements(
    decomposition: Decomposition, matrices: str, goal: Goal, plan: Plan
) -> list[Callable[[], str]]:
    """What writes each statement of a search: there may be one for every gene."""
    n_samples, n_genes = decomposition.quantized.cells.shape
    search = sqlgen.Search(
        matrices,
        sqlgen.RATIO if decomposition.quantized.by_ratio else sqlgen.difference(CODE_MASK),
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


def _run_kernel(decomposition: Decomposition, goal: Goal, collector: Collector) -> None:
    db, quantized, held = decomposition.matrix.db, decomposition.quantized, collector.n_bytes
    purpose = f'searching dataset "{decomposition.matrix.name}"'
    per_thread = BYTES_PER_CELL * decomposition.n_cells
    db.require_memory(held + per_thread, purpose, "Or take fewer genes.")
    threads = max(1, min(db.workers.threads, (db.memory_limit - held) // per_thread))
    workers = Workers(threads, db.workers.check)

    def reserve(n_bytes: int) -> None:
        db.require_memory(held + threads * n_bytes, purpose, "Or lower omics.threads.")

    if collector.needs_lists:
        list_complete(quantized, goal, workers, collector.score, collector.add, reserve)
    else:
        count_complete(quantized, goal, workers, collector.add_count, reserve)


def _run_sql(decomposition: Decomposition, goal: Goal, plan: Plan, collector: Collector) -> None:
    db, source = decomposition.matrix.db, decomposition.source()
    n_samples, n_genes = decomposition.quantized.cells.shape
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
            for start in range(0, len(rows), _ROWS_PER_STEP):
                genes, samples = np.split(rows[start : start + _ROWS_PER_STEP], [split], axis=1)
                found = Biclusters(
                    _listed(genes[:, 4:], n_genes), _listed(samples[:, 4:], n_samples)
                )
                if may_repeat:
                    found = _unseen(found, samples, seen)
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

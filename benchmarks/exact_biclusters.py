"""The exact bicluster searches beside pyfim 6.28 (`pip install pyfim`).

Ours is a first call on a dataset. pyfim runs the faster of FP-growth and Eclat, on item lists that
are ready in memory unless a row says otherwise. It gives item sets only: no genes, names or
residues, and an additive bicluster once for each of its samples.
"""

import itertools
from functools import partial
from pathlib import Path

import fim
import numpy as np
import pandas as pd

from benchmarks.harness import expression_matrix, main, seconds
from benchmarks.memory import within_limit

YEAST = Path(__file__).parents[2] / "shared/data/matrices/yeast_tavazoie.tsv"
CONSTANT_PATTERNS = ("constant", "constant_rows", "constant_columns")

_numbers = itertools.count()


class Case:
    """A matrix with its number of levels, and the least size of a bicluster."""

    def __init__(self, label, values, n_levels, size, genes=None, samples=None):
        self.values, self.n_levels, self.size = values, n_levels, size
        self.names = genes, samples
        self.label = f"{label}, at least {size[0]} × {size[1]}"

    def store(self, bench):
        return bench.store(self.values, *self.names).name

    def call(self, function, pattern, more=""):
        """The call in SQL, with the dataset as its parameter."""
        sizes = f"{self.size[0]}, {self.size[1]}"
        return f"omics.{function}(%s, '{pattern}', {sizes}, {self.n_levels}{more})"

    def transactions(self, pattern):
        """The lists of item lists whose closed sets are the biclusters."""
        scaled = (self.values - self.values.min()) / np.ptp(self.values) * self.n_levels
        levels = np.minimum(scaled.astype(int), self.n_levels - 1)
        n_samples = levels.shape[1]
        if pattern in ("constant_columns", "additive"):
            references = levels.T[:, :, None] if pattern == "additive" else [0]
            offsets = (levels - reference + self.n_levels for reference in references)
            return [(offset * n_samples + np.arange(n_samples)).tolist() for offset in offsets]
        by_level = [
            [np.flatnonzero(row).tolist() for row in ones[ones.sum(axis=1) >= self.size[1]]]
            for ones in (levels == level for level in np.unique(levels))
        ]
        if pattern == "constant":
            return [rows for rows in by_level if len(rows) >= self.size[0]]
        return [[row for rows in by_level for row in rows]]

    def pyfim_seconds(self, pattern, report):
        databases = self.transactions(pattern)

        def mine(miner):
            options = {"target": "c", "supp": -self.size[0], "zmin": self.size[1], "report": report}
            return [miner(database, **options) for database in databases]

        repeat = 1 if pattern == "additive" else 3
        return min(seconds(partial(mine, m), repeat=repeat) for m in (fim.fpgrowth, fim.eclat))


def yeast(size=(10, 5)):
    """The paper's data and levels or, without that file, made-up data of its shape."""
    if not YEAST.exists():
        return Case("2,884 × 17", expression_matrix(2884, 17), 60, size)
    table = pd.read_csv(YEAST, sep="\t", index_col=0).clip(lower=0)
    return Case("yeast", table.to_numpy(float), 206, size, list(table.index), list(table.columns))


def other_shapes():
    return [
        Case("20,000 × 14", expression_matrix(20_000, 14), 50, (25, 5)),
        Case("400 × 50", expression_matrix(400, 50), 40, (6, 5)),
    ]


def store_rows(connection, call, dataset):
    table = f"benchmark_rows_{next(_numbers)}"
    return connection.execute(f"CREATE TABLE {table} AS SELECT * FROM {call}", [dataset]).rowcount


def drop_tables(bench):
    for (table,) in bench.sql.execute(
        "SELECT tablename FROM pg_tables WHERE tablename LIKE 'benchmark_rows_%'"
    ):
        bench.sql.execute(f"DROP TABLE {table}")


def principal(bench):
    case = yeast((1, 1))

    def algorithms(dataset):
        bench.sql.execute(f"SELECT * FROM omics.quantize(%s, {case.n_levels})", [dataset])
        for pattern in CONSTANT_PATTERNS:
            call = case.call("all_biclusters", pattern, ", search => 'principal'")
            bench.sql.execute(f"SELECT * FROM {call}", [dataset])

    algorithms(case.store(bench))
    ours = seconds(algorithms, before=partial(case.store, bench))
    bench.record(f"Algorithms 1–4, {case.label}", ours, at_most=2)


def additive(bench, cases=None):
    for case in cases or [yeast()]:
        run = partial(store_rows, bench.sql, case.call("all_biclusters", "additive"))
        n_rows = run(case.store(bench))
        ours = seconds(run, before=partial(case.store, bench))
        job = f"{n_rows:,} additive, stored with names, {case.label}"
        bench.compare(job, ours, "pyfim", case.pyfim_seconds("additive", "a"), speedup=2)
    drop_tables(bench)


def counts(bench, cases=None):
    def count(call, dataset):
        return bench.sql.execute(f"SELECT {call}", [dataset]).fetchone()[0]

    for case in cases or [yeast()]:
        for pattern in CONSTANT_PATTERNS:
            run = partial(count, case.call("count_biclusters", pattern))
            job = f"Count {run(case.store(bench)):,} {pattern}, {case.label}"
            ours = seconds(run, before=partial(case.store, bench), repeat=5)
            mining = case.pyfim_seconds(pattern, "#")
            in_all = mining + seconds(partial(case.transactions, pattern))
            bench.compare(job, ours, "pyfim from the matrix", in_all, speedup=1)
            bench.compare("The same", ours, "pyfim from ready item lists", mining)


def million(bench):
    case = yeast((2, 2))
    dataset, n_rows = case.store(bench), []
    with bench.fresh_backend() as (connection, peak_megabytes):
        run = partial(store_rows, connection, case.call("all_biclusters", "additive"), dataset)
        ours = seconds(lambda: n_rows.append(run()), repeat=1)
        bench.record(f"{n_rows[0]:,} additive, stored with names, {case.label}", ours, at_most=10)
        bench.record("The backend's peak memory", peak_megabytes(), "MB", at_most=1024)
    drop_tables(bench)


def growth(bench):
    """Ten times the genes: each copy has its samples in another order."""
    small, rng = yeast(), np.random.default_rng(0)
    copies = np.vstack([rng.permutation(small.values, axis=1) for _ in range(10)])
    for case in (small, Case("ten times the genes", copies, small.n_levels, (60, 5))):
        dataset, call = case.store(bench), case.call("all_biclusters", "additive")
        total = f"SELECT sum(n_genes + n_samples) FROM {call}"
        (n_names,) = bench.sql.execute(total, [dataset]).fetchone()
        ours = seconds(partial(store_rows, bench.sql, call, dataset), repeat=1)
        job = f"Additive, {n_names:,} names stored, {case.label}"
        bench.record(job, ours / n_names * 1e9, "ns a name")
    drop_tables(bench)


def new_connection(bench):
    case = yeast()
    dataset, count = case.store(bench), f"SELECT {case.call('count_biclusters', 'constant')}"
    bench.sql.execute(count, [dataset])
    warm = seconds(lambda: bench.sql.execute(count, [dataset]))

    def first_call(connection):
        with connection:
            connection.execute(count, [dataset])

    cold = seconds(first_call, before=bench.new_connection)
    bench.record("What a new connection adds to a search", cold - warm, at_most=0.5)


def shapes(bench):
    additive(bench, other_shapes())
    counts(bench, other_shapes())


def sql_engine(bench):
    case = yeast((20, 6))
    dataset = case.store(bench)
    for pattern in (*CONSTANT_PATTERNS, "additive"):
        call = case.call("count_biclusters", pattern, ", engine => 'sql'")
        ours = seconds(partial(bench.sql.execute, f"SELECT {call}", [dataset]), repeat=1)
        bench.record(f"Complete search in SQL, {pattern}, {case.label}", ours)
    genes = f"ARRAY(SELECT gene FROM omics.genes('{dataset}') LIMIT 20)"
    more = f", search => 'principal', reference_genes => {genes}"
    call = f"SELECT {case.call('count_biclusters', 'additive', more)}"
    ours = seconds(partial(bench.sql.execute, call, [dataset]), repeat=1)
    bench.record(f"Approach 3, for each reference gene, {case.label}", ours / 20)


def small_limit(bench, shape=(60_000, 300), limit_mb=64):
    """Noise to three decimals, in which every 70th gene is flat over twelve samples."""
    values = np.random.default_rng(0).normal(size=shape).round(3)
    values[::70, :12] = 0.25
    dataset, size = bench.store(values), f"{shape[0] // 80}, 5"
    given = "with_samples => '{sample1}'"
    for job, call in {
        "Quantize by quantiles": "quantize(%s, quantiles => 100)",
        "Quantize as discrete": "quantize(%s, discrete => true)",
        "List constant": f"all_biclusters(%s, 'constant', {size}, width => 0.1)",
        "Count constant_rows": f"count_biclusters(%s, 'constant_rows', {size}, width => 0.02)",
        "List constant_columns": f"all_biclusters(%s, 'constant_columns', {size}, quantiles => 50)",
        "List additive in a sample": f"all_biclusters(%s, 'additive', {size}, 100, {given})",
    }.items():
        within_limit(bench, dataset, job, call, limit_mb)


def many_genes(bench):
    small_limit(bench, (200_000, 200), 128)


if __name__ == "__main__":
    jobs = principal, additive, counts, million, growth, new_connection
    main(*jobs, optional=[shapes, sql_engine, small_limit, many_genes])

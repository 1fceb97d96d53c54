"""How soon a call gives way to a cancel, and what eight connections at once cost."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psycopg

from benchmarks.harness import expression_matrix, main, seconds

CALLS = {
    "tall": [
        *(f"correlate(%s, '{method}', top_k => 10)" for method in ("pearson", "spearman", "bicor")),
        "pca(%s, engine => 'sql', store => false)",
        "pca_parallel_analysis(%s)",
        "count_biclusters(%s, 'additive', levels => 4)",
        "count_biclusters(%s, 'constant_columns', levels => 4, search => 'principal')",
        "bicluster(%s)",
    ],
    "square": [
        *(
            f"correlate(%s, engine => '{engine}')"
            for engine in ("sql_v", "sql_i", "udf_i", "udf_l")
        ),
        "svd(%s, 2000)",
        "svd(%s, 2000, engine => 'tvf')",
    ],
    "holes": [
        "correlate(%s, 'spearman', top_k => 10)",
        "derive_dataset('benchmark_imputed', %s, impute => 'knn')",
    ],
}


def cancel(bench):
    datasets = {
        "tall": bench.store(expression_matrix(50_000, 300)),
        "square": bench.store(np.random.default_rng(0).normal(size=(3_000, 3_000))),
        "holes": bench.store(expression_matrix(50_000, 300, missing=0.03)),
    }
    delays = []
    for shape, calls in CALLS.items():
        for call in calls:
            for timeout in (0.4, 1.3):
                began = time.perf_counter()
                with suppress(psycopg.errors.QueryCanceled), bench.sql.transaction():
                    bench.sql.execute(f"SET LOCAL statement_timeout = '{timeout}s'")
                    bench.sql.execute(f"SELECT count(*) FROM omics.{call}", [datasets[shape].name])
                    raise psycopg.Rollback
                delays.append(time.perf_counter() - began - timeout)
    bench.record(f"Longest wait for a cancel, of {len(delays)}", max(delays), at_most=1)


def eight_connections(bench):
    dataset = bench.store(expression_matrix(15_000, 176))
    connections = [bench.new_connection() for _ in range(8)]

    def correlate(connection):
        connection.execute("SELECT count(*) FROM omics.correlate(%s, top_k => 10)", [dataset.name])

    with ThreadPoolExecutor(8) as pool:
        together = seconds(lambda: list(pool.map(correlate, connections)))
    in_turn = seconds(lambda: list(map(correlate, connections)))
    bench.compare("Eight correlations at once", together, "one after another", in_turn, speedup=0.9)
    for connection in connections:
        connection.close()


if __name__ == "__main__":
    main(cancel, eight_connections)

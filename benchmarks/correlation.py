"""Correlation against its peers. WGCNA's rows need Rscript with that package."""

import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import expression_matrix, main, seconds

WGCNA = """
arguments <- commandArgs(TRUE)
shape <- as.integer(arguments[2:3])
x <- matrix(readBin(arguments[1], "double", prod(shape)), shape[2])
invisible(loadNamespace("WGCNA"))
cat("\\n", system.time(WGCNA::cor(x, use = "pairwise.complete.obs", nThreads = 0))[["elapsed"]])
"""


def into_table(bench, query, *, repeat=3):
    """Seconds to store the rows of `query`."""
    drop = "DROP TABLE IF EXISTS benchmark_pairs"
    taken = seconds(
        lambda _: bench.sql.execute(f"CREATE TABLE benchmark_pairs AS {query}"),
        repeat=repeat,
        before=lambda: bench.sql.execute(drop),
    )
    bench.sql.execute(drop)
    return taken


def call(dataset, arguments):
    return f"SELECT * FROM omics.correlate('{dataset.name}', {arguments})"


def warm(bench):
    """Pays for the connection's imports, on another dataset."""
    small = bench.store(expression_matrix(500, 20, missing=0.02))
    bench.sql.execute(call(small, "'bicor', top_k => 1"))


def nearest_neighbours(values, k):
    """Positive correlations only, which is half of what top_k finds."""
    from sklearn.neighbors import NearestNeighbors

    unit = values - values.mean(axis=1, keepdims=True)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    return NearestNeighbors(n_neighbors=k + 1, algorithm="brute").fit(unit).kneighbors(unit)


def wgcna_seconds(values):
    """None without R and WGCNA."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        matrix, script = Path(folder, "matrix"), Path(folder, "cor.R")
        values.tofile(matrix)
        script.write_text(WGCNA)
        command = ["Rscript", script, matrix, *map(str, values.shape)]
        run = subprocess.run(command, capture_output=True, text=True)
    return None if run.returncode else float(run.stdout.split()[-1])


def against_scikit_learn(bench, shape):
    values = expression_matrix(*shape)
    ours = into_table(bench, call(bench.store(values), "top_k => 10"))
    nearest_neighbours(values[:500], 10)
    theirs = seconds(lambda: nearest_neighbours(values, 10), repeat=3 if ours < 1 else 1)
    job = f"Top 10 partners, {shape[0]:,} × {shape[1]:,}, into a table"
    bench.compare(job, ours, "scikit-learn brute-force neighbours", theirs, speedup=2)
    return ours


def top_partners(bench):
    warm(bench)
    shape = (20_000, 176)
    pearson = against_scikit_learn(bench, shape)
    complete = bench.store(expression_matrix(*shape))
    gapped = bench.store(expression_matrix(*shape, missing=0.02))
    for method in "spearman", "bicor":
        ours = into_table(bench, call(complete, f"'{method}', top_k => 10"))
        bench.compare(f"The same, {method}", ours, "Pearson", pearson, speedup=1 / 1.3)
    for method in "pearson", "spearman":
        ours = into_table(bench, call(gapped, f"'{method}', top_k => 10"))
        job = f"The same, {method}, 2% missing"
        bench.compare(job, ours, "Pearson, complete", pearson, speedup=1 / 4)


def missing_cells(bench):
    warm(bench)
    values = expression_matrix(5_000, 176, missing=0.02)
    job = "Top 10 partners, 5,000 × 176, 2% missing"
    ours = into_table(bench, call(bench.store(values), "top_k => 10"))
    if theirs := wgcna_seconds(values):
        bench.compare(job, ours, "WGCNA cor", theirs, speedup=3)
    else:
        bench.record(f"{job} (WGCNA is not installed)", ours)


def neighbors(bench):
    warm(bench)
    dataset = bench.store(expression_matrix(20_000, 176))
    for method in "pearson", "spearman", "bicor":
        query = f"SELECT * FROM omics.neighbors('{dataset.name}', 'gene777', method => '{method}')"
        taken = seconds(lambda query=query: bench.sql.execute(query), repeat=7)
        bench.record(f"neighbors, 20,000 × 176, {method}", 1000 * taken, "ms", at_most=50)


def all_pairs(bench):
    warm(bench)
    n_genes = 5_000
    ours = into_table(
        bench, call(bench.store(expression_matrix(n_genes, 176)), "'pearson'"), repeat=1
    )
    like_rows = f"""
        SELECT 'gene' || i / {n_genes} AS a, 'gene' || i % {n_genes} AS b,
               random() AS r, 176 AS n, random() AS p
        FROM (SELECT generate_series(1, {n_genes * (n_genes - 1) // 2})) AS series (i)"""
    theirs = into_table(bench, like_rows, repeat=1)
    job = "All 12.5 million pairs of 5,000 × 176 into a table"
    bench.compare(job, ours, "like rows from generate_series", theirs, speedup=1 / 1.5)


def sql_i(bench):
    warm(bench)
    query = call(bench.store(expression_matrix(2_000, 176)), "engine => 'sql_i'")
    counted = seconds(lambda: bench.sql.execute(f"SELECT count(r) FROM ({query}) AS pairs"))
    bench.record("sql_i, 2,000 × 176 (a prototype: 7.7 s)", counted, at_most=3.85)
    bench.record("The same, into a table", into_table(bench, query), at_most=3.85)


def paper_table_2(bench, sizes=(100, 200, 400, 600, 800, 1_000)):
    """The five methods of the PCA paper beside blas."""
    warm(bench)
    for n_genes in sizes:
        dataset = bench.store(expression_matrix(n_genes, 176))
        for engine in "sql_v", "sql_i", "udf_i", "sql_l", "udf_l", "blas":
            query = f"SELECT count(r) FROM omics.correlate('{dataset.name}', engine => '{engine}')"
            taken = seconds(lambda query=query: bench.sql.execute(query), repeat=1)
            bench.record(f"All pairs, {n_genes:,} × 176, {engine}", taken)


def paper_table_2_large(bench):
    """Takes half an hour."""
    paper_table_2(bench, (2_000, 3_000, 4_000, 5_000))


def memory(bench):
    dataset = bench.store(expression_matrix(60_000, 300))
    with bench.fresh_backend() as (connection, peak_megabytes):
        query = f"SELECT count(*) FROM ({call(dataset, 'top_k => 10')}) AS pairs"
        bench.record(
            "Top 10 partners, 60,000 × 300", seconds(lambda: connection.execute(query), repeat=1)
        )
        bench.record("The same, peak memory of the backend", peak_megabytes(), "MB", at_most=1000)


def first_call(bench):
    dataset = bench.store(expression_matrix(2_000, 50))
    for name, query in {
        "neighbors": f"SELECT * FROM omics.neighbors('{dataset.name}', 'gene7')",
        "top_k": call(dataset, "top_k => 1"),
    }.items():
        extras = []
        for _ in range(3):
            with bench.new_connection() as connection:
                first, second = (
                    seconds(lambda query=query: connection.execute(query), repeat=1) for _ in "12"
                )
            extras.append(first - second)
        job = f"What a new connection adds to {name}"
        bench.record(job, statistics.median(extras), at_most=0.5)


def other_shapes(bench):
    warm(bench)
    for shape in (40_000, 24), (12_625, 128), (5_000, 2_000):
        against_scikit_learn(bench, shape)


def other_jobs(bench):
    """Jobs with no target, to see that none is out of proportion."""
    warm(bench)
    dataset = bench.store(expression_matrix(20_000, 176))
    groups = (
        f"{name}_samples => ARRAY{[f'sample{i}' for i in range(first, first + 88)]}"
        for name, first in (("reference", 0), ("level", 88))
    )
    gapped = bench.store(expression_matrix(5_000, 176, missing=0.02))
    for job, query in {
        "min_abs_r => 0.6, 20,000 × 176": call(dataset, "min_abs_r => 0.6"),
        "Top 10 with max_fdr, 20,000 × 176": call(dataset, "top_k => 10, max_fdr => 0.05"),
        "Top 10 by covariance, 20,000 × 176": call(dataset, "'covariance', top_k => 10"),
        "All pairs of samples, 20,000 × 176": call(dataset, "axis => 'samples'"),
        "Top 10 by bicor, 5,000 × 176, 2% missing": call(gapped, "'bicor', top_k => 10"),
        "Top 10 by differential correlation, 20,000 × 176": (
            f"SELECT * FROM omics.differential_correlation('{dataset.name}', top_k => 10,"
            f" {', '.join(groups)})"
        ),
    }.items():
        bench.record(job, into_table(bench, query, repeat=1))


if __name__ == "__main__":
    main(
        top_partners,
        missing_cells,
        neighbors,
        all_pairs,
        sql_i,
        memory,
        first_call,
        optional=[other_shapes, other_jobs, paper_table_2, paper_table_2_large],
    )

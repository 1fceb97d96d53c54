"""Pivoting and preparing datasets."""

import numpy as np
from sklearn.impute import KNNImputer

from benchmarks.harness import expression_matrix, main, seconds

KEYS = {"integer": ("g", "s"), "text": ("'ENSG' || lpad(g::text, 11, '0')", "'GSM' || 100000 + s")}


def _pivot(bench, n_genes, n_samples, keys, speedup, *, order="s, g"):
    """By default the rows lie as they arrive from an assay: sample after sample."""
    gene, sample = KEYS[keys]
    rows = f"generate_series(1, {n_samples}) AS s, generate_series(1, {n_genes}) AS g"
    bench.sql.execute(
        f"""DROP TABLE IF EXISTS vertical, pivoted;
            CREATE UNLOGGED TABLE vertical AS
            SELECT {gene} AS gene, {sample} AS sample, random() AS value
            FROM {rows} ORDER BY {order}"""
    )
    bench.sql.execute("VACUUM ANALYZE vertical")
    create = "SELECT omics.create_dataset('pivoted', %s, replace => true)"
    bench.sql.execute("CREATE TEMP TABLE IF NOT EXISTS tiny AS SELECT 1 gene, 1 sample, 1 AS value")
    ours = seconds(
        lambda _: bench.sql.execute(create, ["vertical"]),
        before=lambda: bench.sql.execute(create, ["tiny"]),
    )
    peer = """CREATE TABLE pivoted AS
              SELECT gene, array_agg(value ORDER BY sample) FROM vertical GROUP BY gene"""
    theirs = seconds(
        lambda _: bench.sql.execute(peer),
        before=lambda: bench.sql.execute("DROP TABLE IF EXISTS pivoted"),
    )
    job = f"Pivot {n_genes:,} × {n_samples:,}, {keys} keys"
    shuffled = ", shuffled" if order == "random()" else ""
    bench.compare(job + shuffled, ours, "`array_agg`", theirs, speedup=speedup)
    bench.sql.execute("DROP TABLE vertical, pivoted; SELECT omics.drop_dataset('pivoted')")


def pivot_integer(bench):
    _pivot(bench, 60_000, 300, "integer", 3)


def pivot_text(bench):
    _pivot(bench, 60_000, 300, "text", 2)


def pivot_shapes(bench):
    _pivot(bench, 1_000, 1_800, "integer", 3, order="random()")
    _pivot(bench, 30_000, 60, "text", 2, order="random()")


def prepare(bench):
    counts = np.round(2 ** expression_matrix(40_000, 200))
    name = bench.store(counts).name

    def in_memory():
        logs = np.log(counts[(counts > 0).all(axis=1)])
        factors = np.exp(np.median(logs - logs.mean(axis=1, keepdims=True), axis=0))
        logged = np.log2(counts / factors + 1)
        return logged[np.argsort(-logged.var(axis=1))[:5000]]

    options = {"transform": "median_of_ratios, log2", "top_variable": 5000, "replace": True}
    ours = seconds(lambda: bench.db.derive_dataset("prepared", name, **options))
    job = "Median of ratios, log2, top 5,000 of 40,000 × 200, stored"
    bench.compare(job, ours, "NumPy", seconds(in_memory))

    gapped = expression_matrix(5_000, 100, missing=0.02)
    name = bench.store(gapped).name
    ours = seconds(lambda: bench.db.derive_dataset("prepared", name, impute="knn", replace=True))
    theirs = seconds(lambda: KNNImputer(n_neighbors=10).fit_transform(gapped), repeat=1)
    bench.compare(
        "Impute 5,000 × 100 from 10 nearest genes", ours, "scikit-learn", theirs, speedup=2
    )
    bench.db.drop_dataset("prepared")


if __name__ == "__main__":
    main(pivot_integer, pivot_text, pivot_shapes, prepare)

"""From rows in the server to a DataFrame, beside a binary COPY of the same rows."""

import numpy as np

from benchmarks.harness import binary_copy, expression_matrix, main, seconds


def beside_copy(bench, job, ours, rows):
    theirs = seconds(lambda: binary_copy(bench.sql, f"omics.{rows}"))
    bench.compare(f"Fetch {job}", seconds(ours), "binary `COPY`", theirs, speedup=1 / 1.5)


def results(bench):
    ds = bench.store(expression_matrix(1_500, 176))
    beside_copy(bench, "1.1 million correlations", ds.correlate, f"correlate('{ds.name}')")
    ds = bench.store(np.random.default_rng(0).integers(0, 6, (1_000, 14)).astype(float))
    beside_copy(
        bench,
        f"{ds.count_biclusters('constant_columns', discrete=True):,} biclusters",
        lambda: ds.all_biclusters("constant_columns", discrete=True),
        f"all_biclusters('{ds.name}', 'constant_columns', discrete => true)",
    )


def stored(bench):
    ds = bench.store(expression_matrix(10_000, 100))
    beside_copy(bench, "1 million cells", ds.cells, f"cells('{ds.name}')")
    beside_copy(bench, "10,000 × 100 by `to_pandas`", ds.to_pandas, f"matrix('{ds.name}')")
    beside_copy(bench, "10,000 × 100 by `matrix`", ds.matrix, f"matrix('{ds.name}')")
    beside_copy(bench, "10,000 genes' statistics", ds.genes, f"genes('{ds.name}')")
    ds = bench.store(expression_matrix(60_000, 30))
    model = ds.pca(k=10)
    beside_copy(
        bench,
        "600,000 loadings",
        lambda: bench.db.pca_loadings(model),
        f"pca_loadings('{ds.name}')",
    )
    model.drop()


if __name__ == "__main__":
    main(results, stored)

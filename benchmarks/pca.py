"""PCA beside scikit-learn and NumPy, which start with the matrix in memory."""

import time

import numpy as np
from sklearn.decomposition import PCA

from benchmarks.harness import expression_matrix, main, seconds


def fit(bench, dataset, options="", *, repeat=3, connection=None):
    """The seconds that `omics.pca` takes, with its model stored. Nothing is kept between calls."""
    query = f"SELECT * FROM omics.pca(%s{', ' if options else ''}{options})"
    took = seconds(
        lambda _: (connection or bench.sql).execute(query, [dataset.name]).fetchall(),
        repeat=repeat,
        before=lambda: bench.db.drop_model(dataset.name, if_exists=True),
    )
    bench.db.drop_model(dataset.name)
    return took


def warm(bench):
    """Has the backend import every engine."""
    small = bench.store(expression_matrix(600, 20, missing=0.01))
    fit(bench, small, "engine => 'tvf'", repeat=1)


def stored(bench, n_genes, n_samples):
    """A dataset, the same matrix as scikit-learn wants it, and a label."""
    values = expression_matrix(n_genes, n_samples)
    warm(bench)
    return bench.store(values), np.ascontiguousarray(values.T), f"{n_genes:,} × {n_samples:,}"


def export(bench, dataset):
    """The matrix by binary COPY, decoded without a Python object for each cell."""
    n_genes, n_samples = dataset.shape
    query = "COPY (SELECT expression FROM omics.matrix(%s)) TO STDOUT (FORMAT binary)"
    with bench.sql.cursor().copy(query, [dataset.name]) as copy:
        payload = b"".join(copy)
    row = np.dtype([("header", "V26"), ("cells", [("length", ">i4"), ("value", ">f8")], n_samples)])
    return np.frombuffer(payload, row, n_genes, offset=19)["cells"]["value"].astype(float).T


def blas(bench):
    dataset, x, shape = stored(bench, 60_000, 300)
    ours, peer = fit(bench, dataset), seconds(lambda: PCA(10).fit_transform(x))
    bench.compare(f"PCA, k = 10, {shape}, model stored", ours, "scikit-learn", peer, speedup=2)
    exported = seconds(lambda: PCA(10).fit_transform(export(bench, dataset)))
    bench.compare("the same", ours, "binary COPY, then scikit-learn", exported, speedup=8)
    driver = seconds(lambda: dataset.pca().scores)
    dataset.pca(k=1).drop()
    bench.compare("the same from Python, with the scores", driver, "scikit-learn", peer)
    with bench.new_connection() as connection:
        cold = fit(bench, dataset, repeat=1, connection=connection)
    bench.record("PCA: a new connection adds", cold - ours, at_most=0.5)

    scaled = seconds(lambda: PCA(10).fit_transform((x - x.mean(axis=0)) / x.std(axis=0, ddof=1)))
    ours_scaled = fit(bench, dataset, "scale => true")
    bench.compare(f"PCA with scale, {shape}", ours_scaled, "scikit-learn", scaled, speedup=2)

    gappy = bench.store(expression_matrix(60_000, 300, missing=0.02))
    bench.compare(
        f"PCA with 2% missing, {shape}", fit(bench, gappy), "complete data", ours, speedup=0.1
    )


def exact(bench):
    dataset, x, shape = stored(bench, 60_000, 300)
    peer = "scikit-learn, exact"
    full = seconds(lambda: PCA(svd_solver="full").fit_transform(x))
    ours = fit(bench, dataset, "k => NULL")
    bench.compare(f"PCA, all components, {shape}, model stored", ours, peer, full, speedup=2)
    ours = fit(bench, dataset, "engine => 'tvf'")
    bench.compare(f"PCA, engine tvf, k = 10, {shape}", ours, peer, full, speedup=0.5)


def shapes(bench):
    for n_genes, n_samples in [
        (6_000, 300),
        (20_000, 176),
        (50_000, 24),
        (20_000, 1_000),
        (2_000, 5_000),
    ]:
        dataset, x, shape = stored(bench, n_genes, n_samples)
        peer = seconds(lambda x=x: PCA(10).fit_transform(x))
        bench.compare(f"PCA, k = 10, {shape}", fit(bench, dataset), "scikit-learn", peer, speedup=2)


def sql(bench):
    dataset, _, shape = stored(bench, 30_000, 100)
    gram = seconds(
        lambda: bench.sql.execute(
            "SELECT count(*) FROM omics.gram_matrix(%s, engine => 'sql')", [dataset.name]
        )
    )
    ours = fit(bench, dataset, "engine => 'sql'")
    bench.compare(f"PCA, engine sql, {shape}", ours, "its Gram queries", gram, speedup=1 / 3)


def sql_300(bench):
    dataset, _, shape = stored(bench, 30_000, 300)
    took = fit(bench, dataset, "engine => 'sql'", repeat=1)
    bench.record(f"PCA, engine sql, {shape}", took, at_most=120)


def classical(bench):
    dataset, x, shape = stored(bench, 4_000, 176)
    correlation = np.corrcoef(x.T)
    start = time.perf_counter()
    np.linalg.eigh(correlation)
    peer = time.perf_counter() - start
    for engine in ("blas", "tvf"):
        options = f"scale => true, side => 'genes', engine => '{engine}'"
        ours = fit(bench, dataset, options, repeat=1)
        bench.compare(f"Classical PCA, {engine}, {shape}", ours, "numpy eigh", peer, speedup=1)


def tenfold(bench):
    dataset, x, shape = stored(bench, 600_000, 300)
    ours, peer = fit(bench, dataset), seconds(lambda: PCA(10).fit_transform(x), repeat=1)
    bench.compare(f"PCA, k = 10, {shape}", ours, "scikit-learn", peer, speedup=2)


if __name__ == "__main__":
    main(blas, exact, shapes, sql, sql_300, classical, optional=[tenfold])

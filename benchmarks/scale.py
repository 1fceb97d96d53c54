"""Matrices past omics.memory_limit, and adding samples. A compendium's peer needs 12 GB."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from benchmarks.harness import expression_blocks, expression_matrix, main, seconds
from benchmarks.loading import table_file
from benchmarks.memory import in_new_backend
from benchmarks.pca import export


def vertical(bench, table, genes, samples):
    bench.sql.execute(
        f"""DROP TABLE IF EXISTS {table};
            CREATE UNLOGGED TABLE {table} AS SELECT gene, sample, random() AS value
            FROM generate_series({samples}) AS sample, generate_series({genes}) AS gene"""
    )
    bench.sql.execute(f"VACUUM ANALYZE {table}")


def small_limit(bench):
    vertical(bench, "vertical", "1, 200000", "1, 200")
    for job, query in {
        "Pivot and PCA": "create_dataset('large', 'vertical'); SELECT omics.pca('large')",
        "Quantile normalization": "derive_dataset('prepared', 'large', transform => 'quantile')",
        "Samples' correlations": "correlate('large', axis => 'samples')",
        "Quantize": "quantize('large')",
    }.items():
        job = f"{job}, 200,000 × 200, 64 MB limit"
        in_new_backend(bench, job, f"SELECT count(*) FROM omics.{query}", 64, at_most=128)
    query = "SELECT count(*) FROM omics.correlate('large', 'spearman', axis => 'samples')"
    job = "Samples' Spearman, with Numba's 100 MB, 200,000 × 200, 64 MB limit"
    in_new_backend(bench, job, query, 64, at_most=228)
    bench.sql.execute(
        """DROP TABLE vertical; SELECT omics.drop_model('large');
           SELECT omics.drop_dataset('large'), omics.drop_dataset('prepared')"""
    )


def methylation(bench):
    """From a file of beta values."""
    betas = (1 / (1 + np.exp(4 - expression_matrix(85_000, 300) / 2))).round(4)
    with table_file(bench, betas, copies=10) as path:
        taken = seconds(lambda: bench.db.load(path, "benchmark_loaded"), repeat=1)
        theirs = seconds(lambda: pd.read_csv(path, sep="\t", index_col=0), repeat=1)
        bench.compare("Load 850,000 × 300", taken, "pandas.read_csv", theirs, speedup=0.5)
        for job, query in {
            "PCA": "pca('benchmark_loaded')",
            "Samples' correlations": "correlate('benchmark_loaded', axis => 'samples')",
            "neighbors": "neighbors('benchmark_loaded', 'gene0_7')",
        }.items():
            query = f"SELECT count(*) FROM omics.{query}"
            in_new_backend(bench, f"{job}, 850,000 × 300", query, 1024, at_most=1024)
        bench.db.drop_model("benchmark_loaded")


def _pca_beside_export(bench, dataset, job):
    query = f"SELECT * FROM omics.pca('{dataset.name}', 20)"
    ours = in_new_backend(bench, job, query, 1024, at_most=1024)
    exported, peer = [], PCA(20, svd_solver="randomized", random_state=0)

    def export_and_fit():
        exported.append(export(bench, dataset))
        peer.fit(exported[0])

    theirs = seconds(export_and_fit, repeat=1)
    bench.compare("The same", ours, "binary COPY, then randomized scikit-learn", theirs, speedup=1)
    centred = np.subtract(exported[0], exported[0].mean(axis=0), out=exported[0])
    found = {"pgomics": bench.db.model(dataset.name).loadings, "peer": peer.components_.T}
    for who, loadings in found.items():
        vectors = np.asarray(loadings)
        images = centred.T @ (centred @ vectors)
        values = (images * vectors).sum(axis=0)
        residual = (np.linalg.norm(images - vectors * values, axis=0) / values).max()
        bench.record(f"Largest relative residual of a component, {who}", residual, "")
    bench.db.drop_model(dataset.name)


def compendium(bench, size=20_000):
    dataset = bench.store_blocks(size, expression_blocks(size, size))
    name, shape = dataset.name, f"{size:,} × {size:,}"
    _pca_beside_export(bench, dataset, f"PCA, k = 20, {shape}")
    for job, query in {
        "neighbors": f"neighbors('{name}', 'gene7')",
        "Top 10 partners": f"correlate('{name}', top_k => 10)",
    }.items():
        query = f"SELECT count(*) FROM omics.{query}"
        in_new_backend(bench, f"{job}, {shape}", query, 1024, at_most=1024)


def compendium_of_noise(bench, size=20_000):
    """The hard case for iteration: half of the components are white noise, and barely differ."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(10, size)) * 0.8 ** np.arange(10)[:, None]

    def block(start):
        values = rng.normal(size=(100, 10)) @ factors + rng.standard_normal((100, size))
        return [f"gene{start + i}" for i in range(100)], values

    dataset = bench.store_blocks(size, map(block, range(0, size, 100)))
    _pca_beside_export(bench, dataset, f"PCA, k = 20, {size:,} × {size:,}, ten factors in noise")


def add_samples(bench):
    for n_genes, n_samples, n_added in (60_000, 300, 6), (10_000, 3_000, 100):
        _add_samples(bench, n_genes, n_samples, n_added)


def _add_samples(bench, n_genes, n_samples, n_added):
    vertical(bench, "vertical", f"1, {n_genes}", f"1, {n_samples}")
    vertical(bench, "batch", f"1, {n_genes}", f"{n_samples + 1}, {n_samples + n_added}")
    create = "SELECT omics.create_dataset('growing', 'vertical', replace => true)"
    add = "SELECT omics.add_samples('growing', 'batch')"
    ours = seconds(lambda _: bench.sql.execute(add), before=lambda: bench.sql.execute(create))

    def grow_source():
        bench.sql.execute(f"DELETE FROM vertical WHERE sample > {n_samples}; {create}")
        bench.sql.execute("INSERT INTO vertical TABLE batch")

    find = "SELECT omics.add_samples('growing')"
    own = seconds(lambda _: bench.sql.execute(find), before=grow_source)
    theirs = seconds(lambda: bench.sql.execute(create))
    job = f"Add {n_added} samples to {n_genes:,} × {n_samples:,}"
    bench.compare(job, ours, "pivoting again", theirs, speedup=5)
    bench.compare("The same, found in its source table", own, "pivoting again", theirs)
    bench.sql.execute("DROP TABLE vertical, batch; SELECT omics.drop_dataset('growing')")


if __name__ == "__main__":
    main(small_limit, add_samples, optional=[methylation, compendium, compendium_of_noise])

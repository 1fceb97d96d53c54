"""Matrices past omics.memory_limit, and adding samples. `compendium` needs 12 GB for its peer."""

import numpy as np
from sklearn.decomposition import PCA

from benchmarks.harness import expression_blocks, main, seconds
from benchmarks.pca import export


def vertical(bench, table, genes, samples):
    bench.sql.execute(
        f"""DROP TABLE IF EXISTS {table};
            CREATE UNLOGGED TABLE {table} AS SELECT gene, sample, random() AS value
            FROM generate_series({samples}) AS sample, generate_series({genes}) AS gene"""
    )
    bench.sql.execute(f"VACUUM ANALYZE {table}")


def in_new_backend(bench, job, query, limit_mb, *, at_most):
    """The time of a query, and what it adds to a backend that has only connected."""
    with bench.fresh_backend() as (connection, peak_megabytes):
        connection.execute(f"SET omics.memory_limit = '{limit_mb}MB'")
        taken = seconds(lambda: connection.execute(query), repeat=1)
        grown = peak_megabytes()
    bench.record(f"{job}, in {taken:.1f} s", grown, "MB", at_most=at_most)
    return taken


def small_limit(bench):
    vertical(bench, "vertical", "1, 200000", "1, 200")
    for job, query in {
        "Pivot and PCA": "create_dataset('large', 'vertical'); SELECT omics.pca('large')",
        "Quantile normalization": "derive_dataset('prepared', 'large', transform => 'quantile')",
        "Samples' correlations": "correlate('large', axis => 'samples')",
        "The same, spearman": "correlate('large', 'spearman', axis => 'samples')",
        "Quantize": "quantize('large')",
    }.items():
        job = f"{job}, 200,000 × 200, 64 MB limit"
        in_new_backend(bench, job, f"SELECT count(*) FROM omics.{query}", 64, at_most=128)
    bench.sql.execute(
        """DROP TABLE vertical; SELECT omics.drop_model('large');
           SELECT omics.drop_dataset('large'), omics.drop_dataset('prepared')"""
    )


def methylation(bench):
    stored = []
    blocks = expression_blocks(850_000, 300)
    taken = seconds(lambda: stored.append(bench.store_blocks(300, blocks)), repeat=1)
    bench.record("Make up and store 850,000 × 300", taken)
    name = stored[0].name
    for job, query in {
        "PCA": f"pca('{name}')",
        "Samples' correlations": f"correlate('{name}', axis => 'samples')",
        "neighbors": f"neighbors('{name}', 'gene7')",
    }.items():
        query = f"SELECT count(*) FROM omics.{query}"
        in_new_backend(bench, f"{job}, 850,000 × 300", query, 1024, at_most=1024)
    bench.db.drop_model(name)


def compendium(bench, size=20_000):
    dataset = bench.store_blocks(size, expression_blocks(size, size))
    name, shape = dataset.name, f"{size:,} × {size:,}"
    query = f"SELECT * FROM omics.pca('{name}', 20)"
    ours = in_new_backend(bench, f"PCA, k = 20, {shape}", query, 1024, at_most=1024)
    exported, peer = [], PCA(20, svd_solver="randomized", random_state=0)

    def export_and_fit():
        exported.append(export(bench, dataset))
        peer.fit(exported[0])

    theirs = seconds(export_and_fit, repeat=1)
    bench.compare("The same", ours, "binary COPY, then randomized scikit-learn", theirs, speedup=1)
    centred = np.subtract(exported[0], exported[0].mean(axis=0), out=exported[0])
    for who, loadings in ("pgomics", bench.db.model(name).loadings), ("peer", peer.components_.T):
        vectors = np.asarray(loadings)
        images = centred.T @ (centred @ vectors)
        values = (images * vectors).sum(axis=0)
        residual = (np.linalg.norm(images - vectors * values, axis=0) / values).max()
        bench.record(f"Largest relative residual of a component, {who}", residual, "")
    bench.db.drop_model(name)
    del exported[0], centred
    for job, query in {
        "neighbors": f"neighbors('{name}', 'gene7')",
        "Top 10 partners": f"correlate('{name}', top_k => 10)",
    }.items():
        query = f"SELECT count(*) FROM omics.{query}"
        in_new_backend(bench, f"{job}, {shape}", query, 1024, at_most=1024)


def add_samples(bench):
    vertical(bench, "vertical", "1, 60000", "1, 300")
    vertical(bench, "batch", "1, 60000", "301, 306")
    create = "SELECT omics.create_dataset('growing', 'vertical', replace => true)"
    add = "SELECT omics.add_samples('growing', 'batch')"
    ours = seconds(lambda _: bench.sql.execute(add), before=lambda: bench.sql.execute(create))
    bench.sql.execute("INSERT INTO vertical TABLE batch")
    theirs = seconds(lambda: bench.sql.execute(create))
    bench.compare("Add 6 samples to 60,000 × 300", ours, "pivoting again", theirs, speedup=3)
    bench.sql.execute("DROP TABLE vertical, batch; SELECT omics.drop_dataset('growing')")


if __name__ == "__main__":
    main(small_limit, add_samples, optional=[methylation, compendium])

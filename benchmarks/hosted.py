"""Without PL/Python, beside the same call in the server. Both are on this machine: no network."""

from contextlib import contextmanager

from psycopg.conninfo import make_conninfo

import pgomics
from benchmarks.harness import expression_matrix, main, seconds
from pgomics.client.installer import install


@contextmanager
def hosted_database(bench):
    bench.sql.execute("CREATE USER benchmark_hosted CREATEROLE")
    bench.sql.execute("CREATE DATABASE benchmark_hosted OWNER benchmark_hosted")
    try:
        url = make_conninfo(bench.url, dbname="benchmark_hosted", user="benchmark_hosted")
        install(url)
        with pgomics.connect(url) as db:
            db.on_notice(lambda message, hint: None)
            yield db
    finally:
        bench.sql.execute("DROP DATABASE benchmark_hosted WITH (FORCE)")
        bench.sql.execute("DROP USER benchmark_hosted")


def beside_the_server(bench, values, jobs):
    with hosted_database(bench) as hosted:
        pair = [bench.store(values, on=hosted), bench.store(values)]
        for job, work in jobs.items():
            ours, theirs = (
                seconds(lambda dataset=dataset, db=db, work=work: work(db, dataset))
                for db, dataset in zip([hosted, bench.db], pair, strict=True)
            )
            shape = f"{values.shape[0]:,} × {values.shape[1]}"
            bench.compare(f"Hosted: {job}, {shape}", ours, "in the server", theirs)


def pca(bench):
    jobs = {"PCA, k = 10, model stored": lambda db, dataset: dataset.pca().drop()}
    beside_the_server(bench, expression_matrix(60_000, 300), jobs)


def correlation(bench):
    def into_a_table(db, dataset):
        dataset.correlate(top_k=10, into="benchmark_pairs")
        db.sql("DROP TABLE benchmark_pairs")

    jobs = {
        "top 10 partners": lambda db, dataset: dataset.correlate(top_k=10),
        "top 10 partners into a table": into_a_table,
    }
    beside_the_server(bench, expression_matrix(20_000, 176), jobs)


def pivot(bench):
    def create(db, dataset):
        db.sql("CREATE TABLE benchmark_cells AS SELECT * FROM omics.cells(%s)", [dataset.name])
        took = seconds(lambda: db.create_dataset("pivoted", "benchmark_cells", replace=True))
        db.sql("DROP TABLE benchmark_cells")
        db.drop_dataset("pivoted")
        return took

    values = expression_matrix(20_000, 100)
    with hosted_database(bench) as hosted:
        ours = create(hosted, bench.store(values, on=hosted))
    theirs = create(bench.db, bench.store(values))
    bench.compare("Hosted: pivot 2 million rows, text keys", ours, "in the server", theirs)


def biclusters(bench):
    jobs = {
        "all additive biclusters of 10 × 5": lambda db, dataset: dataset.all_biclusters(
            "additive", min_genes=10, min_samples=5, levels=100
        )
    }
    beside_the_server(bench, expression_matrix(3_000, 17), jobs)


if __name__ == "__main__":
    main(pca, correlation, pivot, biclusters)

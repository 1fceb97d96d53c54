"""How much a call on a matrix past omics.memory_limit grows a backend."""

from benchmarks.harness import expression_matrix, seconds


def in_new_backend(bench, job, query, limit_mb, *, at_most):
    """The time of a query, and what it adds to a backend that has only connected."""
    with bench.fresh_backend() as (connection, peak_megabytes):
        connection.execute(f"SET omics.memory_limit = '{limit_mb}MB'")
        taken = seconds(lambda: connection.execute(query), repeat=1)
        grown = peak_megabytes()
    bench.record(f"{job}, in {taken:.1f} s", grown, "MB", at_most=at_most)
    return taken


def within_limit(bench, dataset, job, call, limit_mb):
    """What the call takes on a tiny matrix is the libraries' cost, which lies beside the limit."""
    tiny = bench.store(expression_matrix(20, 8))
    with bench.fresh_backend() as (connection, peak_megabytes):
        connection.execute(f"SET omics.memory_limit = '{limit_mb}MB'")
        query = f"SELECT count(*) FROM omics.{call}"
        connection.execute(query, [tiny.name])
        libraries = peak_megabytes()
        taken = seconds(lambda: connection.execute(query, [dataset.name]), repeat=1)
        grown = peak_megabytes() - libraries
    shape = " × ".join(f"{n:,}" for n in dataset.shape)
    label = f"{job}, {shape}, {limit_mb:,} MB limit, in {taken:.1f} s"
    bench.record(f"{label}, beside {libraries:.0f} MB of libraries", grown, "MB", at_most=limit_mb)

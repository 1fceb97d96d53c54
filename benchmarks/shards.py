"""One shard and two, each a server of its own on this machine with one thread."""

from contextlib import ExitStack
from unittest import mock

from benchmarks.harness import expression_blocks, main, seconds
from pgomics.operations.pca import pca
from pgomics.operations.shards import parts

SHAPE = 200_000, 1_000
# A slow link, with the decoding on the coordinator.
PROJECTED_BYTES_PER_SECOND = 250e6


def bytes_moved(bench, name):
    """Of one PCA, both ways. The same operation runs in this process, where it can be watched."""
    arguments = bench.db._session._default_values(bench.db._session.signature("pca"))
    sizes, write, read = [], parts.to_bytes, parts.from_bytes

    def counted(payload):
        sizes.append(2 * len(payload))  # postgres_fdw sends hexadecimal text.
        return payload

    with (
        mock.patch.object(parts, "to_bytes", lambda value: counted(write(value))),
        mock.patch.object(parts, "from_bytes", lambda payload: read(counted(payload))),
        bench.db._session.database() as db,
    ):
        list(pca(db, **arguments | {"dataset": name, "store": False}))
    return sum(sizes)


def speedup(bench):
    name = bench.store_blocks(SHAPE[1], expression_blocks(*SHAPE)).name
    shape = "{:,} × {:,}".format(*SHAPE)
    bench.sql.execute("SET omics.threads = 1")

    def fit():
        query = "SELECT * FROM omics.pca(%s)"
        bench.sql.execute(query, [name])
        return seconds(lambda: bench.sql.execute(query, [name]))

    bench.record(f"PCA, k = 10, {shape}, not distributed, one thread", fit())
    times, moved = [], []
    with ExitStack() as stack:
        for count, shard in enumerate(("benchmark_a", "benchmark_b"), 1):
            stack.enter_context(bench.shard(shard))
            taken = seconds(lambda: bench.db.distribute_dataset(name), repeat=1)
            if count == 1:
                bench.record(f"Distribute its {8e-6 * SHAPE[0] * SHAPE[1]:.0f} MB", taken)
            times.append(fit())
            moved.append(bytes_moved(bench, name))
        stack.callback(bench.db.drop_dataset, name)
        bench.db.drop_model(name)
    bench.compare("The same PCA on two shards", times[1], "one shard", times[0], speedup=1.7)
    bench.record("Bytes moved, with two shards", moved[1] / 1e6, "MB")
    spread = 2 * (times[0] - times[1])
    more_bytes = 14 * (moved[1] - moved[0])
    projected = times[0] - spread + spread / 16 + more_bytes / PROJECTED_BYTES_PER_SECOND
    bench.record("A projection, not measured: 16 shards", projected)
    bench.record("A projection: bytes moved", (moved[1] + more_bytes) / 1e6, "MB")


def top_k(bench):
    for shape in (60_000, 300), (150_000, 64):
        _top_k(bench, shape)


def _top_k(bench, shape):
    name = bench.store_blocks(shape[1], expression_blocks(*shape)).name
    bench.sql.execute("SET omics.threads = 1")

    def search():
        query = "SELECT count(*) FROM omics.correlate(%s, top_k => 10)"
        bench.sql.execute(query, [name])
        return seconds(lambda: bench.sql.execute(query, [name]), repeat=1)

    job = "Top 10 partners, {:,} × {:,}".format(*shape)
    bench.record(f"{job}, not distributed, one thread", search())
    times = []
    with ExitStack() as stack:
        for shard in "benchmark_a", "benchmark_b":
            stack.enter_context(bench.shard(shard))
            bench.db.distribute_dataset(name)
            times.append(search())
        bench.db.drop_dataset(name)
    bench.compare("The same on two shards", times[1], "one shard", times[0])


if __name__ == "__main__":
    main(speedup, top_k)

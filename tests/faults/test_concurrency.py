import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import pgomics
from pgomics.kernels import workers
from pgomics.kernels.cores import Seats, usable_cores
from tests.support import value, vertical


@pytest.mark.parametrize("where", ["url", "hosted_url"])
def test_eight_connections_each_see_one_version(request, analyst, where):
    """Each version is the first times a whole number, so a mixture of two would show."""
    owner = analyst(request.getfixturevalue(where))
    owner.sql(f"{vertical('base', 3000, 50)}; CREATE TABLE factor AS SELECT 1 AS n")
    owner.sql("CREATE VIEW source AS SELECT gene, sample, value * n AS value FROM base, factor")
    first = owner.create_dataset("study", "source")
    assert first.shape[0] * first.shape[1] * 8 > 2**20  # More than one block.
    spread = owner.call("pca", dataset="study", k=3)["sdev"].to_numpy()

    def analyse(db):
        with suppress(pgomics.NotFound):
            factors = db.call("pca", dataset="study", k=3)["sdev"].to_numpy() / spread
            np.testing.assert_allclose(factors, round(factors[0]))
            assert db.call("quantize", dataset="study", levels=2)["n_cells"].sum() == 150_000
            return round(factors[0])

    def refresh(db):
        db.sql("UPDATE factor SET n = n + 1")
        with suppress(pgomics.NotFound):
            db.refresh_dataset("study")

    def drop_and_create(db):
        db.drop_dataset("study", if_exists=True)
        db.call("create_dataset", name="study", source="source", replace=True)

    def repeat(work):
        with pgomics.connect(owner.url) as db:
            db.on_notice(lambda *_: None)
            if work is not analyse:
                return [work(db) for _ in range(3)]
            seen = []
            while not changed.is_set():
                seen.append(work(db))
                time.sleep(0.05)
            return [*seen, work(db)]

    changed = threading.Event()
    with ThreadPoolExecutor(8) as pool:
        readers = [pool.submit(repeat, analyse) for _ in range(4)]
        try:
            list(pool.map(repeat, [refresh, refresh, drop_and_create, drop_and_create]))
        finally:
            changed.set()
        assert all(reader.result()[-1] in range(1, 8) for reader in readers)
    owner.refresh_dataset("study")
    assert analyse(owner) == 7
    assert value(owner, "SELECT count(*) FROM omics_store.version") == 1
    assert value(owner, "SELECT count(*) FROM omics_store.expression") == 3000


def test_a_backend_leaves_cores_to_others_that_compute(tmp_path, monkeypatch):
    def most_at_once():
        running, counts = set(), []

        def step(number):
            running.add(number)
            time.sleep(0.02)
            counts.append(len(running))
            running.remove(number)

        workers.Workers(4).map(step, range(12))
        return max(counts)

    monkeypatch.setattr(workers, "seats", Seats())
    workers.seats.open(tmp_path / "seats")
    script = """import sys; from pgomics.kernels.cores import seats
seats.open(sys.argv[1])
with seats.taken(): print(flush=True), input()"""
    command = [sys.executable, "-c", script, tmp_path / "seats"]
    others = []
    for _ in range(usable_cores() // 2):
        others.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        others[-1].stdout.readline()
    assert most_at_once() == 1 or not others
    for other in others:
        other.kill()
        other.communicate()
    assert most_at_once() == 4


def test_a_thousand_calls_leak_nothing(own_server, store, noise):
    with pgomics.connect(own_server.url) as db:
        db.on_notice(lambda *_: None)
        dataset = store(noise(20, 6), on=db)
        calls = [
            "correlate(%s, top_k => 2)",
            "correlate(%s, engine => 'sql_i')",
            "neighbors(%s, 'g1')",
            "neighbors(%s, 'no such gene')",
            "pca(%s, 2)",
            "pca_scores(%s)",
            "svd(%s, 2)",
            "all_biclusters(%s, 'constant', levels => 3)",
            "correlate(%s) LIMIT 1",
            "quantize(%s, 2)",
        ]

        def footprint(rounds):
            for call in calls * rounds:
                with suppress(pgomics.NotFound):
                    db.sql(f"SELECT * FROM omics.{call}", [dataset.name])
            process = f"/proc/{value(db, 'SELECT pg_backend_pid()')}"
            status = value(db, "SELECT pg_read_file(%s)", f"{process}/status")
            fields = dict(line.split(":", 1) for line in status.splitlines())
            tables = value(db, "SELECT count(*) FROM pg_class")
            return int(fields["RssAnon"].split()[0]), int(fields["Threads"]), tables

        warm_kb, *warm = footprint(40)
        middle_kb, *_ = footprint(50)
        later_kb, *later = footprint(50)
        assert later == warm
        # The allocator grows by a step now and then; a leak shows in both halves.
        assert min(middle_kb - warm_kb, later_kb - middle_kb) < 2_000
        db.drop_model(dataset.name)
        db.drop_dataset(dataset.name)

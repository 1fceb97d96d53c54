import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import pgomics
from pgomics import PgomicsError
from pgomics.client.doctor import examine
from pgomics.kernels.portable import from_bytes, to_bytes
from tests.support import as_role, value, vertical, wait_until

SOME = [f"g{i}" for i in range(0, 301, 2)]
SPREAD = [
    ("svd", {"k": 4}),
    ("svd", {"k": None, "center": "sample", "missing": "mean"}),
    ("pca", {"scale": True, "top_variable": 77}),
    ("quantize", {"levels": 9}),
    ("quantize", {"quantiles": 4}),
    ("quantize", {"discrete": True}),
    ("quantize", {"width": 0.5, "missing": "zero", "scale": "log"}),
    ("quantize", {"quantiles": 3, "scope": "gene"}),
    ("correlate", {"axis": "samples"}),
    ("correlate", {"axis": "samples", "method": "covariance", "top_k": 2, "genes": SOME}),
    ("genes", {}),
]
OTHERS = [
    ("neighbors", {"gene": "g7", "method": "bicor"}),
    ("neighbors", {"gene": "g8", "samples": ["s1", "s2", "s5", "s9", "s11"]}),
    ("correlate", {"top_k": 3}),
    ("correlate", {"top_k": 2, "method": "spearman", "sign": "negative", "max_fdr": 0.01}),
    ("correlate", {"min_abs_r": 0.3}),
    ("correlate", {"min_abs_r": 0.5, "genes": SOME, "against_genes": ["g0", "g1", "g2", "g3"]}),
    ("correlate", {"axis": "samples", "method": "spearman"}),
    ("correlate", {"genes": SOME[:9], "engine": "sql_i"}),
    ("correlate", {"genes": SOME[:9], "engine": "sql_l"}),
    ("svd", {"k": 2, "engine": "sql"}),
    ("svd", {"k": 2, "engine": "tvf"}),
    ("quantize", {}),
    ("all_biclusters", {"pattern": "constant", "min_genes": 20, "min_samples": 3, "levels": 9}),
    ("matrix", {}),
    ("cells", {}),
]


def assert_same(db, local, distributed, function, arguments):
    def rows(dataset):
        found = db.call(function, dataset=dataset.name, **arguments)
        found = found.drop(columns=["quantization"], errors="ignore")
        unordered = function == "cells" or (function == "correlate" and "top_k" not in arguments)
        return found.sort_values(list(found)[:2], ignore_index=True) if unordered else found

    expected = rows(local)
    assert len(expected), (function, arguments)
    pd.testing.assert_frame_equal(rows(distributed), expected, rtol=1e-8, atol=1e-9, obj=function)


def fetches(db):
    """How often this transaction has fetched cells from the shards."""
    counted = "SELECT sum(calls) FROM pg_stat_xact_user_functions WHERE funcname = 'fetch'"
    return value(db, counted) or 0


@pytest.mark.parametrize("missing", [0, 0.03])
def test_the_same_calls_give_the_same_answers(db, twins, missing):
    local, distributed = twins(missing=missing)
    assert distributed.info["shards"] == ["near", "far"]
    with db._session.connection.transaction():
        db.sql("SET LOCAL track_functions = 'pl'")
        for call in SPREAD:
            assert_same(db, local, distributed, *call)
        assert fetches(db) == 0
        for call in OTHERS:
            assert_same(db, local, distributed, *call)
        assert fetches(db) > 0


def test_added_samples_go_to_the_shards_beside_the_others(db, twins, rows_on_shards):
    local, distributed = twins()
    rng = np.random.default_rng(0)
    for step in range(2):
        new = pd.DataFrame(rng.normal(5, 1, (304, 2))).rename(index="g{}".format)
        batch = db.load(new.add_prefix(f"new{step}_"), f"batch_{step}", layout="genes_in_rows")
        for dataset in local, distributed:
            dataset.add_samples(from_dataset=batch)
    db.sweep_shards()
    assert (rows_on_shards(), db.shards()["n_datasets"].tolist()) == ([303, 302], [1, 1])
    for call in SPREAD + OTHERS:
        assert_same(db, local, distributed, *call)
    before = local.to_pandas()
    db.gather_dataset(distributed)
    db.distribute_dataset(local)
    assert rows_on_shards() == [152, 152]
    assert value(db, "SELECT count(*) FROM omics_store.version") == len(db.datasets())
    for dataset in local, distributed:
        pd.testing.assert_frame_equal(dataset.to_pandas(), before, check_exact=True)
    local.add_samples(from_dataset=db.load(new.add_prefix("last"), "last", layout="genes_in_rows"))
    local.drop()
    assert rows_on_shards() == [0, 0]


def test_little_memory_takes_several_panels(db, twins):
    local, distributed = twins(1500, 12)
    with db._session.connection.transaction():
        db.sql("SET LOCAL omics.memory_limit = '2MB'")
        assert_same(db, local, distributed, "correlate", {"top_k": 2})
        assert_same(db, local, distributed, "correlate", {"min_abs_r": 0.92})
        some = [f"g{i}" for i in range(100, 1500, 3)]
        assert_same(db, local, distributed, "correlate", {"top_k": 2, "against_genes": some})
        # Ranks of five samples tie all the time, and the earlier partner wins.
        tying = {"top_k": 2, "method": "spearman", "samples": ["s0", "s1", "s2", "s3", "s4"]}
        assert_same(db, local, distributed, "correlate", tying)


def test_a_read_only_transaction_fetches_the_blocks(db, twins):
    local, distributed = twins()
    with db._session.connection.transaction():
        db.sql("SET TRANSACTION READ ONLY")
        assert_same(db, local, distributed, "svd", {})
        assert_same(db, local, distributed, "correlate", {"top_k": 1})


def test_fewer_genes_than_shards(db, twins):
    assert_same(db, *twins(1, 5), "svd", {})


def test_there_and_back(db, twins, rows_on_shards):
    local, distributed = twins(missing=0.05)
    distributed.drop()
    assert rows_on_shards() == [0, 0]
    before, model = local.to_pandas(), local.pca(k=2)
    for _ in range(2):
        assert db.distribute_dataset(local).to_numpy().tolist() == [["near", 151], ["far", 150]]
        pd.testing.assert_frame_equal(local.to_pandas(), before, check_exact=True)
    assert value(db, "SELECT count(expression) FROM omics_store.expression") == 0
    assert db.shards()["n_datasets"].tolist() == [1, 1]
    with pytest.raises(PgomicsError, match='shard "far" holds a part of 1'):
        db.drop_shard("far")
    db.gather_dataset(local)
    assert (rows_on_shards(), local.info["shards"], model.stale) == ([0, 0], None, False)
    pd.testing.assert_frame_equal(local.to_pandas(), before, check_exact=True)


def test_a_refresh_stays_distributed_and_a_rollback_loses_nothing(db, rows_on_shards):
    db.sql(vertical("source"))
    dataset = db.create_dataset("table", "source", distribute=True)
    before = dataset.to_pandas()
    db.sql("UPDATE source SET value = 2 * value")
    with db._session.connection.transaction(force_rollback=True):
        dataset.refresh()
        db.gather_dataset(dataset)
        assert db.sweep_shards()["n_parts"].tolist() == [0, 0]
        dataset.drop()
    pd.testing.assert_frame_equal(dataset.to_pandas(), before)
    dataset.refresh()
    assert rows_on_shards() == [10, 10]
    assert db.sweep_shards()["n_parts"].tolist() == [1, 1]
    pd.testing.assert_frame_equal(dataset.to_pandas(), 2 * before)


def test_the_parts_of_a_commit_that_failed_here_are_swept(db, twins, rows_on_shards):
    twins()
    db.sql("DELETE FROM omics_internal.placement")
    assert db.sweep_shards()["n_parts"].tolist() == [1, 1]
    assert rows_on_shards() == [0, 0]


def test_a_shard_that_stores_other_values_fails_the_distribution(
    db, cluster, twins, rows_on_shards
):
    local, distributed = twins()
    distributed.drop()
    before = local.to_pandas()
    value(
        cluster.far.url,
        """CREATE FUNCTION garble() RETURNS trigger LANGUAGE plpgsql AS
           'BEGIN NEW.cells := set_bit(NEW.cells, 3, 1); RETURN NEW; END';
           CREATE TRIGGER garble BEFORE INSERT ON omics_store.part_row
           FOR EACH ROW EXECUTE FUNCTION garble()""",
    )
    with pytest.raises(PgomicsError, match='shard "far" did not store'):
        db.distribute_dataset(local)
    value(cluster.far.url, "DROP FUNCTION garble CASCADE")
    pd.testing.assert_frame_equal(local.to_pandas(), before)
    assert rows_on_shards() == [0, 0]


def test_a_shard_that_is_down_is_named(db, cluster, twins, rows_on_shards):
    local, distributed = twins()
    cluster.far.stop()
    try:
        for call in distributed.pca, distributed.cells, lambda: db.distribute_dataset(local):
            with pytest.raises(PgomicsError, match='shard "far" does not answer'):
                call()
        assert len(local.pca().variance) == 10
        found = [f.verdict for f in examine(cluster.home.url) if f.topic == "shards"]
        assert found == ["missing", "ok"]
        distributed.drop()
    finally:
        cluster.far.start()
    assert rows_on_shards() == [0, 150]
    assert db.sweep_shards()["n_parts"].tolist() == [0, 1]


@pytest.mark.parametrize("ending", ["death", "cancel"])
def test_shards_work_at_once_and_a_call_ends_with_any(db, cluster, twins, ending):
    _, distributed = twins()
    waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with (
        ThreadPoolExecutor() as pool,
        psycopg.connect(cluster.shard_urls[0]) as near,
        psycopg.connect(cluster.shard_urls[1]) as far,
    ):
        for shard in near, far:
            shard.execute("LOCK omics_store.part_row")
        call = pool.submit(distributed.pca)
        pids = [wait_until(lambda url=url: value(url, waiting)) for url in cluster.shard_urls]
        if ending == "death":
            os.kill(pids[1], signal.SIGTERM)
        else:
            db._session.connection.cancel()
        with pytest.raises(PgomicsError, match='shard "far"' if ending == "death" else "cancel"):
            call.result(30)
        wait_until(lambda: not any(value(url, waiting) for url in cluster.shard_urls))
    assert len(distributed.pca().variance) == 10


def test_rights_are_checked_on_the_coordinator(db, cluster, twins):
    _, distributed = twins()
    version = distributed.info["version"]
    db.sql("CREATE ROLE guest LOGIN PASSWORD 'guest' IN ROLE omics_user")
    with pgomics.connect(as_role(cluster.home.url, "guest")) as guest:

        def refused(*statements):
            for statement in statements:
                with pytest.raises(PgomicsError):
                    guest.sql(statement)

        refused(
            f"SELECT omics_internal.fetch({version}, 1, 1, NULL)",
            f"SELECT omics_internal.ask({version}, NULL)",
            "SELECT * FROM omics_sealed.part_row_1",
            "SELECT omics.add_shard('mine', 'postgresql://localhost')",
        )
        assert value(guest, f"SELECT count(*) FROM omics_internal.distributed_rows({version})") == 0
        assert value(guest, "SELECT count(umoptions) FROM pg_user_mappings") == 0
        assert "word" not in db.shards().to_csv()
        db.grant_dataset(distributed.name, "guest")
        assert len(guest.dataset(distributed.name).pca().variance) == 10
        refused(
            f"SELECT omics.gather_dataset('{distributed.name}')",
            f"SELECT omics_internal.retire({version})",
            f"SELECT omics_internal.send({version}, 400, 8, '12345678')",
            "DELETE FROM omics_internal.placement",
        )
        own = guest.derive_dataset("own", distributed.name, top_variable=9, distribute=True)
        assert (own.info["shards"], own.to_pandas().shape) == (["near", "far"], (9, 24))


def test_a_restored_copy_reads_the_parts_and_never_deletes_them(db, cluster, twins, rows_on_shards):
    local, distributed = twins()
    db.sql("CREATE DATABASE copy")
    copy, run = make_conninfo(cluster.home.url, dbname="copy"), cluster.home.program
    dump = subprocess.run(
        [run("pg_dump"), "-Fc", cluster.home.url], capture_output=True, check=True
    )
    subprocess.run(
        [run("pg_restore"), "--exit-on-error", "-d", copy], input=dump.stdout, check=True
    )
    with pgomics.connect(copy) as restored:
        assert_same(restored, local, distributed, "svd", {})
        restored.drop_dataset(distributed.name)
        restored.distribute_dataset(local.name)
        assert restored.sweep_shards()["n_parts"].tolist() == [0, 0]
        assert db.sweep_shards()["n_parts"].tolist() == [0, 0]
        restored.drop_dataset(local.name)
    assert rows_on_shards() == [151, 150]
    assert_same(db, local, distributed, "svd", {})


def test_bad_shards_are_refused(db, cluster, hosted_db):
    db.sql("CREATE DATABASE bare")
    for name, url, message in [
        ("far", cluster.far.url, "already exists"),
        ("new", "host=localhost", "not a PostgreSQL URL"),
        ("new", f"{cluster.home.url}&dbname=bare", 'shard "new" does not answer'),
    ]:
        with pytest.raises(PgomicsError, match=message):
            db.add_shard(name, url)
    with pytest.raises(PgomicsError, match="cannot have shards"):
        hosted_db.add_shard("far", cluster.far.url)
    db.add_shard("far", cluster.far.url, replace=True)
    db.add_shard("spare", cluster.far.url)
    db.drop_shard("spare")
    assert db.shards()["name"].tolist() == ["far", "near"]


def test_a_request_can_name_only_what_is_marked():
    array = np.arange(6.0).reshape(2, 3).T
    assert np.array_equal(from_bytes(to_bytes([1, array]))[1], array)
    for name in "os.getcwd", "pgomics.kernels.rows.Rows":
        with pytest.raises(KeyError):
            from_bytes(b'{"name": "%s", "fields": []}\0' % name.encode())


def test_the_command_line_tells_the_shard_from_the_coordinator(cluster):
    command = [sys.executable, "-m", "pgomics", "shards", "add", "far", cluster.far.url]
    before = cluster.db.shards()
    subprocess.run([*command, "--replace", "--url", cluster.home.url], check=True)
    pd.testing.assert_frame_equal(cluster.db.shards(), before)

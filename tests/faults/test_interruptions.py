"""Cancels, terminations, kills and a full disk, each in the middle of a call."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import pgomics
from pgomics.client.installer import install
from pgomics.embedded import EmbeddedServer
from tests.support import value, vertical, wait_until

# Each takes many seconds if left alone.
LONG_CALLS = [
    "correlate('tall', top_k => 5)",
    "correlate('tall', 'spearman', min_abs_r => 0.9)",
    *(
        f"correlate('square', engine => '{engine}')"
        for engine in ("sql_v", "sql_i", "udf_i", "udf_l")
    ),
    "correlate('narrow', engine => 'sql_l')",
    "pca('square', k => 2000)",
    "pca('square', k => 2000, engine => 'tvf')",
    "pca('tall', engine => 'sql')",
    "pca_parallel_analysis('square')",
    "count_biclusters('narrow', 'additive', levels => 4)",
    "count_biclusters('tall', 'constant', levels => 3, search => 'principal', engine => 'sql')",
    "bicluster('square')",
    "create_dataset('endless', 'endless')",
]
EVERYTHING = """SELECT md5(concat(
    (SELECT array_agg(d) FROM omics_store.dataset AS d),
    (SELECT array_agg(v) FROM omics_store.version AS v),
    (SELECT array_agg(e ORDER BY version, position) FROM omics_store.expression AS e),
    (SELECT array_agg(m) FROM omics_store.model AS m),
    (SELECT array_agg(c ORDER BY model, component) FROM omics_store.component AS c)))"""


@pytest.fixture(scope="module")
def heavy(own_server, store, noise):
    """A database in which every long call has been through its imports and compilation."""
    value(own_server.url, "CREATE DATABASE heavy")
    url = psycopg.conninfo.make_conninfo(own_server.url, dbname="heavy")
    install(url, compile=False)
    with pgomics.connect(url) as db:
        db.sql("CREATE VIEW endless AS SELECT 1 AS gene, 1 AS sample, 1 AS value")
        for name in ("tall", "square", "narrow"):
            store(noise(12, 6), name=name, on=db)
        for call in LONG_CALLS:
            db.sql(f"SELECT count(*) FROM omics.{call.replace('2000', '2')}")
        db.drop_dataset("endless")
        db.sql("""CREATE OR REPLACE VIEW endless AS
                  SELECT 1 AS gene, 1 AS sample, generate_series(1, 100000000) AS value""")
        store(noise(80_000, 60), name="tall", on=db)
        store(noise(2_400, 2_400), name="square", on=db)
        store(noise(3_000, 60), name="narrow", on=db)
        yield db, url


@pytest.mark.parametrize("call", LONG_CALLS)
def test_a_timeout_ends_a_call_and_the_connection_goes_on(heavy, call):
    db, _ = heavy
    began = time.monotonic()
    with pytest.raises(pgomics.Cancelled):
        db.sql(f"SET LOCAL statement_timeout = 500; SELECT count(*) FROM omics.{call}")
    # Generous, for a loaded machine; benchmarks/faults.py measures the delay.
    assert time.monotonic() - began < 5
    assert len(db["narrow"].neighbors("g0")) == 10
    assert value(db, "SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()") == 0


@pytest.mark.parametrize("call", [LONG_CALLS[0], "pca('square', k => 2000)", LONG_CALLS[-2]])
def test_terminating_a_backend_among_its_threads_leaves_the_server_up(heavy, call):
    witness, url = heavy
    with psycopg.connect(url, autocommit=True) as victim, ThreadPoolExecutor(1) as pool:
        pid = victim.info.backend_pid
        victim.execute("SET omics.threads = 2")
        running = pool.submit(victim.execute, f"SELECT count(*) FROM omics.{call}")
        wait_until(lambda: len(os.listdir(f"/proc/{pid}/task")) > 1)
        time.sleep(0.7)
        assert value(witness, "SELECT pg_terminate_backend(%s, 20000)", pid)
        assert isinstance(running.exception(), psycopg.errors.AdminShutdown)
    wait_until(lambda: not os.path.exists(f"/proc/{pid}"))
    assert value(witness, "SELECT count(*) FROM omics.datasets, pg_sleep(0.1)") == 3


def changes(store, noise):
    return {
        "load": lambda db: store(noise(3000, 200), name="study", on=db),
        "refresh": lambda db: db.refresh_dataset("study"),
        "fit": lambda db: db["study"].pca(k=3),
    }


def prepare(url, *shape):
    with pgomics.connect(url) as db:
        db.sql(f"DROP TABLE IF EXISTS source; {vertical('source', *shape)}")
        db.create_dataset("study", "source", replace=True).pca(k=2)
        db.sql("UPDATE source SET value = value + 1")
        return value(db, EVERYTHING)


@pytest.mark.parametrize(
    ("change", "last_table", "victim"),
    [
        ("load", "sample", "backend"),
        ("refresh", "sample", "server"),
        ("fit", "component", "backend"),
    ],
)
def test_a_kill_leaves_nothing_half_made(own_server, store, noise, change, last_table, victim):
    url = own_server.url
    before = prepare(url)
    # The call gets as far as the last table that it writes, and stalls there.
    value(
        url,
        f"""CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(600); END';
            CREATE TRIGGER stall AFTER INSERT ON omics_store.{last_table}
            EXECUTE FUNCTION stall()""",
    )
    with pgomics.connect(url) as db, ThreadPoolExecutor(1) as pool:
        running = pool.submit(changes(store, noise)[change], db)
        asleep = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        pid = wait_until(lambda: running.done() or value(url, asleep))
        assert not running.done()
        os.kill(pid if victim == "backend" else own_server.status().pid, signal.SIGKILL)
        assert isinstance(running.exception(), pgomics.ServerError)
    wait_until(lambda: not os.path.exists(f"/proc/{pid}") or not own_server.is_alive())
    own_server.start()
    value(url, "DROP FUNCTION stall CASCADE")
    assert value(url, EVERYTHING) == before
    with pgomics.connect(url) as db:
        changes(store, noise)[change](db)
    assert value(url, EVERYTHING) != before


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=200m", "pgomics-test", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("only root can mount a small disk")
    server = EmbeddedServer(tmp_path / "home")
    yield server
    server.stop()
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_leaves_nothing_half_made(small_disk, store, noise):
    url, ballast = small_disk.start().url, small_disk.home / "ballast"
    install(url, compile=False)
    before = prepare(url, 30_000, 6)
    for change in changes(store, noise).values():
        with pgomics.connect(url) as db:
            db.sql("CHECKPOINT")
            disk = os.statvfs(small_disk.home)
            with ballast.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, disk.f_bavail * disk.f_frsize - 100_000)
            with pytest.raises((pgomics.LimitExceeded, pgomics.ServerError)):
                change(db)
        ballast.unlink()
        assert value(small_disk.start().url, EVERYTHING) == before

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from pgomics import NotFound, PermissionDenied, PgomicsError
from pgomics.cli import main
from tests.support import value, vertical, wait_until

NEVER_SOON = "0 0 29 2 *"
WRITE = "INSERT INTO log VALUES ('ran')"


def make_due(db):
    db.sql("UPDATE omics_store.job SET next_run_at = now() - interval '1 s' WHERE owner = user")


def statuses(db):
    return db.job_runs().set_index("job")["status"].to_dict()


def logged(db):
    return value(db, "SELECT count(*) FROM log")


@pytest.mark.parametrize("runner", ["CALL", "driver"])
def test_due_jobs_run_once_and_a_failure_stops_no_other(user, runner):
    def run():
        return user.sql("CALL omics.run_jobs()") if runner == "CALL" else user.run_jobs()

    user.sql("CREATE TABLE one (n integer UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    failing = {
        "error": "SELECT 1 / 0",
        "assertion": "DO 'BEGIN ASSERT false; END'",
        "commit": "COMMIT",
        "deferred": "INSERT INTO one VALUES (1), (1)",
        "read-only": "SET TRANSACTION READ ONLY",
    }
    for name, statement in failing.items():
        user.schedule(name, NEVER_SOON, f"{WRITE}; {statement}")
    user.schedule("fine", NEVER_SOON, f"{WRITE}; SET ROLE omics_user")
    user.schedule("paused", NEVER_SOON, WRITE)
    user.pause_job("paused")
    run()
    assert user.job_runs().empty
    make_due(user)
    user.schedule("later", NEVER_SOON, WRITE)
    run()
    run()
    assert statuses(user) == dict.fromkeys(failing, "failed") | {"fine": "succeeded"}
    assert logged(user) == 1
    assert user.job_runs("error")["error"].tolist() == ["division by zero"]
    assert (user.job_runs()["duration"].dt.total_seconds() > 0).all()


def test_a_run_refreshes_the_chain_and_misses_no_change(either_user):
    db = either_user

    def run(**options):
        return db.run_job("nightly", **options)["status"].item()

    db.sql(vertical("source"))
    db.create_dataset("raw", "source")
    db.derive_dataset("some", "raw", genes=["g1", "g2", "g3"])
    copy = "INSERT INTO log SELECT value FROM omics.cells('some') WHERE gene || sample = 'g1s1'"
    db.sql("ALTER TABLE log ADD CONSTRAINT fussy CHECK (entry <> '9')")
    db.schedule("nightly", NEVER_SOON, copy, dataset="some")
    assert [run(), run(), run(force=True)] == ["succeeded", "skipped", "succeeded"]

    db.sql("UPDATE source SET value = 7 WHERE gene = 'g1'")
    assert [run(), run()] == ["succeeded", "skipped"]
    db.sql("UPDATE source SET value = 8 WHERE gene = 'g1'")
    db.refresh_dataset("some")  # Someone else's refresh does not use the change up.
    assert run() == "succeeded"
    db.sql("UPDATE source SET value = 9 WHERE gene = 'g1'")
    assert [run(), run()] == ["failed", "failed"]
    db.sql("ALTER TABLE log DROP CONSTRAINT fussy")
    assert run() == "succeeded"
    assert db.sql("TABLE log")["entry"].tolist()[2:] == ["7", "8", "9"]

    db.sql("CREATE TABLE notes AS SELECT 's1' AS sample, 'tumour' AS tissue")
    db.call("annotate_samples", dataset="raw", source="notes")
    assert [run(), run()] == ["succeeded", "skipped"]
    db.schedule("nightly", NEVER_SOON, WRITE, dataset="some")
    assert run() == "succeeded"


@pytest.mark.parametrize("absent", ["missing", "zero"])
def test_a_half_finished_import_fails_and_the_old_data_stays(either_user, absent):
    db = either_user
    db.sql(vertical("source"))
    db.create_dataset("raw", "source", absent=absent)
    db.schedule("nightly", NEVER_SOON, WRITE, dataset="raw")
    before = db.sql("SELECT * FROM omics.cells('raw')")
    db.sql("DELETE FROM source WHERE ctid::text ~ '[02468][)]'")
    assert "has lost 50% of its cells" in db.run_job("nightly")["error"].item()
    assert db.sql("SELECT * FROM omics.cells('raw')").equals(before)
    assert logged(db) == 0
    db.schedule("nightly", NEVER_SOON, WRITE, dataset="raw", max_loss=0.6)
    assert value(db, "SELECT count(*) FROM omics.job_runs") == 1
    assert db.run_job("nightly")["status"].item() == "succeeded"


def test_a_job_refits_a_model(either_user):
    db = either_user
    db.sql(vertical("source"))
    db.create_dataset("raw", "source")
    db.schedule("refit", NEVER_SOON, "SELECT * FROM omics.pca('raw', k => 2);", dataset="raw")
    db.sql("INSERT INTO source SELECT 'new', sample, value FROM source WHERE gene = 'g1'")
    assert db.run_job("refit")["status"].item() == "succeeded"
    assert db.models()[["n_genes", "n_components", "stale"]].values.tolist() == [[11, 2, False]]


def test_without_plpython_sql_leaves_analyses_to_the_driver(analyst, hosted_url):
    db = analyst(hosted_url)
    db.sql(f"{vertical('source')}; CREATE TABLE log (entry text)")
    db.create_dataset("raw", "source")
    db.schedule("plain", NEVER_SOON, WRITE)
    db.schedule("refresh", NEVER_SOON, dataset="raw")
    db.schedule("mixed", NEVER_SOON, f"SELECT omics.pca('raw'); {WRITE}")
    make_due(db)
    db.sql("CALL omics.run_jobs()")
    assert statuses(db) == {"plain": "succeeded"}
    runs = db.run_jobs().set_index("job")
    assert runs["status"].to_dict() == {"refresh": "succeeded", "mixed": "failed"}
    assert "plain SQL or one call" in runs["error"]["mixed"]


def test_one_runner_at_a_time_and_readers_see_old_results_meanwhile(user):
    user.sql(WRITE)
    user.schedule("slow", NEVER_SOON, "DELETE FROM log; SELECT pg_advisory_xact_lock(8)")
    make_due(user)
    user.sql("SELECT pg_advisory_lock(8)")
    with ThreadPoolExecutor(4) as pool:
        runners = [pool.submit(value, user.url, "CALL omics.run_jobs()") for _ in range(4)]
        wait_until(lambda: sum(runner.done() for runner in runners) == 3)
        make_due(user)
        assert user.run_jobs().empty
        with pytest.raises(PgomicsError, match="running already"):
            user.run_job("slow")
        user.pause_job("slow")
        assert (statuses(user), logged(user)) == ({"slow": "running"}, 1)
        user.sql("SELECT pg_advisory_unlock(8)")
    assert [runner.result() for runner in runners] == [None] * 4
    assert (user.job_runs()["status"].tolist(), logged(user)) == (["succeeded"], 0)


@pytest.mark.parametrize("runner", ["CALL", "driver"])
def test_a_job_is_timed_out_and_the_next_one_runs(either_user, runner):
    db = either_user
    db.schedule("slow", NEVER_SOON, f"{WRITE}; SELECT pg_sleep(600)", timeout="1 s")
    db.schedule("next", NEVER_SOON, WRITE)
    make_due(db)
    if runner == "driver":
        db.run_jobs()
    else:
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(value, db.url, "CALL omics.run_jobs()")
            watch = "SELECT 1" if db._session.plpython else "SELECT omics_internal.watch_jobs()"
            wait_until(lambda: db.sql(watch) is None or call.done())
        call.result()
    runs = db.job_runs()
    assert runs["status"].tolist() == ["failed", "succeeded"]
    assert "passed its timeout" in runs["error"][0]
    assert (logged(db), value(db, "SHOW statement_timeout")) == (1, "0")


def test_a_cancel_stops_the_runner_and_a_lost_connection_frees_the_job(user):
    user.schedule("slow", NEVER_SOON, "SELECT pg_sleep(600)")
    user.schedule("next", NEVER_SOON, WRITE)
    asleep = "SELECT pid FROM pg_stat_activity WHERE usename = user AND wait_event = 'PgSleep'"
    for ending in ("cancel", "terminate"):
        make_due(user)
        with ThreadPoolExecutor(1) as pool:
            runner = pool.submit(value, user.url, "CALL omics.run_jobs()")
            value(user, f"SELECT pg_{ending}_backend(%s)", wait_until(lambda: value(user, asleep)))
            assert isinstance(runner.exception(), psycopg.OperationalError)
        assert logged(user) == 0
    wait_until(lambda: user.run_jobs() is None or statuses(user)["slow"] == "failed")
    assert "connection ended" in user.job_runs("slow")["error"][1]
    assert logged(user) == 1


def test_history_is_bounded_and_keeps_the_last_success(user):
    user.sql(vertical("source"))
    user.create_dataset("raw", "source")
    user.schedule("often", NEVER_SOON, dataset="raw")
    user.sql("SELECT omics.run_job('often') FROM generate_series(1, 105)")
    assert user.job_runs()["status"].tolist() == ["succeeded"] + ["skipped"] * 100
    user.unschedule("often")
    assert value(user, "SELECT count(*) FROM omics_store.job_run") == 0
    with pytest.raises(NotFound):
        user.run_job("often")


def test_a_job_has_its_owners_rights_and_no_more(user, analyst, sql):
    other = analyst()
    other.sql("CREATE TABLE secret AS SELECT 1")
    for number, statement in enumerate(
        [
            f"TABLE {other.role}.secret",
            f"RESET ROLE; RESET SESSION AUTHORIZATION; TABLE {other.role}.secret",
            f"SET ROLE {other.role}",
        ]
    ):
        user.schedule(f"reach {number}", NEVER_SOON, statement)
    make_due(user)

    other.run_jobs()
    sql.execute("CALL omics.run_jobs()")
    for become in ("SET ROLE", "SET SESSION AUTHORIZATION"):
        sql.execute(f"{become} {user.role}")
        for call in ("CALL omics.run_jobs()", "SELECT omics.run_job('reach 1')"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege, match="cannot run on a conn"):
                sql.execute(call)
        sql.execute("RESET ROLE; RESET SESSION AUTHORIZATION")
    assert user.job_runs().empty
    assert other.jobs().empty
    with pytest.raises(PermissionDenied):
        user.sql("UPDATE omics_store.job SET owner = %s", [sql.info.user])

    assert user.run_jobs()["error"].str.contains("permission denied").tolist() == [True] * 3
    assert other.job_runs().empty


def test_the_command_line(user, monkeypatch, capsys):
    def jobs(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(["jobs", *arguments])
        return ending.value.code, "".join(capsys.readouterr())

    monkeypatch.setenv("PGOMICS_URL", user.url)
    assert jobs("schedule", "tidy", NEVER_SOON, "--query", WRITE)[0] == 0
    assert jobs("schedule", "tidy", "often")[0] == 2
    assert jobs("pause", "tidy") == (0, "")
    make_due(user)
    assert jobs("run") == (0, "")
    assert jobs("run-now", "tidy") == (0, 'job "tidy": succeeded\n')
    assert jobs("resume", "tidy") == (0, "")
    assert jobs("run") == (0, "")
    make_due(user)
    user.sql("DROP TABLE log")
    assert jobs("run") == (1, 'job "tidy": failed\nERROR:  relation "log" does not exist\n')
    assert "failed" in jobs("list")[1]
    assert "succeeded" in jobs("history", "--name", "tidy")[1]
    assert jobs("unschedule", "tidy") == (0, "")
    assert jobs("unschedule", "tidy")[0] == 3

from psycopg.conninfo import make_conninfo

import pgomics
from pgomics.client import embedded
from pgomics.client.installer import install
from pgomics.embedded.locks import is_locked
from tests.support import as_role, start_throwaway, value, vertical, wait_until


def test_the_embedded_server_runs_jobs_as_their_owners_and_times_them_out(tmp_path):
    server = start_throwaway(tmp_path)
    try:
        install(server.url, compile=False)
        value(server.url, "CREATE USER ann IN ROLE omics_user; CREATE SCHEMA AUTHORIZATION ann")
        with pgomics.connect(as_role(server.url, "ann")) as db:
            stubborn = """DO 'BEGIN LOOP BEGIN PERFORM pg_sleep(600);
                              EXCEPTION WHEN query_canceled THEN NULL; END; END LOOP; END'"""
            db.schedule("stubborn", "@yearly", stubborn, timeout="1 s")
            db.schedule("slow", "@yearly", "SELECT pg_sleep(600)", timeout="1 s")
            db.schedule("who", "@yearly", "CREATE TABLE ran AS SELECT session_user")
            db.sql("UPDATE omics_store.job SET next_run_at = now()")
            value(server.url, "CREATE DATABASE hosted")
            hosted = make_conninfo(server.url, dbname="hosted")
            install(hosted, plpython=False)
            with pgomics.connect(hosted) as other:
                other.sql(vertical("source"))
                other.create_dataset("study", "source")
                other.schedule("refresh", "@yearly", dataset="study")
                other.sql("UPDATE omics_store.job SET next_run_at = now()")
            embedded.embedded_url(server)
            wait_until(lambda: value(hosted, "SELECT last_status FROM omics.jobs") == "succeeded")
            wait_until(lambda: value(db, "SELECT count(finished_at) FROM omics.job_runs") == 3)
            runs = db.job_runs().sort_values("finished_at")
            assert runs[["job", "status"]].values.tolist()[-1] == ["stubborn", "failed"]
            assert runs["error"].str.contains("passed its timeout").sum() == 2
            assert value(db, "TABLE ran") == "ann"
    finally:
        server.stop()
    wait_until(lambda: not is_locked(tmp_path / "ticker.lock"))

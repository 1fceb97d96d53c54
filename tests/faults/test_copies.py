"""Read-only transactions, materialized views, standbys, dumps and restores."""

import os
import subprocess

import pandas as pd
import pytest
from psycopg.conninfo import make_conninfo

import pgomics
from pgomics.client.installer import install
from pgomics.embedded import EmbeddedServer
from tests.support import as_role, value, vertical

STORED_ROWS = "pca_scores('study')"
DEFAULT_ENGINES = [
    "correlate('study', top_k => 2)",
    "neighbors('study', 'g1')",
    "pca('study', 2, store => false)",
    "svd('study', 2)",
    STORED_ROWS,
    "all_biclusters('study', 'constant', levels => 2)",
    "all_biclusters('study', 'constant_rows', levels => 3, search => 'principal')",
    "bicluster('study', top => 3)",
    "enrich('{g1,g2}', 'sets')",
]
VIEWS = ["datasets", "models", "collections", "jobs", "job_runs"]


def results(db):
    return [db.sql(f"SELECT * FROM omics.{call}") for call in DEFAULT_ENGINES]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)


def run(server, program, *arguments, **options):
    done = subprocess.run([server.program(program), *arguments], capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.fixture(scope="module")
def lab(own_server):
    """A database in which `ann` has one of everything, and shares her dataset with `bob`."""
    value(own_server.url, "CREATE DATABASE lab")
    url = make_conninfo(own_server.url, dbname="lab")
    install(url, compile=False)
    for role in ("ann", "bob", "eve"):
        value(
            url, f"CREATE ROLE {role} LOGIN IN ROLE omics_user; CREATE SCHEMA AUTHORIZATION {role}"
        )
    with pgomics.connect(as_role(url, "ann")) as db:
        db.sql(vertical("source", 30, 8))
        db.create_dataset("study", "source").pca(k=2)
        db["study"].quantize(levels=2)
        db.grant_dataset("study", "bob")
        db.create_collection("sets", "source", set_column="sample")
        db.schedule("nightly", "0 0 29 2 *", dataset="study")
        db.run_job("nightly")
        for number, call in enumerate(DEFAULT_ENGINES):
            db.sql(f"CREATE MATERIALIZED VIEW kept_{number} AS SELECT * FROM omics.{call}")
        yield url, results(db), [db.sql(f"TABLE omics.{view}") for view in VIEWS]


@pytest.fixture
def second_server(tmp_path):
    server = EmbeddedServer(tmp_path / "home")
    yield server
    server.stop()


def test_default_engines_need_no_writes(lab, connect_as):
    url, expected, _ = lab
    db = connect_as("ann", url)
    for number, rows in enumerate(expected):
        db.sql(f"REFRESH MATERIALIZED VIEW kept_{number}")
        assert_same([db.sql(f"TABLE kept_{number}")], [rows])
    with pytest.raises(pgomics.NotSupported, match="needs temporary work tables"):
        db.sql("CREATE MATERIALIZED VIEW v AS SELECT * FROM omics.svd('study', 2, engine => 'sql')")
    db.sql("SET default_transaction_read_only = on")
    assert_same(results(db), expected)
    assert len(db.call("pca", dataset="study", k=2)) == 2
    with pytest.raises(pgomics.NotSupported, match="needs temporary work tables"):
        db["study"].svd(k=2, engine="sql")


def test_a_standby_analyses(lab, own_server, second_server, connect_as):
    _, expected, _ = lab
    second_server.home.mkdir()
    copy = ["--checkpoint=fast", "--no-sync", "--write-recovery-conf", "-D", second_server.data]
    run(own_server, "pg_basebackup", "-d", own_server.url, *copy)
    owner = own_server.data.stat()
    for path in [second_server.data, *second_server.data.rglob("*")]:
        os.chown(path, owner.st_uid, owner.st_gid)
    db = connect_as("ann", make_conninfo(second_server.start().url, dbname="lab"))
    assert value(db, "SELECT pg_is_in_recovery()")
    assert_same(results(db), expected)
    with pytest.raises(pgomics.NotSupported):
        db.refresh_dataset("study")


@pytest.mark.parametrize(
    ("options", "left_out"),
    [
        # A view that reads stored rows needs the option; without privileges, none can be filled.
        ([], f"kept_{DEFAULT_ENGINES.index(STORED_ROWS)}"),
        (["--enable-row-security"], "none"),
        (["--no-acl"], "kept_*"),
    ],
)
def test_a_restore_keeps_everything(lab, own_server, second_server, connect_as, options, left_out):
    url, expected, listed = lab
    server = own_server
    if not options:
        server = second_server.start()
        roles = run(own_server, "pg_dumpall", "--roles-only", "-d", own_server.url)
        run(server, "psql", "-X", server.url, input=roles.replace(b"CREATE ROLE postgres;", b""))
    value(server.url, "DROP DATABASE IF EXISTS restored WITH (FORCE)")
    value(server.url, "CREATE DATABASE restored")
    restored = make_conninfo(server.url, dbname="restored")
    dump = run(own_server, "pg_dump", "--format=custom", f"--exclude-table=ann.{left_out}", url)
    run(server, "pg_restore", "-d", restored, *options, input=dump)
    if "--no-acl" in options:
        install(restored, compile=False)

    ann, bob, eve = (connect_as(role, restored) for role in ("ann", "bob", "eve"))
    assert_same([ann.sql(f"TABLE omics.{view}") for view in VIEWS], listed)
    assert_same(results(ann), expected)
    assert_same([bob.pca_scores("study")], [ann.pca_scores("study")])
    assert eve.datasets().empty
    with pytest.raises(pgomics.PermissionDenied):
        eve.sql("SELECT omics_sealed.floats('')")
    assert ann.run_job("nightly")["status"].item() == "skipped"
    ann.sql("UPDATE source SET value = -value")
    assert ann.run_job("nightly")["status"].item() == "succeeded"

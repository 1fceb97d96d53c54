import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import pgomics
from pgomics import NotSupported, PermissionDenied, ServerError
from pgomics.cli import main
from pgomics.client import release
from pgomics.client.doctor import examine
from pgomics.client.installer import install, uninstall
from pgomics.client.prerequisites import enable_plpython
from tests.support import as_role, value, vertical, wait_until

OBJECTS = """SELECT array_agg(text ORDER BY text) FROM (
    SELECT pg_get_functiondef(oid) FROM pg_proc
    WHERE pronamespace::regnamespace::text LIKE 'omics%' AND prokind <> 'a'
    UNION ALL
    SELECT concat(oid::regclass, relacl, pg_get_viewdef(oid)) FROM pg_class
    WHERE relnamespace::regnamespace::text ~ '^omics(_store|_internal)?$') AS defined (text)"""
SCHEMAS = "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'omics%'"


@pytest.fixture
def installed(new_database):
    url = new_database()
    install(url, compile=False)
    value(url, f"{vertical('source')}; SELECT omics.create_dataset('study', 'source')")
    return url


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    """Turns the driver into a release with an edit to its SQL files."""
    for folder in ("sql", "migrations"):
        shutil.copytree(release.DATA / folder, tmp_path / folder)
    monkeypatch.setattr(release, "DATA", tmp_path)

    def edit(file, old, new):
        path = tmp_path / "sql" / file
        text = path.read_text() if path.exists() else ""
        assert old in text
        path.write_text(text.replace(old, new))
        release.release_digest.cache_clear()

    yield edit
    release.release_digest.cache_clear()


def verdicts(url):
    return {finding.topic: finding.verdict for finding in examine(url)}


def test_installs_at_once_and_again_give_the_same(new_database, url):
    fresh = new_database()
    value(fresh, "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC")
    value(fresh, "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC")
    with pytest.raises(ServerError, match="not installed"):
        pgomics.connect(fresh)
    assert verdicts(fresh)["pgomics"] == "missing"
    assert value(fresh, "SELECT count(*) FROM pg_extension WHERE extname LIKE 'plpython%'") == 0
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: install(fresh, compile=False), range(3)))
    assert value(fresh, OBJECTS) == value(url, OBJECTS)
    assert not value(fresh, "SELECT has_schema_privilege('omics_user', 'omics_sealed', 'USAGE')")
    assert set(verdicts(fresh).values()) <= {"ok", "note"}


def test_an_upgrade_keeps_data_views_and_open_connections(installed, next_release):
    kept = ["pairs", "stored", "listed", "annotated"]
    value(
        installed,
        """CREATE VIEW pairs AS SELECT * FROM omics.neighbors('study', 'g1');
           CREATE MATERIALIZED VIEW stored AS SELECT * FROM omics.matrix('study');
           CREATE VIEW listed AS SELECT name FROM omics.datasets;
           CREATE VIEW annotated AS SELECT * FROM omics.genes('study')""",
    )
    with psycopg.connect(installed, autocommit=True) as connection:
        before = [connection.execute(f"TABLE {view}").fetchall() for view in kept]
        for old, new in [
            ("omics.matrix(dataset text, ", "omics.matrix(dataset text, extra text DEFAULT NULL, "),
            ("(gene text, expression float8[])", "(gene text, expression float8[], n integer)"),
        ]:
            if "integer" in new:
                reader = "\n    FROM omics_internal.gene_rows($1, $2) AS e;\nEND;\n"
                reader += "COMMENT ON FUNCTION omics.matrix"
                wider = ", cardinality(e.cells)" + reader.replace("$2", "NULL")
                next_release("10_datasets.sql", reader, wider)
            next_release("10_datasets.sql", old, new)
            with pytest.raises(ServerError, match="do not match"):
                pgomics.connect(installed)
            install(installed, compile=False)
            connection.execute("REFRESH MATERIALIZED VIEW stored")
            assert [connection.execute(f"TABLE {view}").fetchall() for view in kept] == before
        assert value(connection, "SELECT n FROM omics.matrix('study', extra => '')") == 5

        next_release("10_datasets.sql", "expression float8[], n", "renamed float8[], n")
        with pytest.raises(ServerError, match=r"stand in for omics\.matrix"):
            install(installed, compile=False)
        connection.execute("DROP MATERIALIZED VIEW stored")
        install(installed, compile=False)
        assert value(connection, "SELECT count(*) FROM pg_proc WHERE proname ~ '^matrix_\\d'") == 0


def test_a_failed_install_changes_nothing(installed, new_database, next_release):
    before, empty = value(installed, OBJECTS), new_database()
    next_release("99_last.sql", "", "SELECT 1 / 0")
    for url in (installed, empty):
        with pytest.raises(pgomics.PgomicsError, match="division by zero"):
            install(url, compile=False)
    assert (value(installed, OBJECTS), value(empty, SCHEMAS)) == (before, 0)


def test_a_later_schema_is_left_alone(installed):
    value(installed, "UPDATE omics_sealed.revision SET version_num = '9999'")
    value(installed, "UPDATE omics_internal.installation SET digest = 'later'")
    with pytest.raises(ServerError, match="later release"):
        install(installed, compile=False)


def test_the_work_can_move_between_server_and_driver(installed):
    value(installed, "CREATE VIEW pairs AS SELECT * FROM omics.correlate('study')")
    for plpython in (False, True):
        install(installed, plpython=plpython, compile=False)
        with pgomics.connect(installed) as db:
            assert len(db["study"].correlate()) == 45
    assert value(installed, "SELECT count(*) FROM pairs") == 45


@pytest.mark.parametrize(
    ("left", "named"),
    [
        ("", "omics_store.dataset"),
        ("CREATE VIEW mine AS SELECT * FROM omics.correlate('study')", "public.mine"),
        ("CREATE TABLE omics.mine ()", "omics.mine"),
    ],
)
def test_uninstall_deletes_nothing_unless_told_to(installed, left, named):
    if left:
        value(installed, f"SELECT omics.drop_dataset('study'); {left}")
    with pytest.raises(ServerError, match=named):
        uninstall(installed)
    assert uninstall(installed, drop_data=True)
    assert (value(installed, SCHEMAS), value(installed, "SELECT count(*) FROM source")) == (0, 50)


def test_the_commands(new_database, capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([*arguments, "--url", url])
        return ending.value.code, capsys.readouterr().out

    url = new_database()
    assert command("doctor")[0] == 1
    assert "analyses run in the driver" in command("install", "--no-plpython")[1]
    code, report = command("doctor")
    assert (code, "numba" in report) == (0, True)
    assert command("uninstall") == (0, "pgomics is uninstalled\n")
    assert command("uninstall") == (0, "pgomics is not installed here\n")


def test_a_user_can_neither_upgrade_nor_uninstall(url, new_role):
    for change in (install, uninstall):
        with pytest.raises(PermissionDenied, match="belongs to role"):
            change(as_role(url, new_role()))


def test_a_schema_of_the_same_name_is_not_ours_to_touch(new_database):
    url = new_database()
    value(url, "CREATE SCHEMA omics; CREATE VIEW omics.mine AS SELECT 7")
    with pytest.raises(ServerError, match="did not make"):
        install(url)
    assert not uninstall(url, drop_data=True)
    assert value(url, "TABLE omics.mine") == 7


def test_what_a_server_lacks_is_named_with_the_remedy(new_database, hosted_url):
    with pytest.raises(PermissionDenied, match="--no-plpython"):
        install(hosted_url, plpython=True)
    with psycopg.connect(new_database(), autocommit=True) as connection:
        connection.execute("CREATE EXTENSION plpython3u")
        connection.execute("DO 'import sys; sys.modules[\"numba\"] = None' LANGUAGE plpython3u")
        with pytest.raises(ServerError, match=r"(?s)lacks numba.*apt-get install python3-numba "):
            enable_plpython(connection)
        if connection.info.server_version >= 180_000:
            connection.execute("SET extension_control_path = '/nowhere'")
            with pytest.raises(ServerError, match=r"(?s)no PL/Python.*postgresql-plpython3-18"):
                enable_plpython(connection)


def test_without_plpython_sql_reads_and_points_to_the_driver(hosted_url, analyst):
    db = analyst(hosted_url)
    db.sql(vertical("source"))
    dataset = db.create_dataset("study", "source")
    dataset.pca(k=2)
    assert value(db.url, "SELECT count(*) FROM omics.pca_loadings('study')") == 20
    assert value(db.url, "SELECT count(*) FROM omics.cells('study')") == 50
    with pytest.raises(NotSupported, match="Python driver or command line"):
        db.sql("SELECT * FROM omics.correlate('study')")

    for function, arguments in {
        "correlate": {},
        "all_biclusters": {"pattern": "constant", "levels": 2},
        "quantize": {"levels": 2},
    }.items():
        rows = db.call(function, dataset="study", **arguments)
        stored = db.call(function, dataset="study", into=f'"{function} %s $1"', **arguments)
        assert stored["n_rows"].item() == len(rows) > 0
        table = db.sql(f'TABLE "{function} %s $1"')
        assert table.to_json(double_precision=15) == rows.to_json(double_precision=15)


def test_pg_cron_runs_jobs_on_debians_server(debian):
    url, pg_ctl = debian
    value(url, "CREATE EXTENSION pg_cron")
    install(url, compile=False)
    value(url, "CREATE USER ann IN ROLE omics_user; CREATE SCHEMA AUTHORIZATION ann")
    ann = as_role(url, "ann")
    with pgomics.connect(ann) as db:
        db.schedule("slow", "@yearly", "SELECT pg_sleep(600)", timeout="1 s")
        db.schedule("who", "@yearly", "CREATE TABLE ran AS SELECT session_user")
        db.sql("UPDATE omics_store.job SET next_run_at = now()")
    # So as not to wait for the next minute.
    value(url, "UPDATE cron.job SET schedule = '@reboot' WHERE schedule = '* * * * *'")
    pg_ctl("restart", "--log=log")
    wait_until(lambda: value(ann, "SELECT count(finished_at) FROM omics.job_runs") == 2)
    assert "timeout" in value(ann, "SELECT error FROM omics.job_runs WHERE job = 'slow'")
    assert value(ann, "TABLE ran") == "ann"
    value(ann, "SELECT omics.unschedule(name) FROM omics.jobs")
    assert value(url, "SELECT count(*) FROM cron.job") == 0
    value(ann, "SELECT omics.schedule('again', '@yearly', 'SELECT 1')")
    uninstall(url, drop_data=True)
    assert value(url, "SELECT count(*) FROM cron.job") == 0

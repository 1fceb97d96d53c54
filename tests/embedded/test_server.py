import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from pgomics.embedded import EmbeddedServer
from pgomics.embedded.settings import tuned_settings
from pgomics.errors import InvalidArgument, NotFound, ServerError


def value(server, query):
    with psycopg.connect(server.url, autocommit=True) as connection:
        cursor = connection.execute(query)
        return cursor.fetchone()[0] if cursor.description else None


def socket_folder(server):
    return Path(conninfo_to_dict(server.url)["host"])


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Under a closed folder and a path too long for a socket, started from a hostile shell."""
    home = tmp_path_factory.mktemp("closed") / ("long " * 30) / 'it\'s a "home", $é'
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", "/nowhere")
        patch.setenv("PGPORT", "1")
        patch.setenv("LC_ALL", "POSIX")
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        umask = os.umask(0o077)
        try:
            server = EmbeddedServer(home).start()
        finally:
            os.umask(umask)
    value(server, "CREATE TABLE kept AS SELECT 42 AS answer; CREATE EXTENSION plpython3u")
    yield server
    server.stop()


@pytest.fixture
def fresh(tmp_path):
    server = EmbeddedServer(tmp_path / "home")
    yield server
    server.stop()


def test_backends_have_the_libraries_and_little_of_the_callers_environment(awkward):
    body = """
import os, numba, scipy, threadpoolctl
return {**os.environ, "uid": os.getuid(), "writes": os.access(os.environ["PGOMICS_CODE_CACHE"], 2)}
"""
    value(awkward, f"CREATE FUNCTION seen() RETURNS text LANGUAGE plpython3u AS $${body}$$")
    seen = value(awkward, "SELECT seen()")
    assert "PYTHONPATH" not in seen
    assert "'OPENBLAS_NUM_THREADS': '1'" in seen
    assert "'writes': True" in seen
    assert "'uid': 0" not in seen


def test_it_is_private_durable_and_utf8(awkward):
    assert value(awkward, "SHOW listen_addresses") == ""
    assert socket_folder(awkward).stat().st_mode & 0o777 == 0o700
    assert awkward.log.stat().st_mode & 0o077 == 0
    assert value(awkward, "SHOW server_encoding") == "UTF8"
    for setting in ("fsync", "synchronous_commit", "full_page_writes"):
        assert value(awkward, f"SHOW {setting}") == "on"


def test_starting_again_changes_nothing(awkward):
    before = awkward.status()
    assert before.running
    assert EmbeddedServer(awkward.home).start().status() == before


def test_data_url_and_own_settings_outlive_a_stop(awkward):
    url = awkward.url
    value(awkward, "ALTER SYSTEM SET work_mem = '7MB'")
    awkward.stop()
    assert not awkward.status().running
    awkward.stop()
    assert awkward.start().url == url
    assert value(awkward, "SELECT answer FROM kept") == 42
    assert value(awkward, "SHOW work_mem") == "7MB"


def test_it_recovers_from_a_kill_even_if_the_process_id_was_reused(awkward):
    value(awkward, "CREATE TABLE committed AS SELECT 7 AS n")
    os.kill(awkward.status().pid, signal.SIGKILL)
    pid_file = awkward.data / "postmaster.pid"
    owner = awkward.data.stat().st_uid
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=owner) as bystander:
        rest = pid_file.read_bytes().split(b"\n", 1)[1]
        awkward._wait_until(lambda: not awkward.status().running, "stop")
        pid_file.write_bytes(b"%d\n%s" % (bystander.pid, rest))
        awkward.start()
        assert bystander.poll() is None
        assert awkward.status().pid != bystander.pid
        assert value(awkward, "SELECT n FROM committed") == 7


def test_start_waits_for_recovery_from_a_crashed_backend(awkward):
    with psycopg.connect(awkward.url) as victim, psycopg.connect(awkward.url) as witness:
        os.kill(victim.info.backend_pid, signal.SIGKILL)
        with pytest.raises(psycopg.OperationalError):
            witness.execute("SELECT pg_sleep(60)")
        victim.close()
    assert value(awkward.start(), "SELECT answer FROM kept") == 42


def test_it_recovers_from_a_lost_socket(awkward):
    shutil.rmtree(socket_folder(awkward))
    assert value(awkward.start(), "SELECT answer FROM kept") == 42


def test_a_socket_folder_open_to_others_is_refused(awkward):
    awkward.stop()
    socket_folder(awkward).mkdir()
    socket_folder(awkward).chmod(0o777)
    with pytest.raises(ServerError, match="not a private folder"):
        awkward.start()
    socket_folder(awkward).rmdir()
    awkward.start()


def test_a_failed_start_quotes_the_log(awkward):
    awkward.stop()
    overrides = awkward.data / "postgresql.auto.conf"
    overrides.write_text("work_mem = 'plenty'\n")
    with pytest.raises(ServerError, match="plenty"):
        awkward.start()
    overrides.write_text("")
    awkward.start()


def test_simultaneous_starts_share_a_server_that_other_servers_reach(fresh, awkward):
    script = (
        "import sys, pgomics.embedded as e; print(e.EmbeddedServer(sys.argv[1]).start().status())"
    )
    command = [sys.executable, "-c", script, fresh.home]
    starters = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert {starter.communicate()[0].strip() for starter in starters} == {str(fresh.status())}
    value(fresh, "CREATE EXTENSION dblink")
    remote = f"SELECT * FROM dblink('{awkward.url}', 'TABLE kept') AS kept (answer integer)"
    assert value(fresh, remote) == 42


def test_programs_match_the_server(awkward):
    psql = [awkward.program("psql"), "-XAtc", r"\echo :VERSION_NUM", awkward.url]
    printed = subprocess.check_output(psql, text=True)
    assert printed.strip() == value(awkward, "SHOW server_version_num")
    with pytest.raises(NotFound):
        awkward.program("mysql")


def test_versions_are_checked(awkward, monkeypatch):
    other = 15 if awkward.version != 15 else 16
    with pytest.raises(ServerError, match=f"PostgreSQL {awkward.version}, not {other}"):
        EmbeddedServer(awkward.home, other).start()
    monkeypatch.setenv("PGOMICS_POSTGRES_VERSION", "9.6")
    with pytest.raises(InvalidArgument, match=r"9\.6"):
        EmbeddedServer(awkward.home)


def test_status_and_stop_create_nothing(fresh):
    assert not fresh.status().running
    fresh.stop()
    assert not fresh.home.exists()


def test_someone_elses_data_folder_is_left_alone(fresh):
    fresh.data.mkdir(parents=True)
    (fresh.data / "counts.tsv").write_text("mine")
    with pytest.raises(ServerError, match="not a PostgreSQL data folder"):
        fresh.start()
    assert [path.name for path in fresh.data.iterdir()] == ["counts.tsv"]


def test_a_home_that_is_a_file_is_a_plain_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ServerError, match="cannot use"):
        EmbeddedServer(tmp_path / "file").start()


def test_buffers_follow_the_machine():
    assert tuned_settings(1024, 1)["shared_buffers"] == "128MB"
    assert tuned_settings(512_000, 64)["shared_buffers"] == "2048MB"

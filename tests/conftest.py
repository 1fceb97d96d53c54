"""Every test runs on a real PostgreSQL: in a container if Docker answers, else the embedded one."""

import itertools
import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import pgomics
from pgomics.client.installer import install
from pgomics.kernels import sheets
from pgomics.operations.datasets import store_dataset
from tests.support import as_role, start_throwaway, value

ROOT = Path(__file__).parent.parent
numbers = itertools.count()

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def docker_answers():
    try:
        return subprocess.run(["docker", "info"], capture_output=True, timeout=20).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


@contextmanager
def container_server():
    from testcontainers.core.image import DockerImage
    from testcontainers.postgres import PostgresContainer

    with (
        DockerImage(path=ROOT, dockerfile_path="docker/Dockerfile", clean_up=False) as image,
        PostgresContainer(str(image), driver=None) as container,
    ):
        yield container.get_connection_url()


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    """A superuser's URL. PGOMICS_TEST_URL names a server to use instead."""
    if url := os.environ.get("PGOMICS_TEST_URL"):
        yield url
    elif docker_answers() and "PGOMICS_POSTGRES_VERSION" not in os.environ:
        with container_server() as url:
            yield url
    else:
        server = start_throwaway(tmp_path_factory.mktemp("server"))
        yield server.url
        server.stop()


@pytest.fixture(scope="session")
def admin(server_url):
    with psycopg.connect(server_url, autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def new_database(server_url, admin):
    """Makes an empty database, and gives a superuser's connection string for it."""
    made = []

    def make(owner="DEFAULT"):
        made.append(f"pgomics_test_{os.getpid()}_{next(numbers)}")
        admin.execute(f"CREATE DATABASE {made[-1]} OWNER {owner}")
        return make_conninfo(server_url, dbname=made[-1])

    yield make
    for name in made:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def new_role(admin):
    """Makes a role that can log in, and gives its name. Its password is its name."""

    def make(options="IN ROLE omics_user"):
        name = f"role_{os.getpid()}_{next(numbers)}"
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{name}' {options}")
        return name

    return make


@pytest.fixture(scope="session")
def url(new_database):
    """A database with pgomics installed, shared by all tests."""
    url = new_database()
    install(url, compile=False)
    return url


@pytest.fixture(scope="session")
def hosted_url(url, new_database, new_role):
    """As on a hosted service: installed and used by a role that is no superuser."""
    role = new_role("CREATEROLE")
    hosted = make_conninfo(new_database(owner=role), user=role, password=role)
    install(hosted)
    return hosted


@pytest.fixture(scope="session")
def db(url):
    with pgomics.connect(url) as connection:
        yield connection


@pytest.fixture(scope="session")
def hosted_db(hosted_url):
    with pgomics.connect(hosted_url) as connection:
        yield connection


@pytest.fixture(scope="session", params=["db", "hosted_db"])
def either_db(request):
    """Runs a test both in the backend and from the driver."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def sql(url):
    """A plain connection of its own, as psql would have. `sql.notices` collects the notices."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.notices = []
        connection.add_notice_handler(lambda n: connection.notices.append(n.message_primary))
        yield connection


@pytest.fixture
def connect_as(url):
    """Connects the driver as a role of `new_role`, until the test ends."""
    with ExitStack() as opened:
        yield lambda role, to=url: opened.enter_context(pgomics.connect(as_role(to, role)))


@pytest.fixture(scope="session")
def store(db):
    """Stores an array as a new dataset with genes g0, g1, ... and samples s0, s1, ..."""

    def make(values, genes=None, samples=None, *, name=None, on=db):
        values = np.asarray(values, dtype=float)
        genes = [f"g{i}" for i in range(len(values))] if genes is None else list(genes)
        samples = [f"s{i}" for i in range(values.shape[1])] if samples is None else list(samples)
        name = name or f"matrix_{next(numbers)}"
        with on._session.database() as database:
            store_dataset(database, name, samples, [(genes, values)], replace=True, label="a test")
        return on.dataset(name)

    return make


@pytest.fixture(scope="session")
def shared():
    """The folder of real data with right answers, which is not part of the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not here")
    return folder


@pytest.fixture
def analyst(url, server_url, new_role, connect_as):
    """Connects as a new ordinary role with a schema of its own. It has a `role` and a `url`."""

    def make(to=url):
        role = new_role()
        database = make_conninfo(server_url, dbname=conninfo_to_dict(to)["dbname"])
        value(database, f"CREATE SCHEMA AUTHORIZATION {role}")
        connection = connect_as(role, to)
        connection.role, connection.url = role, as_role(to, role)
        return connection

    return make


@pytest.fixture
def no_memory(monkeypatch):
    """A storage that puts every sheet into a file."""
    monkeypatch.setattr(sheets, "_TOO_SMALL_FOR_A_FILE", 0)
    return sheets.Storage(0)

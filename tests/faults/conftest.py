import numpy as np
import pytest

from pgomics.client.installer import install
from tests.support import start_throwaway


@pytest.fixture(scope="session")
def own_server(tmp_path_factory):
    """A server that tests may kill, with pgomics installed."""
    server = start_throwaway(tmp_path_factory.mktemp("faults"))
    install(server.url, compile=False)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def noise():
    return lambda *shape: np.random.default_rng(8).normal(size=shape)

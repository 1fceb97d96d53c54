import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["blas", "tvf", "sql"])
def engine(request):
    return request.param

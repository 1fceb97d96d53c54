import pytest


@pytest.fixture
def user(analyst):
    """An ordinary role with a table `log` for its jobs to write to."""
    db = analyst()
    db.sql("CREATE TABLE log (entry text)")
    return db


@pytest.fixture(params=["url", "hosted_url"])
def either_user(request, analyst):
    db = analyst(request.getfixturevalue(request.param))
    db.sql("CREATE TABLE log (entry text)")
    return db

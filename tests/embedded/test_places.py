import os

import pytest

from pgomics.embedded.places import cache_folder
from pgomics.errors import ServerError


@pytest.fixture
def ordinary_user(monkeypatch):
    monkeypatch.delenv("PGOMICS_CACHE", raising=False)
    if os.geteuid() == 0:
        monkeypatch.setattr(os, "geteuid", lambda: 1234)


@pytest.mark.usefixtures("ordinary_user")
def test_homes_share_the_users_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    assert cache_folder(tmp_path / "home") == tmp_path / "my cache" / "pgomics"


@pytest.mark.usefixtures("ordinary_user")
@pytest.mark.parametrize("name", ["josé", "x" * 200])
def test_a_cache_path_that_programs_cannot_hold_is_passed_over_or_refused(
    tmp_path, monkeypatch, name
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / name))
    assert cache_folder(tmp_path / "home") == tmp_path / "home" / "cache"
    monkeypatch.setenv("PGOMICS_CACHE", str(tmp_path / name))
    with pytest.raises(ServerError, match="PGOMICS_CACHE"):
        cache_folder(tmp_path / "home")

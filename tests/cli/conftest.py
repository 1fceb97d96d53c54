import shlex
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from pgomics.cli import main


class Finished(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(url, monkeypatch, tmp_path, capfd):
    """Runs a command in this process, in an empty folder. It must end with the given code."""
    monkeypatch.setenv("PGOMICS_URL", url)
    monkeypatch.chdir(tmp_path)

    def run(command, code=0):
        with pytest.raises(SystemExit) as exit:
            main(shlex.split(command))
        finished = Finished(exit.value.code or 0, *capfd.readouterr())
        assert finished.code == code, finished.err
        return finished

    return run


@pytest.fixture
def spawn(run):
    def spawn(command, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.Popen([sys.executable, "-m", "pgomics", *shlex.split(command)], **streams)

    return spawn


@pytest.fixture(scope="session")
def frame():
    values = np.random.default_rng(0).normal(8, 1, (30, 12))
    return pd.DataFrame(values, [f"g{i}" for i in range(30)], [f"s{i}" for i in range(12)])


@pytest.fixture(scope="session")
def study(store, frame):
    ds = store(frame, name="cli_study")
    ds.annotate_samples(
        pd.DataFrame({"group": list("ab") * 6, "age": range(30, 42)}, frame.columns)
    )
    return ds

"""Runs the tutorial. A `text` block must appear in what the block before it printed."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from pgomics.cli import main

DOCS = Path(__file__).parents[2] / "docs"


def run_block(language, code):
    if language == "python":
        exec(code, {})
    elif language == "sql":
        psql = [sys.executable, "-m", "pgomics", "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1"]
        subprocess.run(psql, input=code, text=True, check=True)
    else:
        for program, *arguments in map(shlex.split, code.replace("\\\n", "").splitlines()):
            with pytest.raises(SystemExit) as exit:
                main(arguments)
            assert (program, exit.value.code) == ("pgomics", 0), arguments


def test_tutorial(analyst, monkeypatch, tmp_path, capfd):
    monkeypatch.setenv("PGOMICS_URL", analyst().url)
    monkeypatch.chdir(tmp_path)
    page = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    printed = ""
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "text":
            assert " ".join(code.split()) in " ".join(printed.split())
        else:
            run_block(language, code)
            printed = capfd.readouterr().out
    written = {path.name for path in tmp_path.iterdir()}
    assert {"study.html", "network.graphml", "scores.pdf", "bicluster.pdf"} <= written

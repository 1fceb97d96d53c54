"""The commands that end in an HTML report."""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

from pgomics.cli.binding import forwards
from pgomics.cli.data import FOR_PYTHON_ONLY
from pgomics.cli.files import check_destination, whole_file
from pgomics.cli.results import announce
from pgomics.cli.tables import table_text
from pgomics.cli.terminal import Terminal
from pgomics.client import demo as made_up
from pgomics.client.connection import Connection
from pgomics.client.dataset import Dataset
from pgomics.client.report import Report

_SHOWN_ROWS = 6


@forwards(Dataset.report, but=["path"])
def report(ds: Dataset, terminal: Terminal, output: Path | None = None, **options: Any) -> None:
    """Write one self-contained HTML page: data, sample quality, PCA, pairs and biclusters.

    Args:
        output: The file; by default DATASET.html.
    """
    output = output or _page_for(ds.name)
    check_destination(output)
    _save(ds.report(**options), output, terminal)


@forwards(Connection.load, but=[*FOR_PYTHON_ONLY, "name", "replace"])
def demo(
    db: Connection,
    terminal: Terminal,
    file: Path | None = None,
    name: str | None = None,
    output: Path | None = None,
    seed: int = 0,
    prepare: bool = True,
    **options: Any,
) -> None:
    """Run all three analyses on a made-up study, or on your file, and write a report.

    Args:
        file: An expression matrix in any format that load reads.
        name: The dataset's name, which must be new. By default "demo", or "demo_" and the file's
            name, in place of an earlier demo.
        output: The report's file; by default NAME.html.
        seed: For the made-up study.
        prepare: Filter, normalize and log raw counts first, and log linear intensities.
    """
    if output:
        check_destination(output)
    if file:
        default_name = f"demo_{file.name.split('.')[0][:50]}"
        ds = db.load(file, name or default_name, replace=name is None, **options)
    else:
        terminal.say(f"A made-up study goes into the vertical table {made_up.TABLE}.")
        terminal.say("Its genes are named for what was planted in them.")
        ds = made_up.store_study(db, made_up.synthetic_study(seed), name or "demo")
    announce(terminal, ds)
    page = ds.report(prepare=prepare)
    found = page.findings
    for title, part, table, columns in (
        (
            f"Strongest correlations among {found.correlated_genes}",
            found.pairs,
            "strongest",
            ["a", "b", "r", "n", "p"],
        ),
        (
            "Principal components",
            found.pca,
            "variance",
            ["component", "sdev", "variance_ratio", "cumulative_ratio"],
        ),
        (
            "Top biclusters",
            found.biclusters,
            "found",
            ["rank", "pattern", "n_genes", "n_samples", "p", "genes"],
        ),
    ):
        terminal.say("")
        terminal.say(title)
        if table in part.tables:
            rows = part.tables[table][columns].head(_SHOWN_ROWS)
            print(table_text(rows, len(rows), styled=sys.stdout.isatty()), end="")
        for note in part.notes:
            terminal.say(note)
    terminal.say("")
    _save(page, output or _page_for(ds.name), terminal)
    terminal.say(f"The dataset stays. Try: pgomics pca {shlex.quote(ds.name)} --show scores")


def _page_for(dataset: str) -> Path:
    return Path(re.sub(r"[^\w-]+", "_", dataset) + ".html")


def _save(page: Report, path: Path, terminal: Terminal) -> None:
    with whole_file(path) as file:
        file.write(page.html.encode())
    terminal.say(f"The report, with the SQL behind each result, is in {path}")

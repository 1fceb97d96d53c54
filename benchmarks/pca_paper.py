"""Tables 3 to 7 and Figures 2 and 3 of Rinsurongkawong and Ordonez (2008), within a time budget.

Cells run from the cheapest up. One that is not expected to fit the budget is marked "not run".
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psycopg

from benchmarks.harness import Bench
from pgomics.operations.database import PROGRESS_SQLSTATE

SHAPES = [(d, n) for d in (30_000, 60_000) for n in (50, 100, 200, 300)]
# Figure 2 has a third number of genes.
FIGURE_SHAPE = (15_000, 100)
CLASSICAL_SHAPES = [(d, 176) for d in (1_000, 2_000, 3_000, 4_000)]
# The paper's totals in seconds, by shape; None is "out of memory".
PAPER = {
    "classical": dict(zip(CLASSICAL_SHAPES, [68, 590, 2273, None], strict=True)),
    "R": dict(zip(SHAPES, [20, 33, 57, 172, 33, 119, 231, None], strict=True)),
    "tvf": dict(zip(SHAPES, [3, 8, 26, 54, 6, 14, 48, 103], strict=True)),
    "sql": dict(zip(SHAPES, [176, 783, 4176, 12212, 188, 829, 4398, 12733], strict=True)),
}
# Each phase ends with the last progress report of that name. The rest is U and storing the model.
TVF_PHASES = {"Gram matrix": "Gram", "eigenvectors": "Householder and QR"}
SQL_PHASES = {"Gram matrix": "Gram", "Householder reflections": "Householder", "eigenvectors": "QR"}
R_SCRIPT = """
path <- commandArgs(TRUE)[1]
import <- system.time(x <- as.matrix(read.table(path, colClasses = "numeric")))
solve <- system.time({x <- x - rowMeans(x); u <- x %*% eigen(crossprod(x))$vectors[, 1:10]})
cat(import["elapsed"], solve["elapsed"])
"""


class Cell(NamedTuple):
    method: str
    n_genes: int
    n_samples: int

    @property
    def guess(self):
        """Roughly its seconds. Measured cells of the same method correct this."""
        d, n = self.n_genes, self.n_samples
        return {
            "blas": 0.02 + 2e-8 * d * n,
            "classical": 2e-7 * d * d,
            "tvf": 1.5e-7 * d * n,
            "R": 8e-7 * d * n,
            "sql": 8e-9 * d * n * n + 3e-7 * n**3,
        }[self.method]


class Runner:
    def __init__(self, bench):
        self.bench = bench
        self.datasets = {}
        self.reports = {}
        bench.sql.add_notice_handler(self.note)
        bench.sql.execute("SET omics.progress = on")
        self.phases(Cell("tvf", 100, 20), 60)  # The backend imports its code.

    def note(self, notice):
        if notice.sqlstate == PROGRESS_SQLSTATE:
            done, total = json.loads(notice.message_detail)
            if done >= total:
                self.reports[notice.message_primary] = time.perf_counter()

    def dataset(self, cell):
        """Uniform between 0 and 1, as in the paper."""
        shape = cell.n_genes, cell.n_samples
        if shape not in self.datasets:
            self.datasets[shape] = self.bench.store(np.random.default_rng(0).random(shape)).name
        return self.datasets[shape]

    def phases(self, cell, timeout):
        dataset = self.dataset(cell)
        self.bench.sql.execute(f"SET statement_timeout = {max(int(1000 * timeout), 1)}")
        try:
            return self.in_r(dataset, timeout) if cell.method == "R" else self.inside(cell, dataset)
        finally:
            self.bench.sql.execute("RESET statement_timeout")

    def inside(self, cell, dataset):
        options, names = {
            "blas": ("engine => 'blas'", {}),
            "classical": ("engine => 'tvf', side => 'genes', scale => true", TVF_PHASES),
            "tvf": ("engine => 'tvf'", TVF_PHASES),
            "sql": ("engine => 'sql'", SQL_PHASES),
        }[cell.method]
        start = time.perf_counter()
        self.bench.sql.execute(f"SELECT omics.pca(%s, {options})", [dataset])
        ends = [*(self.reports[name] for name in names), time.perf_counter()]
        self.bench.db.drop_model(dataset)
        return dict(zip([*names.values(), "U and model"], np.diff([start, *ends]), strict=True))

    def in_r(self, dataset, timeout):
        export = "COPY (SELECT array_to_string(expression, ' ') FROM omics.matrix(%s)) TO STDOUT"
        with tempfile.NamedTemporaryFile() as file:
            start = time.perf_counter()
            with self.bench.sql.cursor().copy(export, [dataset]) as rows:
                file.writelines(rows)
            file.flush()
            exported = time.perf_counter() - start
            command = ["Rscript", "-e", R_SCRIPT, file.name]
            output = subprocess.check_output(command, timeout=timeout - exported)
        imported, solved = map(float, output.split())
        return {"Export": exported, "R import": imported, "Gram and SVD": solved}


def measure(runner, budget):
    """The seconds of each phase, for the cells that fit."""
    methods = ["blas", "tvf", "sql", *(["R"] if shutil.which("Rscript") else [])]
    cells = [Cell(method, *shape) for method in methods for shape in [FIGURE_SHAPE, *SHAPES]]
    cells += [Cell("classical", *shape) for shape in CLASSICAL_SHAPES]
    deadline, correction, results = time.perf_counter() + budget, {}, {}
    for cell in sorted(cells, key=lambda cell: cell.guess):
        left = deadline - time.perf_counter()
        if cell.guess * correction.get(cell.method, 1) > left:
            continue
        try:
            results[cell] = runner.phases(cell, left)
        except (psycopg.errors.QueryCanceled, subprocess.TimeoutExpired):
            break
        correction[cell.method] = sum(results[cell].values()) / cell.guess
    return results


def total(results, method, shape):
    phases = results.get(Cell(method, *shape))
    return "not run" if phases is None else f"{sum(phases.values()):.2f}"


def published(method, shape):
    seconds = PAPER[method][shape]
    return "out of memory" if seconds is None else f"{seconds:,}"


def print_table(title, header, rows):
    print(f"\n### {title}\n\n| Genes | Samples | {' | '.join(header)} |")
    print("|---" * (len(header) + 2) + "|")
    for (n_genes, n_samples), row in rows.items():
        print(f"| {n_genes:,} | {n_samples} | {' | '.join(row)} |")


def print_phases(title, results, method):
    names = next((list(phases) for cell, phases in results.items() if cell.method == method), [])
    rows = {}
    for shape in PAPER[method]:
        phases = results.get(Cell(method, *shape))
        times = [f"{phases[name]:.3f}" if phases else "" for name in names]
        rows[shape] = [*times, total(results, method, shape), published(method, shape)]
    print_table(title, [*names, "Total", "Paper"], rows)


def draw(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    by_genes, by_samples = figure.subplots(1, 2, sharey=True)
    for color, method in enumerate(("sql", "R", "tvf", "blas")):
        for ax, along, kept in (
            (by_genes, "n_genes", lambda cell: cell.n_samples == 100),
            (by_samples, "n_samples", lambda cell: cell.n_genes == 30_000),
        ):
            cells = sorted(cell for cell in results if cell.method == method and kept(cell))
            seconds = [sum(results[cell].values()) for cell in cells]
            ax.plot([getattr(c, along) for c in cells], seconds, f"C{color}o-", label=method)
    by_genes.set(title="Figure 2: 100 samples", xlabel="genes", ylabel="seconds", yscale="log")
    by_samples.set(title="Figure 3: 30,000 genes", xlabel="samples")
    by_samples.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=150, help="seconds (default: 150)")
    parser.add_argument("--figures", type=Path, default=Path("dist/pca_paper.png"))
    arguments = parser.parse_args()
    bench = Bench()
    try:
        results = measure(Runner(bench), arguments.budget)
    finally:
        bench.clean()

    print("Seconds, for ten components.")
    print_phases("Table 3: classical PCA of the genes' correlations, tvf", results, "classical")
    methods = ("R", "tvf", "sql")
    print_table(
        "Table 4: the SVD by each method, with the paper's time in brackets",
        [*methods, "blas"],
        {
            shape: [f"{total(results, m, shape)} ({published(m, shape)})" for m in methods]
            + [total(results, "blas", shape)]
            for shape in SHAPES
        },
    )
    print_phases("Table 5: exporting to R", results, "R")
    print_phases("Table 6: tvf", results, "tvf")
    print_phases("Table 7: sql", results, "sql")
    draw(results, arguments.figures)
    print(f"\nFigures 2 and 3 are in {arguments.figures}.")


if __name__ == "__main__":
    main()

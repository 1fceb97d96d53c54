"""From a text file to a stored dataset, beside pandas only reading the file."""

import gzip
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks import harness

PEAK_MEMORY = """
import re, sys, pgomics
pgomics.connect(sys.argv[1]).load(sys.argv[2], "benchmark_loaded", replace=True)
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""


@contextmanager
def table_file(bench, values, *, copies=1, compress=False):
    """A TSV of `copies` times the rows of `values`. The dataset loaded from it is dropped too."""
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    samples = [f"sample{column}" for column in range(values.shape[1])]
    columns = [pa.array(column) for column in np.ascontiguousarray(values.T)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / ("matrix.tsv.gz" if compress else "matrix.tsv")
        with gzip.open(path, "wb", compresslevel=1) if compress else path.open("wb") as file:
            file.write("\t".join(["gene", *samples]).encode() + b"\n")
            for copy in range(copies):
                genes = pa.array([f"gene{copy}_{row}" for row in range(len(values))])
                pyarrow.csv.write_csv(pa.table([genes, *columns], ["", *samples]), file, options)
        yield path
    bench.db.drop_dataset("benchmark_loaded", if_exists=True)


def log_values(n_genes, n_samples):
    return harness.expression_matrix(n_genes, n_samples).round(3)


def beside_pandas(bench, kind, values, *, compress=False):
    def drop():
        bench.db.drop_dataset("benchmark_loaded", if_exists=True)

    with table_file(bench, values, compress=compress) as path:
        ours = harness.seconds(lambda _: bench.db.load(path, "benchmark_loaded"), before=drop)
        theirs = harness.seconds(lambda: pd.read_csv(path, sep="\t", index_col=0))
    job = f"Load {len(values):,} × {values.shape[1]:,}, {kind}"
    bench.compare(job, ours, "pandas.read_csv", theirs, speedup=0.5)


def load(bench):
    beside_pandas(bench, "TSV of log values", log_values(45_000, 220))


def other_shapes(bench):
    counts = np.random.default_rng(0).negative_binomial(0.5, 0.005, (45_000, 220))
    beside_pandas(bench, "TSV of counts", counts)
    beside_pandas(bench, "gzipped counts", counts, compress=True)
    beside_pandas(bench, "TSV of log values", log_values(2_000, 5_000))
    beside_pandas(bench, "TSV of log values", log_values(200_000, 24))


def beside_copy(bench):
    """What PostgreSQL itself takes to store a narrow file so that a gene can be found by name."""
    values = log_values(200_000, 24)
    columns = ", ".join(f"sample{column} float8" for column in range(values.shape[1]))

    def empty():
        bench.db.drop_dataset("benchmark_loaded", if_exists=True)
        bench.sql.execute("DROP TABLE IF EXISTS plain")
        bench.sql.execute(f"CREATE TABLE plain (gene text PRIMARY KEY, {columns})")

    def copy(_):
        with bench.sql.cursor().copy("COPY plain FROM STDIN (HEADER)") as stream:
            stream.write(path.read_bytes())

    with table_file(bench, values) as path:
        ours = harness.seconds(lambda _: bench.db.load(path, "benchmark_loaded"), before=empty)
        theirs = harness.seconds(copy, before=empty)
    bench.sql.execute("DROP TABLE plain")
    bench.compare("The same", ours, "`COPY` into a table with a primary key", theirs)


def memory(bench):
    """The client's peak (Linux), at the usual size and at ten times that."""
    values = log_values(45_000, 220)
    for copies in (1, 10):
        with table_file(bench, values, copies=copies) as path:
            command = [sys.executable, "-c", PEAK_MEMORY, bench.url, path]
            kilobytes = int(subprocess.check_output(command))
            size = f"{copies * len(values):,} × 220 ({path.stat().st_size / 2**20:,.0f} MB)"
        bench.record(f"Peak memory of loading {size}", kilobytes / 1024, "MB")


if __name__ == "__main__":
    harness.main(load, other_shapes, beside_copy, optional=[memory])

"""Whole commands, from the start of the process to its end."""

import subprocess
import sys
import tempfile

from benchmarks.harness import expression_matrix, main, seconds


def command_seconds(arguments, repeat=3):
    command = [sys.executable, "-m", "pgomics", *arguments.split()]
    with tempfile.TemporaryDirectory() as folder:
        return seconds(
            lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=folder),
            repeat=repeat,
        )


def start(bench):
    bench.record("`pgomics --help`", command_seconds("--help", 9), at_most=0.3)
    tiny = bench.store(expression_matrix(20, 10))
    bench.record("`pgomics datasets`", command_seconds("datasets"))
    bench.record("`pgomics pca` on 20 × 10", command_seconds(f"pca {tiny.name} -k 2 --no-store"))


def writing(bench):
    ds = bench.store(expression_matrix(1_500, 176))
    for suffix in ("tsv", "parquet", "json", "graphml"):
        took = command_seconds(f"correlate {ds.name} -o pairs.{suffix}", 1)
        bench.record(f"`pgomics correlate`, 1.1 million pairs as {suffix}", took)


def report(bench):
    bench.record("`pgomics demo`", command_seconds("demo --name benchmark_demo", 1))
    bench.db.drop_dataset("benchmark_demo")
    ds = bench.store(expression_matrix(20_000, 176))
    bench.record("`pgomics report` on 20,000 × 176", command_seconds(f"report {ds.name}", 1))


if __name__ == "__main__":
    main(start, writing, report)

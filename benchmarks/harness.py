"""What the benchmarks share: a server, made-up data, timing, and the table of results."""

import argparse
import itertools
import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psycopg

import pgomics
from pgomics.client.embedded import embedded_url
from pgomics.client.installer import install
from pgomics.embedded import EmbeddedServer
from pgomics.operations.datasets import store_dataset

_N_FACTORS = 12
_numbers = itertools.count()


def expression_matrix(n_genes, n_samples, *, seed=0, missing=0.0, factors=None):
    """Log-scale values with a few shared factors, and genes of unequal level and spread."""
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(n_genes, _N_FACTORS)) * 0.8 ** np.arange(_N_FACTORS) * 0.6
    values = weights @ (rng.normal(size=(_N_FACTORS, n_samples)) if factors is None else factors)
    values += rng.standard_normal((n_genes, n_samples))
    values *= rng.lognormal(-0.7, 0.4, (n_genes, 1))
    values += rng.normal(8, 2, (n_genes, 1))
    if missing:
        values[rng.random(values.shape) < missing] = np.nan
    return values


def expression_blocks(n_genes, n_samples):
    """The names and values of such a matrix, without holding it."""
    factors = np.random.default_rng(0).normal(size=(_N_FACTORS, n_samples))
    height = 1 + 2**21 // n_samples
    for start in range(0, n_genes, height):
        genes = [f"gene{i}" for i in range(start, min(start + height, n_genes))]
        yield genes, expression_matrix(len(genes), n_samples, seed=start + 1, factors=factors)


def seconds(work, *, repeat=3, before=None):
    """The median time of `work`. What `before` returns, untimed, is passed to each run."""
    times = []
    for _ in range(repeat):
        arguments = (before(),) if before else ()
        start = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def binary_copy(connection, source):
    """Fetches the rows of a table or a call, and decodes nothing."""
    with connection.cursor().copy(
        f"COPY (SELECT * FROM {source}) TO STDOUT (FORMAT binary)"
    ) as copy:
        for _ in copy:
            pass


class Bench:
    """`sql` is a plain connection to the embedded server, and `db` the driver's."""

    def __init__(self):
        self.url = embedded_url()
        self.sql = self.new_connection()
        self.db = pgomics.connect(self.url)
        self.db.on_notice(lambda message, hint: None)
        self.missed = 0
        self._datasets = []

    def new_connection(self):
        return psycopg.connect(self.url, autocommit=True)

    def store(self, values, genes=None, samples=None, *, on=None):
        """A new dataset. Unless it is `on` another connection, it goes when the job ends."""
        genes = genes or [f"gene{i}" for i in range(len(values))]
        return self.store_blocks(values.shape[1], [(genes, values)], samples, on=on)

    def store_blocks(self, n_samples, blocks, samples=None, *, on=None):
        name, db = f"benchmark_{next(_numbers)}", on or self.db
        samples = samples or [f"sample{i}" for i in range(n_samples)]
        with db._session.database() as database:
            store_dataset(database, name, samples, blocks, replace=True, label="made up")
        self._datasets.append(name)
        return db.dataset(name)

    @contextmanager
    def fresh_backend(self):
        """A new connection, and a function that gives its backend's peak memory in MB (Linux).

        Pages of shared buffers that the backend has touched are left out. Since they may come
        after the peak, the process is also sampled as it runs.
        """
        with self.new_connection() as connection:
            status = Path(f"/proc/{connection.info.backend_pid}/status")
            peak, done = 0, threading.Event()

            def peak_megabytes():
                nonlocal peak
                fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
                highest, shared = (int(fields[name].split()[0]) for name in ("VmHWM", "RssShmem"))
                peak = max(peak, highest - shared)
                return peak / 1024

            def watch():
                while not done.wait(0.02):
                    peak_megabytes()

            watcher = threading.Thread(target=watch)
            watcher.start()
            try:
                yield connection, peak_megabytes
            finally:
                done.set()
                watcher.join()

    @contextmanager
    def shard(self, name):
        """A server of its own, registered for the while. Drop its datasets before the end."""
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            Path(folder).chmod(0o755)
            server = EmbeddedServer(Path(folder, name)).start()
            stack.callback(server.stop)
            install(server.url)
            self.db.add_shard(name, server.url)
            stack.callback(self.db.drop_shard, name)
            yield

    def compare(self, job, ours, peer, theirs, *, speedup=None):
        """A row with our seconds beside a peer's. `speedup` is the least ratio aimed at."""
        ratio = theirs / ours
        target = f"{speedup:.2f}×" if speedup else ""
        met = None if speedup is None else ratio >= speedup
        self._row(job, f"{ours:.3f} s", f"{peer}: {theirs:.3f} s", f"{ratio:.2f}×", target, met)

    def record(self, job, value, unit="s", *, at_most=None, at_least=None):
        """A row with one figure, and the bound aimed at."""
        target, met = "", None
        if at_most is not None:
            target, met = f"≤ {at_most:g}", value <= at_most
        if at_least is not None:
            target, met = f"≥ {at_least:g}", value >= at_least
        figure = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        self._row(job, f"{figure} {unit}".strip(), "", "", target, met)

    def _row(self, job, ours, peer, ratio, target, met):
        self.missed += met is not None and not met
        verdict = "" if met is None else " met" if met else " **missed**"
        print(f"| {job} | {ours} | {peer} | {ratio} | {target}{verdict} |", flush=True)

    def clean(self):
        while self._datasets:
            self.db.drop_dataset(self._datasets.pop(), if_exists=True)
        self.sql.execute("VACUUM")


def main(*jobs, optional=()):
    """Run the jobs named on the command line, or all but the optional ones."""
    by_name = {job.__name__: job for job in (*jobs, *optional)}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(by_name))
    chosen = parser.parse_args().jobs
    if unknown := set(chosen) - set(by_name):
        parser.error(f"unknown job {unknown.pop()}")
    bench = Bench()
    print("| Job | pgomics | Peer | Speed-up | Target |\n|---|---|---|---|---|")
    for job in [by_name[name] for name in chosen] or jobs:
        try:
            job(bench)
        finally:
            bench.clean()
    print(f"\nTargets missed: {bench.missed}")

"""`omics.bicluster`: what it recovers, what its biclusters mean, and whether `p` can be trusted.

Times are of the first call on a new connection, with all rows fetched. Jobs on real data are
skipped where that is not at hand.
"""

import functools
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import expression_blocks, expression_matrix, main
from benchmarks.memory import within_limit
from tests.ranked_biclusters.planted import PATTERNS, match_score, plant

DATA = Path(__file__).parents[2] / "shared/data"
STRESS = "matrices/yeast_gasch_prelic.tsv"
YEAST = "matrices/yeast_tavazoie.tsv"
LEUKEMIA = "matrices/leukemia_all.tsv.gz"
NOISES = 0, 0.1, 0.25, 0.5
# The matrix, each of its three biclusters, and the genes and samples that neighbours share.
LAYOUTS = ((150, 100), (15, 15), 0), ((300, 120), (25, 20), 6), ((1000, 60), (60, 10), 0)


def on_real_data(job):
    @functools.wraps(job)
    def run(bench):
        if DATA.is_dir():
            job(bench)
        else:
            print(f"| {job.__name__} | skipped: needs {DATA} | | | |")

    return run


def read(name):
    frame = pd.read_csv(DATA / name, sep="\t", index_col=0)
    return frame.replace(-1, np.nan) if name == YEAST else frame


def store(bench, frame):
    return bench.store(frame.to_numpy(float), list(frame.index), list(frame.columns))


def first_call(connection, dataset, arguments=""):
    """The biclusters, and the seconds that they took."""
    start = time.perf_counter()
    cursor = connection.execute(f"SELECT * FROM omics.bicluster(%s{arguments})", [dataset.name])
    rows = cursor.fetchall()
    elapsed = time.perf_counter() - start
    return pd.DataFrame(rows, columns=[column.name for column in cursor.description]), elapsed


def timed(bench, dataset, arguments=""):
    with bench.new_connection() as connection:
        return first_call(connection, dataset, arguments)


def recovery(found, truth):
    return match_score(list(zip(found["genes"], found["samples"], strict=True)), truth)


def named(truth):
    return [([f"gene{i}" for i in g], [f"sample{j}" for j in s]) for g, s in truth]


@on_real_data
def unibic(bench):
    scores, times = [], []
    for name, rows in pd.read_csv(DATA / "planted/truth.tsv", sep="\t").groupby("file"):
        found, elapsed = timed(bench, store(bench, read(f"planted/{name}")))
        truth = [(row.genes.split(","), row.samples.split(",")) for row in rows.itertuples()]
        scores.append(recovery(found, truth))
        times.append(elapsed)
    job = f"{len(scores)} matrices of the UniBic suite"
    bench.record(f"{job}: mean match score", np.mean(scores), "", at_least=0.95)
    bench.record(f"{job}: lowest match score", min(scores), "")
    bench.record(f"{job}: the slowest", max(times), at_most=5)


@on_real_data
def yeast(bench):
    arguments = (
        ", 'additive', top => 258, min_samples => 13, max_residue => 186.543, max_overlap => 0.5"
    )
    found, elapsed = timed(bench, store(bench, read(YEAST)), arguments)
    job = "Yeast, residue at most 186.543"
    bench.record(f"{job}: biclusters", len(found), "", at_least=258)
    bench.record(f"{job}: mean genes (the paper: 204)", found["n_genes"].mean(), "", at_least=360)
    bench.record(f"{job}: time", elapsed, at_most=10)


@on_real_data
def stress(bench):
    dataset = store(bench, read(STRESS))
    bench.db.load_gene_sets(DATA / "gene_sets/yeast_go_slim.gmt", "benchmark", replace=True)
    runs = []
    for seed in range(5):
        _, elapsed = timed(bench, dataset, f", seed => {seed}, result => 'stress', replace => true")
        terms = bench.db.enrich_biclusters("stress", "benchmark", min_size=5, max_size=500)
        runs.append((terms["rank"].nunique(), terms["gene_set"].nunique(), elapsed))
    bench.db.drop_biclusters("stress")
    bench.db.drop_collection("benchmark")
    enriched, distinct, times = zip(*runs, strict=True)
    for label, pick in ("default seed", lambda runs: runs[0]), ("worst of 5 seeds", min):
        job = f"Stress data, {label}"
        bench.record(f"{job}: biclusters enriched in GO slim", pick(enriched), "", at_least=90)
        bench.record(f"{job}: distinct terms", pick(distinct), "", at_least=80)
    bench.record("Stress data: time", np.median(times), at_most=3)


@on_real_data
def leukemia(bench):
    found, elapsed = timed(bench, store(bench, read(LEUKEMIA)))
    lineage = pd.read_csv(DATA / "matrices/leukemia_all_samples.csv", dtype=str, index_col=0)["BT"]
    is_t = lineage.str.startswith("T").to_numpy()
    inside = np.array([lineage.index.isin(samples) for samples in found["samples"][:10]])
    agreement = np.maximum((inside == is_t).mean(axis=1), (inside != is_t).mean(axis=1))
    job = f"Leukemia, bicluster {agreement.argmax() + 1}"
    bench.record(f"{job}: samples split as T and B", 100 * agreement.max(), "%", at_least=95)
    bench.record("Leukemia: time", elapsed, at_most=20)


def planted(bench, layouts=LAYOUTS[:1], noises=NOISES[:3]):
    """Each pattern in standard normal values, with normal noise added to the biclusters."""
    for shape, size, overlap in layouts:
        for noise in noises:
            scores = []
            for seed, pattern in enumerate(PATTERNS, round(1000 * noise) + shape[0]):
                values, truth = plant(pattern, shape, size, noise=noise, overlap=overlap, seed=seed)
                scores.append(recovery(bench.store(values).bicluster(), named(truth)))
            bench.record(
                f"Match score, {size[0]} × {size[1]} in {shape[0]:,} × {shape[1]},"
                f" overlap {overlap}, noise {noise}",
                np.mean(scores),
                "",
                at_least=0.95 if noise <= 0.1 else None,
            )


def planted_in_full(bench):
    planted(bench, LAYOUTS, NOISES)


def false_alarms(bench, label, matrices):
    """The same data under every pattern would not be independent runs, so patterns take turns."""
    patterns = ("auto", *PATTERNS, "auto")
    alarms = [
        (bench.store(values).bicluster(patterns[run % len(patterns)], top=1)["p"] < 0.05).any()
        for run, values in enumerate(matrices)
    ]
    job = f"Runs with p < 0.05, of {len(alarms)} on {label}"
    bench.record(job, 100 * np.mean(alarms), "%", at_most=5)


def noise(bench):
    random = np.random.default_rng(0)
    kinds = (
        lambda shape: random.normal(size=shape),
        lambda shape: random.standard_t(2, shape),
        lambda shape: random.poisson(random.lognormal(0, 1.5, (shape[0], 1)), shape).astype(float),
        lambda shape: np.where(random.random(shape) < 0.3, np.nan, random.lognormal(size=shape)),
    )
    shapes = (30, 8), (100, 20), (300, 50), (1000, 12), (40, 200)
    false_alarms(bench, "noise", (kinds[run % 4](shapes[run % 5]) for run in range(100)))


@on_real_data
def shuffled(bench):
    random = np.random.default_rng(0)
    matrices = [read(name).to_numpy() for name in (YEAST, STRESS, YEAST, LEUKEMIA)]
    rows = (random.permutation(matrices[run % 4])[:3000] for run in range(40))
    false_alarms(bench, "row-shuffled real data", (random.permuted(one, axis=1) for one in rows))


def large(bench, values=None, label="correlated genes"):
    dataset = bench.store(expression_matrix(60_000, 300) if values is None else values)
    with bench.fresh_backend() as (connection, peak_megabytes):
        found, elapsed = first_call(connection, dataset)
        bench.record(f"60,000 × 300, {label}: time", elapsed, at_most=120)
        bench.record(f"60,000 × 300, {label}: memory", peak_megabytes(), "MB", at_most=1000)
    return found


def large_planted(bench):
    values, truth = plant("shift_scale", (60_000, 300), (200, 30), noise=0.25)
    score = recovery(large(bench, values, "planted"), named(truth))
    bench.record("60,000 × 300, planted: match score", score, "", at_least=0.95)


def small_limit(bench, shape=(60_000, 300), limit_mb=64):
    dataset = bench.store_blocks(shape[1], expression_blocks(*shape))
    within_limit(bench, dataset, "bicluster", "bicluster(%s)", limit_mb)


def many_genes(bench):
    small_limit(bench, (200_000, 200), 128)


def past_a_gigabyte(bench):
    small_limit(bench, (420_000, 300), 1024)


if __name__ == "__main__":
    main(
        unibic,
        yeast,
        stress,
        leukemia,
        planted,
        optional=(
            planted_in_full,
            noise,
            shuffled,
            large,
            large_planted,
            small_limit,
            many_genes,
            past_a_gigabyte,
        ),
    )

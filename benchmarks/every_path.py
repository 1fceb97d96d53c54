"""Each function through SQL, Python and the command line, on three sizes of matrix.

It shows what an interface adds, and any time that grows faster than the job.
"""

import subprocess
import sys

import numpy as np
import pandas as pd

from benchmarks.harness import Bench, expression_matrix, seconds
from pgomics.cli.commands import COMMANDS
from pgomics.client.dataset import Dataset

SHAPES = {"tiny": (40, 14), "usual": (12_000, 90), "tenfold": (120_000, 90)}
N_WAYS = {"warm": 2, "tiny": 3, "usual": 3, "tenfold": 1}
D, M, R = {"dataset": "path"}, {"model": "path"}, {"result": "path"}
FEW = [f"gene{i}" for i in range(30)]
BLOCK = {"genes": FEW, "samples": [f"sample{i}" for i in range(9)]}
SEARCH = D | {"pattern": "constant", "min_genes": 6, "min_samples": 5, "levels": 300}
# In an order in which each finds what it needs. An asterisk marks work that is quadratic in genes.
CALLS = [
    ("genes", D),
    ("samples", D),
    ("matrix", D),
    ("cells", D),
    ("annotations", D),
    ("derive_dataset", {"name": "made", **D, "transform": "quantile, zscore", "replace": True}),
    ("refresh_dataset", {"name": "made"}),
    ("correlate*", D | {"top_k": 5}),
    ("correlate", D | {"axis": "samples", "method": "spearman"}),
    ("neighbors", D | {"gene": "gene7"}),
    ("correlate_trait", D | {"annotation": "group"}),
    ("differential_correlation", D | {"annotation": "group", "genes": FEW}),
    ("nlq", D | {"axis": "samples"}),
    ("explain", D),
    ("pca", D),
    ("svd", D),
    ("gram_matrix", D),
    ("pca_parallel_analysis", D | {"permutations": 20}),
    *((f"pca_{name}", M) for name in ("scores", "loadings", "top_genes", "elbow", "outliers")),
    ("pca_associations", M),
    ("pca_project", M | D),
    ("pca_reconstruct", M | {"k": 2}),
    ("quantize", D | {"levels": 300}),
    ("shared_levels", D | {"genes": FEW[:2], "levels": 300}),
    ("count_biclusters", SEARCH),
    ("all_biclusters", SEARCH),
    ("mean_squared_residue", D | BLOCK),
    ("bicluster", D | {"top": 20}),
    ("biclusters", R),
    ("bicluster_associations", R),
    ("enrich", D | {"genes": FEW, "collection": "path"}),
    ("enrich_biclusters", R | {"collection": "path"}),
    ("bicluster_functions", R | {"collection": "path"}),
]


def prepare(bench, shape):
    values = expression_matrix(*shape)
    frame = pd.DataFrame(values).rename(index="gene{}".format, columns="sample{}".format)
    dataset = bench.db.load(frame, "path", replace=True, layout="genes_in_rows")
    groups = pd.DataFrame({"group": np.resize(["a", "b"], shape[1])}, index=frame.columns)
    dataset.annotate_samples(groups)
    bench.sql.execute(
        """CREATE TEMP TABLE members AS
           SELECT 'set' || position % 200 AS gene_set, gene, position FROM omics.genes('path');
           CREATE TEMP TABLE found AS
           SELECT array_agg(gene) AS genes, '{sample1,sample2,sample3}'::text[] AS samples
           FROM members WHERE position <= 2000 GROUP BY position / 20;
           SELECT omics.create_collection('path', 'members', replace => true);
           SELECT omics.store_biclusters('path', 'found', 'path', replace => true);
           DROP TABLE members, found"""
    )


def command_line(bench, function, arguments):
    """The arguments that have no default come first, unnamed."""
    targets = {
        (c.target or "").replace(":", ".").rpartition(".")[2]: n for n, c in COMMANDS.items()
    }
    if function not in targets:
        return None
    defaults = bench.db._session.signature(function).defaults
    words = []
    for name, value in arguments.items():
        text = ",".join(value) if isinstance(value, list) else str(value)
        flag = [f"--{name.replace('_', '-')}"] * (name in defaults and name != "dataset")
        words += flag if value is True else [*flag, text]
    return [sys.executable, "-m", "pgomics", targets[function], *words, "--url", bench.url]


def call_method(db, function, arguments):
    if "dataset" in arguments and hasattr(Dataset, function):
        others = {name: value for name, value in arguments.items() if name != "dataset"}
        return getattr(db.dataset(arguments["dataset"]), function)(**others)
    return getattr(db, function)(**arguments)


def time_each_way(bench, function, arguments, n_ways):
    terms = ", ".join(f"{name} => %({name})s" for name in arguments)
    query = f"SELECT count(result) FROM omics.{function}({terms}) AS result"
    command = command_line(bench, function, arguments)
    ways = [
        lambda: bench.sql.execute(query, arguments),
        lambda: call_method(bench.db, function, arguments),
        lambda: subprocess.run(command, check=True, capture_output=True),
    ][: min(n_ways, 3 if command else 2)]
    return [seconds(way, repeat=1) for way in ways]


def main():
    bench, times = Bench(), {}
    # The first round only has the connections import their code.
    for size, shape in {"warm": SHAPES["tiny"], **SHAPES}.items():
        prepare(bench, shape)
        for number, (label, arguments) in enumerate(CALLS):
            times[number, size] = time_each_way(bench, label.rstrip("*"), arguments, N_WAYS[size])
    bench.sql.execute(
        """SELECT omics.drop_biclusters('path'), omics.drop_collection('path'),
                  omics.drop_model('path'), omics.drop_dataset('made'),
                  omics.drop_dataset('path')"""
    )
    sizes = [f"{genes:,} × {samples}" for genes, samples in SHAPES.values()]
    print("Milliseconds through SQL / Python / the command line.\n")
    print(f"| Function | {' | '.join(sizes)} | Growth |\n|---|---|---|---|---|")
    for number, (label, _) in enumerate(CALLS):
        cells = (" / ".join(f"{1000 * t:,.0f}" for t in times[number, size]) for size in SHAPES)
        growth = times[number, "tenfold"][0] / times[number, "usual"][0]
        print(f"| `{label}` | {' | '.join(cells)} | {growth:.1f}× |")


if __name__ == "__main__":
    main()

"""One size of made-up data: in memory for the peers, and stored for pgomics on first use."""

import re
from contextlib import ExitStack
from functools import cached_property
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from benchmarks.harness import expression_matrix
from pgomics.client.installer import install

N_SETS, N_BICLUSTERS = 200, 100

_TABLES = {
    "path_cells": "SELECT * FROM omics.cells('path')",
    "path_gene_sheet": "SELECT gene, 'symbol' || position AS symbol FROM omics.genes('path')",
    "path_sample_sheet": "SELECT sample, position % 3 AS batch FROM omics.samples('path')",
    "path_members": f"""SELECT 'set' || (position - 1) % {N_SETS} AS gene_set, gene
                        FROM omics.genes('path')""",
    "path_found": f"""SELECT array_agg(gene) AS genes,
                             '{{{{sample1,sample2,sample3}}}}'::text[] AS samples
                      FROM omics.genes('path') WHERE position <= 20 * {N_BICLUSTERS}
                      GROUP BY (position - 1) / 20""",
    "path_square": """SELECT i, j, sin(i * j) AS value
                      FROM generate_series(1, {side}) AS i, generate_series(1, {side}) AS j""",
    "path_band": "SELECT * FROM path_square WHERE abs(i - j) <= 1",
}
# How to make each thing that a call may name, and how to drop it.
_STORED = {
    **{
        n: (f"CREATE UNLOGGED TABLE {n} AS {q}", f"DROP TABLE IF EXISTS {n}")
        for n, q in _TABLES.items()
    },
    "path_made": (
        "SELECT omics.derive_dataset('path_made', 'path', transform => 'quantile, zscore')",
        "SELECT omics.drop_dataset('path_made', true)",
    ),
    "path_model": (
        "SELECT omics.pca('path', model => 'path_model')",
        "SELECT omics.drop_model('path_model', true)",
    ),
    "path_sets": (
        "SELECT omics.create_collection('path_sets', 'path_members')",
        "SELECT omics.drop_collection('path_sets', true)",
    ),
    "path_result": (
        "SELECT omics.store_biclusters('path', 'path_found', 'path_result')",
        "SELECT omics.drop_biclusters('path_result', true)",
    ),
    "path_job": (
        "SELECT omics.schedule('path_job', '0 3 1 1 *', 'SELECT 1')",
        "SELECT omics.unschedule('path_job', true)",
    ),
}


class Study(ExitStack):
    """What it stored goes when it is closed. A peer's parameters are its attributes."""

    def __init__(self, bench, shape):
        super().__init__()
        self.bench, self._made = bench, set()
        self.values = expression_matrix(*shape)
        self.genes = [f"gene{i}" for i in range(shape[0])]
        self.samples = [f"sample{i}" for i in range(shape[1])]
        self.group = np.arange(shape[1]) % 2
        self.dataset = self._load("path", self.values, self.samples)
        groups = pd.DataFrame({"group": np.array(["a", "b"])[self.group]}, index=self.samples)
        self.dataset.annotate_samples(groups)

    def _load(self, name, values, samples):
        frame = pd.DataFrame(values, self.genes, samples)
        self.callback(self.bench.db.drop_dataset, name, if_exists=True)
        return self.bench.db.load(frame, name, replace=True, layout="genes_in_rows")

    def store(self, text):
        """Makes whatever `text` names, unless it is there."""
        for name in re.findall(r"\bpath_\w+", text):
            if name not in self._made:
                self._made.add(name)
                self.make(name)

    def make(self, name):
        if name == "path_copy":
            self._load(name, self.values, self.samples)
        elif name == "path_more":
            self._load(name, self.more, [f"more{i}" for i in range(self.more.shape[1])])
        elif name == "path_shard":
            self._add_shard()
        else:
            create, drop = _STORED[name]
            self.store(create)
            self.bench.sql.execute(f"{drop}; {create.format(side=len(self.square))}")
            self.callback(self.bench.sql.execute, drop)

    def _add_shard(self):
        """Another database of the same server."""
        self.bench.sql.execute("CREATE DATABASE path_shard")
        self.callback(self.bench.sql.execute, "DROP DATABASE path_shard (FORCE)")
        install(self.shard_url, compile=False)
        self.bench.db.add_shard("path_shard", self.shard_url)
        self.callback(
            self.bench.sql.execute,
            """SELECT omics.drop_dataset('path_copy', true);
               SELECT omics.drop_shard(name) FROM omics.shards WHERE name = 'path_shard'""",
        )

    @property
    def shard_url(self):
        return urlsplit(self.bench.url)._replace(path="/path_shard").geturl()

    @cached_property
    def more(self):
        return expression_matrix(len(self.genes), 6, seed=1)

    @cached_property
    def square(self):
        """It has a cell for each gene, so that it grows as the matrix does."""
        numbers = np.arange(1, round(len(self.genes) ** 0.5) + 1)
        return np.sin(np.outer(numbers, numbers))

    @cached_property
    def cells(self):
        """Arrow's strings are the ones that pandas numbers fastest."""
        return self.dataset.cells().astype({"gene": "string[pyarrow]", "sample": "string[pyarrow]"})

    @cached_property
    def gene_sheet(self):
        return pd.DataFrame({"gene": self.genes, "symbol": [f"symbol{g}" for g in self.genes]})

    @cached_property
    def sets(self):
        return {f"set{i}": set(self.genes[i::N_SETS]) for i in range(min(N_SETS, len(self.genes)))}

    @cached_property
    def members(self):
        pairs = [(name, gene) for name, genes in self.sets.items() for gene in genes]
        return pd.DataFrame(pairs, columns=["gene_set", "gene"])

    @cached_property
    def gmt(self):
        return "\n".join("\t".join([name, "", *genes]) for name, genes in self.sets.items())

    @cached_property
    def found(self):
        """The genes of each stored bicluster."""
        return [self.genes[i : i + 20] for i in range(0, len(self.genes), 20)[:N_BICLUSTERS]]

    @cached_property
    def model(self):
        from sklearn.decomposition import PCA

        return PCA(10).fit(self.values.T)

    @cached_property
    def scores(self):
        return self.model.transform(self.values.T)

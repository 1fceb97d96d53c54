"""A call of each public function. What is named `path...` is made by `Study`."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.every_path import peers

#: The peer of a function that only reads stored rows: they are copied out and thrown away.
COPY = "binary `COPY`", None


class Call(NamedTuple):
    """An argument may be a function of the study. `peer` is a label and a function of `peers`."""

    function: str
    arguments: dict
    peer: tuple[str, Callable | None] | None = None
    note: str = ""
    #: What the call changes, and is therefore made again before each run.
    renewed: str | None = None
    #: SQL to run before each run, after that.
    before: str | None = None


def _first(count, names):
    return lambda study: getattr(study, names)[:count]


D, M, R = {"dataset": "path"}, {"model": "path_model"}, {"result": "path_result"}
OWN, SETS, JOB = {"dataset": "path_copy"}, {"collection": "path_sets"}, {"name": "path_job"}
SQUARE, REPLACE = {"matrix": "path_square"}, {"replace": True}
FEW, MANY = _first(peers.N_FEW, "genes"), _first(peers.N_MANY, "genes")
BLOCK = D | {"genes": FEW, "samples": _first(9, "samples")}
LEVELS = {"levels": peers.N_LEVELS}
LEAST = dict(zip(("min_genes", "min_samples"), peers.LEAST_BICLUSTER, strict=True))
SEARCH = D | {"pattern": "constant"} | LEAST | LEVELS
DERIVED = {"name": "path_made", **D, "transform": "quantile, zscore", **REPLACE}
DISTRIBUTE = "SELECT omics.distribute_dataset('path_copy') -- to path_shard"

ANALYSES = [
    *(Call(function, D, COPY) for function in ("genes", "samples", "matrix", "cells")),
    Call(
        "create_dataset",
        {"name": "path_copy", "source": "path_cells"} | REPLACE,
        ("pandas", peers.pivot),
    ),
    Call("derive_dataset", DERIVED, ("NumPy", peers.quantile_zscore), "quantile, zscore"),
    Call("refresh_dataset", {"name": "path_made"}, ("NumPy", peers.quantile_zscore)),
    Call(
        "add_samples",
        OWN | {"from_dataset": "path_more"},
        ("NumPy", peers.append),
        renewed="path_copy",
    ),
    Call("annotate_genes", OWN | {"source": "path_gene_sheet"}, ("pandas", peers.join)),
    Call("correlate", D | {"top_k": 5}, ("scikit-learn", peers.top_partners), "top 5"),
    Call(
        "correlate",
        D | {"axis": "samples", "method": "spearman"},
        ("SciPy", peers.sample_spearman),
        "samples, spearman",
    ),
    Call("neighbors", D | {"gene": "gene7"}, ("NumPy", peers.neighbors)),
    Call("correlate_trait", D | {"annotation": "group"}, ("SciPy", peers.trait)),
    Call(
        "differential_correlation",
        D | {"annotation": "group", "genes": MANY},
        ("SciPy", peers.differential),
        f"{peers.N_MANY} genes",
    ),
    Call("nlq", D | {"axis": "samples"}, ("NumPy", peers.nlq), "samples"),
    Call("explain", D),
    Call("pca", D | M, ("NumPy", peers.svd)),
    Call("svd", D, ("NumPy", peers.svd)),
    Call("gram_matrix", D, ("NumPy", peers.gram)),
    Call(
        "pca_parallel_analysis",
        D | {"permutations": peers.N_PERMUTATIONS},
        ("NumPy", peers.parallel_analysis),
    ),
    Call("pca_loadings", M, COPY),
    Call("pca_top_genes", M, ("NumPy", peers.top_genes)),
    Call("pca_outliers", M, ("SciPy", peers.outliers)),
    Call("pca_associations", M, ("SciPy", peers.associations)),
    Call("pca_project", M | D, ("scikit-learn", peers.project)),
    Call("pca_reconstruct", M | {"k": 2}, ("NumPy", peers.reconstruct)),
    Call("transpose", SQUARE, ("NumPy", peers.transpose)),
    Call("multiply", {"a": "path_square", "b": "path_square"}, ("NumPy", peers.multiply)),
    Call("tridiagonalize", SQUARE, ("SciPy", peers.tridiagonalize)),
    Call("qr_step", {"matrix": "path_band"}, ("NumPy", peers.qr_step)),
    Call("eigen", SQUARE, ("NumPy", peers.eigen)),
    Call("quantize", OWN | LEVELS, ("NumPy", peers.quantize), renewed="path_copy"),
    Call(
        "elementary_matrix",
        D | {"level": peers.N_LEVELS // 2} | LEVELS,
        ("NumPy", peers.elementary_matrix),
    ),
    Call(
        "shared_levels", D | {"genes": _first(2, "genes")} | LEVELS, ("NumPy", peers.shared_levels)
    ),
    Call("count_biclusters", SEARCH, ("pyfim", peers.closed_sets)),
    Call("all_biclusters", SEARCH, ("pyfim", peers.closed_sets)),
    Call("bicluster_sql", SEARCH | OWN, renewed="path_copy"),
    Call("stable_biclusters", SEARCH),
    Call("mean_squared_residue", BLOCK, ("NumPy", peers.residue)),
    Call("bicluster_cells", BLOCK, ("NumPy", peers.residue)),
    Call("bicluster", D | {"top": 20, "result": "path_result"} | REPLACE),
    Call("store_biclusters", D | {"source": "path_found"} | R | REPLACE),
    Call("bicluster_associations", R),
    Call(
        "create_collection",
        {"name": "path_sets", "source": "path_members"} | REPLACE,
        ("pandas", peers.group_members),
    ),
    Call(
        "import_gmt",
        {"name": "path_sets", "gmt": lambda study: study.gmt} | REPLACE,
        ("Python", peers.parse_gmt),
    ),
    Call("gene_sets", SETS, COPY),
    Call("enrich", D | {"genes": FEW} | SETS, ("SciPy", peers.enrich)),
    Call("enrich_biclusters", R | SETS, ("SciPy", peers.enrich_biclusters)),
    Call("bicluster_functions", R | SETS, ("Python", peers.bicluster_functions)),
    Call("distribute_dataset", OWN, renewed="path_copy", before="SELECT 'path_shard'"),
    Call("gather_dataset", OWN, before=DISTRIBUTE),
    Call("drop_dataset", {"name": "path_copy"}, renewed="path_copy"),
]

_ANNOTATE = "SELECT omics.annotate_samples('path', 'path_sample_sheet')"
_BATCH = D | {"annotation": "batch"}
_SHARD = {"name": "path_shard", "url": lambda study: study.shard_url}

#: Calls with next to no work, and so with no peer. They share one row of the table.
ERRANDS = [
    Call("annotations", D),
    Call("annotate_samples", D | {"source": "path_sample_sheet"}),
    Call("set_annotation_type", _BATCH | {"type": "categorical"}, before=_ANNOTATE),
    Call("drop_annotation", _BATCH, before=_ANNOTATE),
    *(
        Call(
            f"{verb}_{kind}",
            {"name": name, "role": "omics_user"},
            before=f"SELECT omics.grant_{kind}('{name}', 'omics_user')",
        )
        for kind, name in (("dataset", "path"), ("collection", "path_sets"))
        for verb in ("grant", "revoke")
    ),
    *(Call(f"pca_{name}", M) for name in ("variance", "scores", "elbow")),
    Call("pca_explain", D),
    Call("householder_vector", {"x": [3.0, 4.0, 12.0]}),
    Call("givens_rotation", {"a": 3.0, "b": 4.0}),
    Call("wilkinson_shift", {"a": 3.0, "b": 4.0, "c": 12.0}),
    Call("biclusters", R),
    Call("schedule", JOB | {"cron": "0 3 1 1 *", "query": "SELECT 1"}),
    *(Call(f"{verb}_job", JOB) for verb in ("pause", "resume", "run")),
    Call("unschedule", JOB, renewed="path_job"),
    Call("add_shard", _SHARD | REPLACE),
    Call("sweep_shards", {}, before="SELECT 'path_shard'"),
    Call(
        "drop_shard",
        {"name": "path_shard"},
        before="SELECT omics.add_shard('path_shard', %(shard_url)s, true)",
    ),
    Call("drop_model", {"name": "path_model"}, renewed="path_model"),
    Call("drop_biclusters", R, renewed="path_result"),
    Call("drop_collection", {"name": "path_sets"}, renewed="path_sets"),
]

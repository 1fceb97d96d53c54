"""Every command: what runs it, and its line in `pgomics --help`, which imports none of them."""

from typing import NamedTuple


class Command(NamedTuple):
    """`target` is `module:function` or `module:Class.method`."""

    target: str | None
    summary: str


_DATASET = "pgomics.client.dataset:Dataset."
_CONNECTION = "pgomics.client.connection:Connection."

GROUPS = {
    "Start here": {
        "demo": Command("pgomics.cli.reports:demo", "Analyse a made-up study, or your file"),
        "load": Command("pgomics.cli.data:load", "Store a file as a dataset"),
        "report": Command("pgomics.cli.reports:report", "Write an HTML report on a dataset"),
    },
    "Datasets": {
        "datasets": Command("pgomics.cli.data:datasets", "List the datasets"),
        "genes": Command("pgomics.cli.data:genes", "List a dataset's genes"),
        "samples": Command("pgomics.cli.data:samples", "List a dataset's samples"),
        "annotate": Command(_DATASET + "annotate", "Add a sample sheet or gene symbols"),
        "annotations": Command(_DATASET + "annotations", "List a dataset's annotations"),
        "set-annotation-type": Command(
            _DATASET + "set_annotation_type", "Make one numeric or categorical"
        ),
        "drop-annotation": Command(_DATASET + "drop_annotation", "Delete an annotation"),
        "create": Command(_CONNECTION + "create_dataset", "Pivot a table into a dataset"),
        "derive": Command(_CONNECTION + "derive_dataset", "Filter, normalize and correct"),
        "refresh": Command(_CONNECTION + "refresh_dataset", "Rebuild from the source"),
        "add-samples": Command(_DATASET + "add_samples", "Append new samples"),
        "grant": Command(_CONNECTION + "grant_dataset", "Share a dataset with a role"),
        "revoke": Command(_CONNECTION + "revoke_dataset", "Stop sharing a dataset"),
        "export": Command("pgomics.cli.data:export", "Write a dataset's matrix"),
        "drop": Command(_CONNECTION + "drop_dataset", "Delete a dataset"),
    },
    "Correlation": {
        "correlate": Command(_DATASET + "correlate", "All pairs, or each gene's best partners"),
        "neighbors": Command("pgomics.cli.analyses:neighbors", "One gene's best partners"),
        "correlate-trait": Command(_DATASET + "correlate_trait", "Genes against an annotation"),
        "differential-correlation": Command(
            _DATASET + "differential_correlation", "Pairs that differ between two groups"
        ),
        "nlq": Command(_DATASET + "nlq", "The sufficient statistics n, L and Q"),
        "explain": Command(_DATASET + "explain", "The SQL that an engine would run"),
    },
    "Principal components": {
        "pca": Command("pgomics.cli.analyses:pca", "Fit and store a model"),
        "pca-scores": Command(_CONNECTION + "pca_scores", "A model's samples"),
        "pca-loadings": Command(_CONNECTION + "pca_loadings", "A model's genes"),
        "pca-top-genes": Command(_CONNECTION + "pca_top_genes", "Each component's heaviest genes"),
        "pca-associations": Command(
            _CONNECTION + "pca_associations", "Components against annotations"
        ),
        "pca-outliers": Command(_CONNECTION + "pca_outliers", "Outlying samples"),
        "pca-elbow": Command(_CONNECTION + "pca_elbow", "The elbow of the scree plot"),
        "pca-parallel-analysis": Command(
            _DATASET + "pca_parallel_analysis", "Horn's test of the components"
        ),
        "pca-project": Command(_CONNECTION + "pca_project", "Place new samples on a model"),
        "pca-reconstruct": Command(_CONNECTION + "pca_reconstruct", "The matrix from k components"),
        "svd": Command(_DATASET + "svd", "The singular value decomposition"),
        "models": Command(_CONNECTION + "models", "List the models"),
        "drop-model": Command(_CONNECTION + "drop_model", "Delete a model"),
    },
    "Biclusters": {
        "bicluster": Command(_DATASET + "bicluster", "The most significant biclusters"),
        "all-biclusters": Command(_DATASET + "all_biclusters", "Every perfect bicluster"),
        "count-biclusters": Command(_DATASET + "count_biclusters", "Only their number"),
        "stable-biclusters": Command(
            _DATASET + "stable_biclusters", "Those that persist at other widths"
        ),
        "quantize": Command(_DATASET + "quantize", "Sort the cells into levels"),
        "elementary-matrix": Command(_DATASET + "elementary_matrix", "The cells at one level"),
        "shared-levels": Command(_DATASET + "shared_levels", "Where genes share a level"),
        "residue": Command(_DATASET + "mean_squared_residue", "How additive a block of cells is"),
        "bicluster-results": Command(_CONNECTION + "bicluster_results", "List the stored results"),
        "biclusters": Command(_CONNECTION + "biclusters", "Read a stored result"),
        "bicluster-associations": Command(
            _CONNECTION + "bicluster_associations", "A result against annotations"
        ),
        "drop-biclusters": Command(_CONNECTION + "drop_biclusters", "Delete a stored result"),
    },
    "Gene sets": {
        "load-gene-sets": Command(
            _CONNECTION + "load_gene_sets", "Store a GMT file as a collection"
        ),
        "collections": Command(_CONNECTION + "collections", "List the collections"),
        "gene-sets": Command(_CONNECTION + "gene_sets", "List a collection's sets"),
        "enrich": Command(_DATASET + "enrich", "Test a list of genes"),
        "enrich-biclusters": Command(
            _CONNECTION + "enrich_biclusters", "Test each bicluster of a result"
        ),
        "bicluster-functions": Command(
            _CONNECTION + "bicluster_functions", "Count biclusters by function"
        ),
        "grant-collection": Command(_CONNECTION + "grant_collection", "Share a collection"),
        "revoke-collection": Command(_CONNECTION + "revoke_collection", "Stop sharing one"),
        "drop-collection": Command(_CONNECTION + "drop_collection", "Delete a collection"),
    },
    "Server": {
        "server": Command(None, "Start, stop or find the embedded server"),
        "jobs": Command(None, "Schedule, run and inspect jobs"),
        "shards": Command(None, "Spread datasets over other servers"),
        "psql": Command(None, "Run psql, with any of its arguments"),
        "sql": Command("pgomics.cli.data:sql", "Run SQL, and write its rows in any format"),
        "install": Command("pgomics.cli.server:install", "Install or upgrade the omics schema"),
        "doctor": Command("pgomics.cli.server:doctor", "Report what a server has and lacks"),
        "uninstall": Command("pgomics.cli.server:uninstall", "Remove the omics schema"),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
SUBCOMMANDS = {
    "server": {name: f"pgomics.cli.server:{name}" for name in ("start", "stop", "status", "url")},
    "shards": {
        "add": "pgomics.cli.shards:add",
        "drop": _CONNECTION + "drop_shard",
        "list": _CONNECTION + "shards",
        "distribute": _CONNECTION + "distribute_dataset",
        "gather": _CONNECTION + "gather_dataset",
        "sweep": _CONNECTION + "sweep_shards",
    },
    "jobs": {
        "schedule": _CONNECTION + "schedule",
        "unschedule": _CONNECTION + "unschedule",
        "list": _CONNECTION + "jobs",
        "history": _CONNECTION + "job_runs",
        "pause": _CONNECTION + "pause_job",
        "resume": _CONNECTION + "resume_job",
        "run": "pgomics.cli.jobs:run",
        "run-now": "pgomics.cli.jobs:run_now",
    },
}

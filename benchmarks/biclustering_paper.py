"""The biclustering paper's results on its yeast data, beside ours."""

from benchmarks.harness import Bench, seconds
from benchmarks.ranked_biclusters import DATA, YEAST, on_real_data, read, store

PAPER_TABLE_1 = 148, 3, 35, 50, 60
PERFECT = "pattern => 'coherent_evolution', width => 25, min_samples => 13, max_residue => 186.543"


@on_real_data
def table_1(bench):
    """The paper classifies genes by FunCat; here it is by the GO slim terms of 500 or fewer."""
    name = store(bench, read(YEAST).fillna(0)).name
    bench.db.load_gene_sets(DATA / "gene_sets/yeast_go_slim.gmt", "benchmark", replace=True)
    search = f"CREATE TEMP TABLE found AS SELECT * FROM omics.all_biclusters('{name}', {PERFECT})"
    taken = seconds(lambda: bench.sql.execute(search), repeat=1)
    bench.sql.execute("SELECT omics.store_biclusters(%s, 'found', 'benchmark', true)", [name])
    table = bench.db.bicluster_functions("benchmark", "benchmark", max_size=500)
    print("| | Samples | Biclusters | One function | Unclassified | Both | Mixed |")
    print("|---" * 7 + "|")
    rows = [("The paper", (13, *PAPER_TABLE_1)), *(("pgomics", row) for row in table.to_numpy())]
    for source, (n_samples, total, *counts) in rows:
        shares = (f"{count:,} ({count / total:.0%})" for count in counts)
        print(f"| {source} | {n_samples} | {total:,} | {' | '.join(shares)} |")
    print(f"\nAll {table['n_biclusters'].sum():,} took {taken:.2f} s.")
    bench.sql.execute(
        "SELECT omics.drop_biclusters('benchmark'), omics.drop_collection('benchmark')"
    )
    bench.clean()


if __name__ == "__main__":
    table_1(Bench())

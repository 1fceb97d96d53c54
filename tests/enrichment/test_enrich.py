import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, hypergeom

from pgomics.errors import InvalidArgument, NotFound

GENES = [f"e{i}" for i in range(300)]


@pytest.fixture(scope="module")
def sets():
    random = np.random.default_rng(0)
    names = [*GENES[:260], *(f"unmeasured{i}" for i in range(100))]
    drawn = {f"set{k}": random.choice(names, 4 + 3 * k, replace=False).tolist() for k in range(30)}
    return drawn | {"hit": GENES[:25], "foreign": ["unmeasured0"]}


@pytest.fixture(scope="module")
def dataset(either_db, store, sets):
    either_db.create_collection("sets", sets)
    return store(np.zeros((300, 6)), GENES, on=either_db)


def expected_tests(sets, chosen, background, smallest=1, largest=10**6):
    inside = {name: set(genes) & set(background) for name, genes in sets.items()}
    inside = {name: genes for name, genes in inside.items() if smallest <= len(genes) <= largest}
    chosen = set(chosen) & set(background)
    overlap = np.array([len(genes & chosen) for genes in inside.values()])
    sizes = list(map(len, inside.values()))
    p = hypergeom.sf(overlap - 1, len(set(background)), sizes, len(chosen))
    columns = {"overlap": overlap, "p": p, "fdr": false_discovery_control(p), "set_size": sizes}
    return pd.DataFrame(columns, index=list(inside))


def assert_same_tests(found, expected):
    assert sorted(found["gene_set"]) == sorted(expected.index)
    assert found["p"].is_monotonic_increasing
    np.testing.assert_allclose(found[expected.columns], expected.loc[found["gene_set"]], rtol=1e-9)


def test_agrees_with_scipy_and_counts_each_gene_once(dataset, sets):
    chosen = GENES[5:45] + GENES[5:9] + ["unmeasured0", "unknown"]
    found = dataset.enrich(chosen, "sets")
    assert_same_tests(found, expected_tests(sets, chosen, GENES))
    best = found.iloc[0]
    assert (best["gene_set"], best["n_matched"], best["n_background"]) == ("hit", 40, 300)
    assert best["genes"] == GENES[5:25]
    assert best["fold"] == pytest.approx(20 / 40 / (25 / 300))


def test_a_background_and_sizes_choose_what_is_tested(either_db, dataset, sets):
    background = GENES[10:200] * 2
    found = either_db.enrich(GENES[:40], "sets", background, min_size=10, max_size=30)
    assert_same_tests(found, expected_tests(sets, GENES[:40], background, 10, 30))


def test_the_default_background_is_the_dataset_with_the_genes(db, sql, store):
    db.create_collection("few", {"a": ["f0", "f1"], "b": ["f2", "nowhere"]})
    call = "SELECT DISTINCT n_background FROM omics.enrich(ARRAY['f0', 'f1', 'typo'], 'few')"
    assert sql.execute(call).fetchall() == [(4,)]
    store(np.zeros((9, 2)), [f"f{i}" for i in range(9)], name="nine")
    assert sql.execute(call).fetchall() == [(9,)]
    assert sql.notices[-2:] == [
        'the background is the genes of dataset "nine"',
        "2 of 3 names matched 2 genes of the background, 2 of them in some set",
    ]
    store(np.zeros((5, 2)), [f"f{i}" for i in range(5)])
    with pytest.raises(InvalidArgument, match="ambiguous"):
        db.enrich(["f0", "f1"], "few")


def test_probes_of_one_symbol_count_as_one_gene(db, store):
    probes = [f"probe{i}" for i in range(41)]
    symbols = [f"SYM{i // 2}" for i in range(40)]
    chip = store(np.zeros((41, 2)), probes)
    chip.annotate_genes(pd.DataFrame({"symbol": symbols}, index=probes[:40]))
    sets = {"a": ["SYM0", "SYM1", "SYM2", "OTHER"], "b": ["SYM2", "SYM9"]}
    db.create_collection("symbols", sets)
    found = chip.enrich(["probe0", "probe1", "SYM1", "probe2", "probe30", "probe40"], "symbols")
    assert_same_tests(found, expected_tests(sets, ["SYM0", "SYM1", "SYM15"], symbols))
    with pytest.raises(NotFound, match="none of the 41 genes of the background"):
        chip.enrich(["probe0"], "symbols", match="name")


@pytest.mark.parametrize(
    ("genes", "options", "error", "message"),
    [
        (["E1", "E2"], {}, NotFound, "none of the 2 genes is in the background"),
        (["e299"], {}, NotFound, "none of the 1 genes is in a set"),
        ([], {}, InvalidArgument, "genes is empty"),
        (["e1", None], {}, InvalidArgument, "must not be NULL"),
        (["e1"], {"background": []}, NotFound, "none of the 0 genes"),
        (["e1"], {"min_size": 200}, InvalidArgument, "no gene set is between"),
        (["e1"], {"match": "symbol"}, InvalidArgument, "needs a dataset with"),
    ],
)
def test_fails_if_nothing_can_be_tested(dataset, genes, options, error, message):
    with pytest.raises(error, match=message):
        dataset.enrich(genes, "sets", **options)


def test_a_whole_result_is_enriched_bicluster_by_bicluster(either_db, dataset, sets):
    lists = [GENES[:30], GENES[270:], GENES[20:90]]
    dataset.store_biclusters(pd.DataFrame({"genes": lists, "samples": [["s0"]] * 3}), "three")
    everything = either_db.enrich_biclusters("three", "sets", max_fdr=1)
    for rank, genes in enumerate(lists, 1):
        assert_same_tests(everything.query(f"rank == {rank}"), expected_tests(sets, genes, GENES))
    found = either_db.enrich_biclusters("three", "sets")
    assert found[["rank", "gene_set"]].to_numpy().tolist() == [[1, "hit"]]


def test_table_1_counts_the_four_classes_by_number_of_samples(either_db, dataset):
    either_db.create_collection("functions", {"a": GENES[:3], "b": GENES[2:6]})
    biclusters = [
        (["e0", "e1", "e2"], 2),
        (["e2", "e3"], 2),
        (["e10", "e11"], 2),
        (["e0", "e2", "e10"], 3),
        (["e0", "e3"], 3),
        (["e0", "e3", "e10"], 3),
    ]
    rows = [(genes, [f"s{i}" for i in range(width)]) for genes, width in biclusters]
    dataset.store_biclusters(pd.DataFrame(rows, columns=["genes", "samples"]), "classes")
    table = either_db.bicluster_functions("classes", "functions")
    assert table.to_numpy().tolist() == [[2, 3, 2, 1, 0, 0], [3, 3, 0, 0, 1, 2]]

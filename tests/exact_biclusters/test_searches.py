import numpy as np
import pandas as pd
import pytest

from pgomics.errors import InvalidArgument, LimitExceeded, NotFound
from tests.exact_biclusters.oracle import (
    PATTERNS,
    as_positions,
    at_least,
    maximal_biclusters,
    mean_squared_residue,
    principal_biclusters,
    random_matrix,
)

SIGNED = (-2, -1, 0, 1, 2, 4)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("size", [(1, 1), (9, 5), (70, 5), (4, 66)], ids=str)
def test_both_engines_give_the_rows_of_brute_force(store, pattern, size):
    values = random_matrix(size, *size, SIGNED if size[0] > 4 else (1, 2, 4))
    dataset, every = store(values), maximal_biclusters(values, pattern)
    for least in [(1, 1), (3, 2)]:
        found = dataset.all_biclusters(pattern, *least, discrete=True)
        assert sorted(as_positions(found)) == at_least(every, *least)
        assert list(found["id"]) == list(range(1, len(found) + 1))
        by_sql = dataset.all_biclusters(pattern, *least, discrete=True, engine="sql")
        pd.testing.assert_frame_equal(by_sql, found)
    assert dataset.count_biclusters(pattern, 1, 1, discrete=True) == len(every)


@pytest.mark.parametrize("pattern", PATTERNS[:3])
@pytest.mark.parametrize("size", [(12, 6), (70, 9), (8, 70)], ids=str)
def test_principal_search_is_the_papers(store, pattern, size):
    values = random_matrix(size, *size)
    dataset, expected = store(values), principal_biclusters(values, pattern)
    for least in [(1, 1), (2, 3)]:
        found = dataset.all_biclusters(pattern, *least, width=1, search="principal")
        assert sorted(as_positions(found)) == at_least(expected, *least)


@pytest.mark.parametrize("pattern", ["additive", "multiplicative"])
def test_the_three_approaches(store, pattern):
    values = random_matrix(5, 11, 6, SIGNED)
    values[1, 2] = values[4, 0] = np.nan
    dataset, known = store(values), np.where(values == 0, np.nan, values)

    def less(reference):
        return (
            values - reference
            if pattern == "additive"
            else known / np.where(reference, reference, np.nan)
        )

    def search(**options):
        found = dataset.all_biclusters(pattern, 1, 2, discrete=True, search="principal", **options)
        return sorted(as_positions(found))

    by_gene = [principal_biclusters(less(gene), "constant_rows") for gene in values]
    by_sample = [principal_biclusters(less(s[:, None]), "constant_columns") for s in values.T]
    assert search() == search(approach=1) == at_least(set().union(*by_gene), 1, 2)
    assert search(reference_genes=["g4", "g1"]) == at_least(by_gene[1] | by_gene[4], 1, 2)
    through_both = search(approach=1, reference_genes=["g4"], reference_samples=["s2"])
    assert through_both == [(g, s) for g, s in at_least(by_gene[4], 1, 2) if 2 in s]
    assert search(approach=2) == at_least(set().union(*by_sample), 1, 2)
    assert search(approach=2, reference_samples=["s2"]) == at_least(by_sample[2], 1, 2)
    assert set(search()) < maximal_biclusters(values, pattern)


@pytest.mark.parametrize("pattern", PATTERNS[:4])
@pytest.mark.parametrize("way", [{}, {"engine": "sql"}, {"search": "principal"}], ids=str)
def test_required_members_select_among_all(store, pattern, way):
    dataset = store(random_matrix(1, 14, 7, (0, 1)))
    every = as_positions(dataset.all_biclusters(pattern, width=1, **way))
    for genes, samples in [([3, 5], []), ([], [4, 1]), ([2], [3])]:
        names = {"with_genes": [f"g{g}" for g in genes], "with_samples": [f"s{s}" for s in samples]}
        found = as_positions(dataset.all_biclusters(pattern, width=1, **way, **names))
        assert found == [(g, s) for g, s in every if {*genes} <= {*g} and {*samples} <= {*s}]


@pytest.mark.parametrize("engine", ["kernel", "sql"])
def test_coherent_evolution_is_additive_on_levels_then_validated(either_db, store, engine):
    values = np.random.default_rng(0).uniform(0, 100, (25, 6))
    values[3, 3] = np.nan
    candidates = maximal_biclusters(np.floor((values - np.nanmin(values)) / 25), "additive", 3, 3)
    residues = {(g, s): mean_squared_residue(values[np.ix_(g, s)]) for g, s in candidates}
    arguments = {"width": 25, "max_residue": 25, "engine": engine}
    dataset = store(values, on=either_db)
    found = dataset.all_biclusters("coherent_evolution", 3, 3, **arguments)
    expected = {bicluster: residue for bicluster, residue in residues.items() if residue < 25}
    assert 0 < len(expected) < len(candidates)
    assert dict(zip(as_positions(found), found["residue"], strict=True)) == pytest.approx(expected)
    assert dataset.count_biclusters("coherent_evolution", 3, 3, **arguments) == len(expected)


@pytest.mark.parametrize("engine", ["kernel", "sql"])
def test_multiplicative_on_log_levels_keeps_signs_and_skips_zeros(store, engine):
    values = 3 * random_matrix(2, 20, 5, SIGNED)
    found = store(values).all_biclusters("multiplicative", width=1, engine=engine)
    assert sorted(as_positions(found)) == sorted(maximal_biclusters(values, "multiplicative", 2, 2))


def test_missing_cells_make_a_bicluster_only_as_zeros(store):
    dataset = store([[np.nan, np.nan, 1], [np.nan, 0, 2]])
    assert dataset.all_biclusters("constant", levels=3).empty
    found = dataset.all_biclusters("constant", levels=3, missing="zero")
    assert (as_positions(found), list(found["residue"])) == ([((0, 1), (0, 1))], [0])


@pytest.mark.parametrize("way", [{}, {"engine": "sql"}, {"search": "principal"}], ids=str)
def test_a_list_is_whole_or_an_error(store, way):
    dataset = store(random_matrix(3, 20, 7))
    count = dataset.count_biclusters("constant_rows", **way)
    assert len(dataset.all_biclusters("constant_rows", max_results=count, **way)) == count
    with pytest.raises(LimitExceeded, match=f"more than {count - 1} biclusters") as error:
        dataset.all_biclusters("constant_rows", max_results=count - 1, **way)
    assert "omics.bicluster" in error.value.hint
    assert dataset.all_biclusters("constant_rows", 2**31 - 1, 2**31 - 1, **way).empty


def test_an_explosion_meets_the_memory_limit_or_a_cancel(store, sql):
    name = store(np.random.default_rng(0).integers(0, 2, (300, 90))).name
    sql.execute("SET omics.memory_limit = '16MB'")
    with pytest.raises(Exception, match=r"biclusters need more than the 16 MB"):
        sql.execute("SELECT * FROM omics.all_biclusters(%s, 'additive')", [name])
    sql.execute("SET statement_timeout = 300")
    with pytest.raises(Exception, match="statement timeout"):
        sql.execute("SELECT omics.count_biclusters(%s, 'additive', max_results => NULL)", [name])
    assert sql.execute("SELECT 1").fetchone() == (1,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"levels": 3, "width": 1}, "levels and width contradict"),
        ({"width": 0}, "width must be above 0"),
        ({"min_genes": 0}, "min_genes must be at least 1"),
        ({"discrete": True, "scope": "gene"}, "does not apply to discrete"),
        ({"search": "principal", "engine": "kernel"}, "no principal search"),
        ({"reference_genes": ["g0"]}, "applies only to the principal search"),
        ({"search": "principal", "approach": 2, "reference_genes": ["g0"]}, "takes no reference"),
        ({"with_genes": ["g9"]}, 'no gene "g9"'),
    ],
)
def test_bad_arguments(store, arguments, message):
    with pytest.raises((InvalidArgument, NotFound), match=message):
        store(np.eye(3)).all_biclusters("additive", **arguments)


def test_the_sql_shown_runs_by_itself(store, sql):
    dataset = store([[1, 1, 2], [1, 1, 3], [4, 5, 6]])
    statement = dataset.bicluster_sql("constant", search="principal")
    assert sql.execute(statement).fetchall() == [("110", "110")]


@pytest.mark.parametrize("pattern", PATTERNS[:4])
def test_stable_genes_share_a_bicluster_at_every_width(store, pattern):
    values = np.random.default_rng(4).uniform(0, 30, (30, 5))
    dataset = store(values)
    searches = {
        w: as_positions(dataset.all_biclusters(pattern, 1, 2, width=w)) for w in (9, 10, 11)
    }
    expected = {}
    for genes, samples in at_least(searches[10], 3, 2):
        groups = [set(genes)]
        for width in (9, 11):
            wider = [set(g) for g, s in searches[width] if set(samples) <= set(s)]
            groups = [group & other for group in groups for other in wider if group & other]
        stay = min(map(sorted, groups), key=lambda group: (-len(group), group), default=[])
        if len(stay) >= 3:
            expected[tuple(stay), samples] = len(stay) / len(genes)
    found = dataset.stable_biclusters(pattern, 3, 2, width=10, steps=1)
    assert dict(zip(as_positions(found), found["stability"], strict=True)) == expected
    assert min(expected.values()) < 1
    firm = dataset.stable_biclusters(pattern, 3, 2, width=10, steps=1, min_stability=0.8)
    assert len(firm) == sum(share >= 0.8 for share in expected.values())


def test_cells_and_residue_of_a_bicluster(either_db, store):
    dataset = store([[0, 9, 0], [5, 5, np.nan], [0, 9, 4]], on=either_db)
    cells = dataset.bicluster_cells(["g2", "g0"], ["s0", "s2"])
    assert cells.to_numpy().tolist() == [
        ["g2", "s0", 0, -1],
        ["g2", "s2", 4, 1],
        ["g0", "s0", 0, 1],
        ["g0", "s2", 0, -1],
    ]
    assert dataset.mean_squared_residue(["g2", "g0", "g0"], ["s0", "s2"]) == 1
    assert np.isnan(dataset.mean_squared_residue(["g1"], ["s2"]))
    assert dataset.mean_squared_residue(["g1"], ["s2"], missing="zero") == 0


def test_yeast_gives_the_reference_counts(store, shared):
    table = pd.read_csv(shared / "matrices/yeast_tavazoie.tsv", sep="\t", index_col=0, na_values=-1)
    yeast, rule = store(table), {"levels": 206, "missing": "zero"}
    assert len(yeast.quantize(**rule)) == 111
    reference = pd.read_csv(shared / "reference/yeast_bicluster_counts.tsv", sep="\t")
    for _, row in reference.iterrows():
        for pattern, count in row[3:].dropna().items():
            sizes = row["min_genes"], row["min_samples"]
            assert yeast.count_biclusters(pattern, *sizes, search=row["search"], **rule) == count

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pgomics
from pgomics.errors import InvalidArgument, InvalidData, LimitExceeded, NotFound
from tests.correlation import oracle
from tests.correlation.oracle import METHODS, awkward_matrix, positions
from tests.support import value


def listed(frame):
    return list(zip(frame.a, frame.b, strict=True))


@pytest.fixture(scope="module")
def values():
    return awkward_matrix(11, genes=60, samples=30, missing=0.05)


@pytest.fixture(scope="module")
def dataset(store, values):
    return store(values)


@pytest.fixture(scope="module")
def everything(dataset):
    return dataset.correlate()


@pytest.mark.parametrize(
    ("table", "matrix"),
    [
        ("leukemia_all_correlation.tsv", "matrices/leukemia_all.tsv.gz"),
        ("spellman_pairwise_correlation.tsv", "formats/spellman.cdt"),
    ],
)
def test_equals_r_and_wgcna(db, shared, table, matrix):
    reference = pd.read_csv(shared / "reference" / table, sep="\t")
    dataset = db.load(shared / matrix, name="correlation_reference", replace=True)
    for method in ("pearson", "spearman", "bicor"):
        for engine in ("blas", "sql_i")[: 1 + (method == "pearson")]:
            found = dataset.correlate(
                method, list(reference.a), engine=engine, against_genes=list(reference.b)
            )
            found = reference.merge(found, on=["a", "b"], how="left", suffixes=("_expected", ""))
            assert_allclose(found.r, found[method], rtol=0, atol=1e-13)
            assert_array_equal(found.n, found.n_expected)
            if method == "pearson":
                assert_allclose(found.p, found.pearson_p, rtol=1e-10)


def test_each_pair_comes_once_with_its_test(values, everything):
    a, b, r, n = oracle.all_pairs(values)
    assert_array_equal([positions(everything.a), positions(everything.b), everything.n], [a, b, n])
    assert_allclose(everything.r, r, atol=1e-12)
    inexact = ~(np.abs(r) > 1 - 1e-6)
    assert_allclose(everything.p[inexact], oracle.t_test(r, n)[inexact], rtol=1e-7)


@pytest.mark.parametrize("method", ["pearson", "spearman", "bicor"])
def test_the_undefined_is_null_in_sql(sql, dataset, method):
    rows = sql.execute(
        "SELECT a, b, r, n, p FROM omics.correlate(%s, %s)", [dataset.name, method]
    ).fetchall()
    for a, b, r, n, p in rows:
        assert (r is None) == (p is None)
        if n < 3 or "g4" in (a, b):
            assert r is None
        assert r is None or (abs(r) <= 1 and 0 <= p <= 1)


def test_covariance_has_pearsons_p(dataset, everything):
    found = dataset.correlate("covariance")
    inexact = everything.r.abs() < 0.999
    assert_allclose(found.p[inexact], everything.p[inexact], rtol=1e-9)
    constant = found.query("a == 'g4' and n >= 3")
    assert (constant.r == 0).all()
    assert constant.p.isna().all()


def test_spearman_is_exact_only_for_few_samples_without_ties(store):
    x = np.array([[1, 2, 3, 4, 5, 6], [2, 1, 3, 4, 6, 5], [1, 1, 2, 3, 4, 5], [1, 1, 2, 3, 4, 5.0]])
    x[3, 0] = np.nan
    for engine in "blas", "sql_i":
        p = store(x).correlate("spearman", engine=engine).set_index(["a", "b"]).p
        assert p["g0", "g1"] == pytest.approx(24 / 720)
        assert p["g0", "g2"] == pytest.approx(stats.spearmanr(x[0], x[2]).pvalue)
        assert p["g2", "g3"] == pytest.approx(2 / 120)


@pytest.mark.parametrize("sign", ["any", "positive", "negative"])
def test_top_k_ranks_each_gene_s_partners(dataset, everything, sign):
    both = pd.concat([everything, everything.rename(columns={"a": "b", "b": "a"})])
    both["strength"] = {"any": both.r.abs(), "positive": both.r, "negative": -both.r}[sign]
    both = both.query("n >= 15 and strength > 0").assign(row=lambda f: positions(f.a))
    expected = both.sort_values(["row", "strength"], ascending=[True, False]).groupby("a").head(4)
    found = dataset.correlate(top_k=4, sign=sign)
    assert list(found.a) == list(expected.a)
    assert_allclose(found.r.abs(), expected.strength, atol=1e-12)
    assert_allclose(found.merge(both, on=["a", "b"]).r_y, found.r, atol=1e-12)


def test_ties_go_to_the_earlier_gene(store):
    dataset = store(np.tile(np.random.default_rng(0).normal(size=(2, 33)), (6, 1)))
    assert list(dataset.correlate(top_k=3).query("a == 'g4'").b) == ["g0", "g2", "g6"]
    assert list(dataset.neighbors("g4", 8).gene) == [f"g{i}" for i in (0, 2, 6, 8, 10, 1, 3, 5)]


def test_a_tiny_overlap_stays_out_of_the_top(store):
    x = np.random.default_rng(1).normal(size=(6, 20))
    x[5] = np.where(np.arange(20) < 4, x[0], np.nan)
    dataset = store(x)
    assert "g5" not in {*dataset.correlate(top_k=2).b, *dataset.neighbors("g0").gene}
    assert dataset.correlate(top_k=1, min_n=4).b[0] == "g5"
    assert dataset.neighbors("g0", min_n=4).gene[0] == "g5"
    assert len(dataset.correlate(min_n=5)) == 10


def test_min_abs_r(dataset, everything):
    assert listed(dataset.correlate(min_abs_r=0.6)) == listed(everything.query("abs(r) >= 0.6"))
    found = dataset.correlate(min_abs_r=0.3, sign="negative")
    assert listed(found) == listed(everything.query("r <= -0.3"))


@pytest.mark.parametrize("engine", ["blas", "sql_i"])
def test_max_fdr_counts_all_tests(dataset, everything, engine):
    tested = everything.dropna()
    passing = tested[stats.false_discovery_control(tested.p) <= 0.05]
    assert 0 < len(passing) < (tested.p < 0.05).sum()
    assert listed(dataset.correlate(max_fdr=0.05, engine=engine)) == listed(passing)
    strong = dataset.correlate(max_fdr=0.05, min_abs_r=0.5, engine=engine)
    assert listed(strong) == listed(passing.query("abs(r) >= 0.5"))
    top = dataset.correlate(top_k=5, engine=engine)
    kept = [pair for pair in listed(top) if {pair, pair[::-1]} & set(listed(passing))]
    assert listed(dataset.correlate(top_k=5, max_fdr=0.05, engine=engine)) == kept


def test_a_list_against_all_tests_each_pair_once(dataset, everything):
    chosen = [f"g{i}" for i in range(14, 50)]
    tested = everything.query("a in @chosen or b in @chosen").dropna()
    assert len(dataset.correlate(genes=chosen, against=dataset)) == len(chosen) * 59
    for rate in 0.01, 0.05, 0.2, 0.4:
        passing = tested[stats.false_discovery_control(tested.p) <= rate]
        found = dataset.correlate(genes=chosen, against=dataset, max_fdr=rate)
        assert set(map(frozenset, listed(found))) == set(map(frozenset, listed(passing)))


@pytest.mark.parametrize("method", METHODS)
def test_neighbors_are_a_gene_s_top_partners(dataset, method):
    expected = dataset.correlate(method, ["g20"], top_k=7, against=dataset)
    found = dataset.neighbors("g20", 7, method)
    assert list(found.gene) == list(expected.b)
    assert_allclose(found[["r", "n", "p"]], expected[["r", "n", "p"]], rtol=1e-9)


def test_a_constant_gene_has_no_neighbors(sql, dataset):
    assert sql.execute("SELECT * FROM omics.neighbors(%s, 'g4')", [dataset.name]).fetchall() == []
    assert "1 distinct values" in sql.notices[-1]


def test_samples_are_correlated_over_the_chosen_genes(dataset, values):
    found = dataset.correlate(
        axis="samples", genes=[f"g{i}" for i in range(20, 50)], samples=["s9", "s2", "s5", "s2"]
    )
    assert listed(found) == [("s2", "s5"), ("s2", "s9"), ("s5", "s9")]
    assert_allclose(found.r, oracle.all_pairs(values[20:50, [2, 5, 9]].T)[2])


def test_two_datasets_are_matched_by_sample_name(store, sql, dataset, values):
    columns = [17, 3, 9, 4, 28, 1, 11]
    other_values = np.random.default_rng(2).normal(size=(3, 8))
    other = store(other_values, samples=[*(f"s{i}" for i in columns), "elsewhere"])
    query = "SELECT r FROM omics.correlate(%s, genes => '{g0}', against => %s)"
    found = [r for (r,) in sql.execute(query, [dataset.name, other.name])]
    assert_allclose(found, [oracle.correlation(values[0, columns], y[:7])[0] for y in other_values])
    assert "over the 7 samples" in sql.notices[-1]
    with pytest.raises(InvalidData, match="0 samples in common"):
        dataset.correlate(against=store(other_values, samples="abcdefgh"))


def test_nlq_is_the_raw_sums_over_shared_samples(dataset, values):
    found = dataset.nlq()
    a, b = np.triu_indices(len(values))
    assert_array_equal([positions(found.a), positions(found.b)], [a, b])
    x, y = values[a] + 0 * values[b], values[b] + 0 * values[a]
    sums = np.nansum([1 + 0 * x, x, y, x * y, x * x, y * y], axis=2)
    assert_allclose(found[["n", "l_a", "l_b", "q", "q_aa", "q_bb"]].T, sums, rtol=1e-11, atol=1e-11)


def test_a_matrix_past_the_memory_limit_gives_the_same(url, store):
    dataset = store(awkward_matrix(3, genes=300, samples=400, missing=0.01))
    with pgomics.connect(url) as tight:
        tight.sql("SELECT set_config('omics.memory_limit', '2MB', false)")
        for options in {"top_k": 20}, {"min_abs_r": 0.7}, {"max_fdr": 0.01}, {"axis": "samples"}:
            found = tight.dataset(dataset.name).correlate(**options).sort_values(["a", "b"])
            expected = dataset.correlate(**options).sort_values(["a", "b"])
            assert listed(found) == listed(expected)
            assert_allclose(found.r, expected.r, atol=1e-12)


@pytest.mark.parametrize("missing", [0, 0.01])
@pytest.mark.parametrize("method", ["spearman", "bicor"])
def test_samples_past_the_memory_limit_are_read_once(url, store, method, missing):
    values = awkward_matrix(3, genes=30, samples=5000, missing=missing).T
    dataset, other = store(values), store(values[::-1, :9], [f"g{i}" for i in range(5000)][::-1])
    calls = "SELECT sum(idx_tup_fetch + seq_tup_read) FROM pg_stat_xact_user_tables"
    calls += " WHERE relname = 'expression'"
    for options in {}, {"top_k": 2}, {"against": other.name}:
        with pgomics.connect(url) as tight, tight._session.connection.transaction():
            tight.sql("SET omics.memory_limit = '1MB'; SET omics.threads = 2")
            tight.sql("SET enable_seqscan = off")
            found = tight.dataset(dataset.name).correlate(method, axis="samples", **options)
            assert 5000 <= value(tight, calls) <= 2.1 * 5000
        expected = dataset.correlate(method, axis="samples", **options)
        if "top_k" not in options:  # There, rounding decides between a row and its mirror image.
            found, expected = (rows.sort_values(["a", "b"]) for rows in (found, expected))
            assert listed(found) == listed(expected)
        assert_allclose(found.r.abs(), expected.r.abs(), atol=1e-12)


@pytest.mark.parametrize("shape", [(1, 5), (5, 1), (3, 2)])
@pytest.mark.parametrize("method", METHODS)
def test_too_little_data_is_no_error(store, method, shape):
    dataset = store(np.random.default_rng(0).normal(size=shape))
    found = dataset.correlate(method)
    assert len(found) == shape[0] * (shape[0] - 1) // 2
    assert found.r.isna().all()
    assert dataset.correlate(method, top_k=2**31 - 1).empty
    assert dataset.correlate(method, max_fdr=0.1).empty
    assert dataset.correlate(method, genes=[]).empty
    assert dataset.correlate(method, samples=[]).r.isna().all()
    assert dataset.correlate(method, samples=[], top_k=1).empty
    assert dataset.neighbors("g0", method=method).empty


def test_a_gene_with_no_values_is_no_error(dataset):
    for method in METHODS:
        assert dataset.neighbors("g13", method=method).empty


def test_too_many_pairs_are_refused(store, dataset):
    with pytest.raises(LimitExceeded, match="31,996,000 pairs") as refusal:
        store(np.random.default_rng(0).normal(size=(8000, 4))).correlate()
    assert all(name in refusal.value.hint for name in ("top_k", "min_abs_r", "max_pairs"))
    assert len(dataset.correlate(max_pairs=1770)) == 1770
    with pytest.raises(LimitExceeded, match="more than 100 of the 1,770"):
        dataset.correlate(min_abs_r=0.01, max_pairs=100)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"genes": ["g1", "G22"]}, NotFound, ['"G22"', '"g22"']),
        ({"method": "spearmen"}, InvalidArgument, ['"spearmen"', '"spearman"']),
        ({"engine": "sql_x"}, InvalidArgument, ['"sql_x"', '"sql_i"']),
        ({"top_k": 0}, InvalidArgument, ["top_k"]),
        ({"min_abs_r": 1.5}, InvalidArgument, ["1.5"]),
        ({"max_fdr": 0}, InvalidArgument, ["max_fdr"]),
        ({"max_p_outliers": 0.05}, InvalidArgument, ["bicor"]),
        ({"axis": "samples", "against_genes": ["g1"]}, InvalidArgument, ["against_genes"]),
    ],
)
def test_bad_arguments_are_named(dataset, options, error, words):
    with pytest.raises(error) as refusal:
        dataset.correlate(**options)
    assert all(word in str(refusal.value) for word in words)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("genes", [None, [f"g{i}" for i in range(3000)]])
def test_samples_of_many_genes_are_correlated_in_one_pass(db, store, missing, genes):
    rng = np.random.default_rng(0)
    values = 1e9 + rng.normal(size=(4000, 1)) + rng.normal(size=(4000, 12))
    values[:, 1], values[:3000, 2] = 0.1, 0.3
    values[rng.random(values.shape) < missing] = np.nan
    dataset = store(values)
    expected = dataset.correlate(axis="samples", genes=genes)
    with db._session.connection.transaction():
        db.sql("SET LOCAL omics.memory_limit = '2MB'")
        found = dataset.correlate(axis="samples", genes=genes)
    assert found["r"].isna().sum() == (21 if genes else 11)
    pd.testing.assert_frame_equal(
        found.sort_values(["a", "b"], ignore_index=True),
        expected.sort_values(["a", "b"], ignore_index=True),
        rtol=1e-8,
    )


@pytest.mark.parametrize("missing", [0, 0.1])
def test_nlq_of_samples_is_that_of_the_transposed_genes(store, missing):
    values = awkward_matrix(1, missing=missing)
    found, expected = store(values.T).nlq(axis="samples"), store(values).nlq()
    assert listed(found) == [(f"s{a[1:]}", f"s{b[1:]}") for a, b in listed(expected)]
    assert_allclose(found.iloc[:, 2:], expected.iloc[:, 2:], rtol=1e-10, atol=1e-10)

import itertools
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pgomics
from pgomics.operations.matrix import open_matrix
from pgomics.operations.preparation import prepared_like

numbers = itertools.count()
seeds = st.integers(0, 10**6)


def derive(db, dataset, **options):
    return db.derive_dataset(f"derived_{next(numbers)}", dataset, **options)


def counts(seed, n_genes=60, n_samples=8):
    rng = np.random.default_rng(seed)
    return rng.poisson(rng.lognormal(3, 2, (n_genes, 1)) * rng.uniform(0.5, 2, n_samples)) * 1.0


def with_gaps(seed, n_genes=50, n_samples=12, share=0.15):
    rng = np.random.default_rng(seed)
    values = rng.normal(8, 1, (n_genes, n_samples))
    values[:, 1:][rng.random((n_genes, n_samples - 1)) < share] = np.nan
    return values


def size_factors(values, training):
    usable = (training > 0).all(axis=1)
    ratios = values[usable] / stats.gmean(training[usable], axis=1)[:, None]
    return np.array([np.exp(np.median(np.log(column[column > 0]))) for column in ratios.T])


def annotate(dataset, **columns):
    dataset.annotate_samples(pd.DataFrame(columns, index=dataset.samples()["sample"]))
    return dataset


def test_size_factors_come_before_gene_selection(either_db, store):
    values = counts(0)
    source = store(values, on=either_db)
    cpm = derive(either_db, source, genes=["g3", "g1"], transform="cpm, log2", pseudocount=0.5)
    expected = np.log2(values / values.sum(axis=0) * 1e6 + 0.5)[[1, 3]]
    np.testing.assert_allclose(cpm.to_pandas(), expected, rtol=1e-12)
    ratios = derive(either_db, source, min_expression=20, transform=["median-of-ratios"])
    expected = (values / size_factors(values, values))[values.max(axis=1) >= 20]
    np.testing.assert_allclose(ratios.to_pandas(), expected, rtol=1e-12)


def test_variance_is_judged_after_log2_and_before_zscore(db, store):
    values = counts(1)
    logged = np.log2(values + 1)
    top = np.sort(np.argsort(-logged.std(axis=1))[:7])
    derived = derive(db, store(values), transform="log2, zscore", top_variable=7).to_pandas()
    assert list(derived.index) == [f"g{i}" for i in top]
    np.testing.assert_allclose(derived, stats.zscore(logged[top], axis=1, ddof=1), atol=1e-12)


def test_filters(db, store):
    source = store([[1, 1, 1, 1], [9, 9, 1, np.nan], [9, 1, np.nan, np.nan], [9, 9, 9, 8]])

    def kept(**options):
        return "".join(gene[1] for gene in derive(db, source, **options).to_pandas().index)

    assert kept(max_missing=0.25) == "013"
    assert kept(min_expression=9, min_expressed_samples=2) == "13"
    assert kept(min_sd=1) == "12"
    assert kept(samples=["s0", "s1"], max_missing=0) == "0123"


def test_selection_by_annotation_which_is_inherited(db, store):
    source = annotate(store(np.eye(4)), tissue=["a", "b", "c", None], age=[30, 45.5, 60, 70])
    source.annotate_genes(pd.DataFrame({"gene": ["g0", "g2"], "symbol": ["TP53", "TP53"]}))
    where = {"tissue": ["a", "b", None], "age": {"min": 40}}
    derived = derive(db, source, genes=["TP53"], where_samples=where)
    assert list(derived.to_pandas().index) == ["g0", "g2"]
    assert derived.samples()["annotations"].tolist() == [{"tissue": "b", "age": 45.5}, {"age": 70}]
    with pytest.raises(pgomics.NotFound, match='no value "d"'):
        derive(db, source, where_samples={"tissue": "d"})


@given(seed=seeds, k=st.integers(1, 6), share=st.sampled_from([0.1, 0.7]))
def test_knn_equals_brute_force(db, store, seed, k, share):
    values = with_gaps(seed, share=share)
    expected = values.copy()
    for row, column in np.argwhere(np.isnan(values)):
        donors = values[~np.isnan(values[:, column])]
        nearest = np.argsort(np.nanmean((donors - values[row]) ** 2, axis=1))[:k]
        expected[row, column] = donors[nearest, column].mean()
    derived = derive(db, store(values), impute="knn", neighbors=k)
    np.testing.assert_allclose(derived.to_pandas(), expected, rtol=1e-12)


def test_simple_imputation(db, store, sql):
    source = store([[1, np.nan, 4], [np.nan] * 3])
    assert derive(db, source, impute="zero").to_pandas().values.tolist() == [[1, 0, 4], [0, 0, 0]]
    sql.execute("SELECT omics.derive_dataset('means', %s, impute => 'mean')", [source.name])
    assert db["means"].to_pandas().values.tolist() == [[1, 2.5, 4]]
    assert sql.notices == ["left out 1 of 2 genes, which have no value to impute from"]


@pytest.mark.parametrize("how", ["max_mean", "max_variance", "mean", "median", "sum"])
def test_collapse_equals_pandas(db, store, how):
    source = store(with_gaps(3))
    frame = source.to_pandas()[:45]
    symbol = pd.Series(np.random.default_rng(0).choice(list("ABCDEFGHIJKLMNOP"), 45), frame.index)
    source.annotate_genes(symbol.to_frame("symbol"))
    if how.startswith("max"):
        score = frame.mean(axis=1) if how == "max_mean" else frame.var(axis=1)
        expected = frame.loc[score.groupby(symbol).idxmax()].rename(symbol)
    else:
        grouped = frame.groupby(symbol)
        expected = grouped.sum(min_count=1) if how == "sum" else grouped.agg(how)
    derived = derive(db, source, collapse_by="symbol", collapse=how).to_pandas().sort_index()
    assert list(derived.index) == list(expected.index)
    np.testing.assert_allclose(derived, expected, rtol=1e-12)


def test_quantiles_of_complete_data_are_the_mean_order_statistics(db, store):
    values = with_gaps(4, share=0)
    expected = np.sort(values, axis=0).mean(axis=1)[values.argsort(axis=0).argsort(axis=0)]
    derived = derive(db, store(values), transform="quantile")
    np.testing.assert_allclose(derived.to_pandas(), expected, rtol=1e-12)


def test_planted_batch_effect_goes_and_the_group_effect_stays(db, store):
    batch, group = np.array([1, 1, 1, 2, 2, 2, 3, 3]), np.array([0, 0, 1, 0, 1, 1, 0, 1])
    clean = np.outer([1, -2, 0], group) + 7.0
    values = clean + np.array([[1, 2, -3], [0, 5, -5], [4, -2, -2]])[:, batch - 1] * 1.0
    values[1, 0] = clean[1, 0] = np.nan
    source = annotate(store(values), batch=batch, group=group, site=batch == 3)
    derived = derive(db, source, batch="batch", keep=["group"])
    np.testing.assert_allclose(derived.to_pandas(), clean, atol=1e-12)
    with pytest.raises(pgomics.InvalidData, match='"batch" is confounded with "site"'):
        derive(db, source, batch="batch", keep=["site"])


LIMMA = """
if (!requireNamespace("limma", quietly = TRUE)) quit(status = 9)
x <- as.matrix(read.csv("x.csv", header = FALSE)); s <- read.csv("s.csv")
write.csv(limma::normalizeQuantiles(x), "quantile.csv", row.names = FALSE)
write.csv(limma::removeBatchEffect(x, s$batch, design = model.matrix(~ group + age, s)),
          "batch.csv", row.names = FALSE)
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_equals_limma_with_gaps_and_ties(db, store, tmp_path):
    values = with_gaps(5, 200, 15, share=0.25).round(1)
    sheet = {"batch": list("aaabbbbbccccccd"), "group": list("xy" * 7 + "x"), "age": values[:15, 0]}
    np.savetxt(tmp_path / "x.csv", values, delimiter=",")
    pd.DataFrame(sheet).to_csv(tmp_path / "s.csv")
    status = subprocess.run(["Rscript", "-e", LIMMA], cwd=tmp_path, capture_output=True).returncode
    if status == 9:
        pytest.skip("limma is not installed")
    source = annotate(store(values), **sheet)
    for file, options in (
        ("quantile.csv", {"transform": "quantile"}),
        ("batch.csv", {"batch": "batch", "keep": ["group", "age"]}),
    ):
        ours = derive(db, source, **options).to_pandas()
        np.testing.assert_allclose(ours, pd.read_csv(tmp_path / file), atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": "log2"}, 'gene "g0" has -1 in sample "s0", so log2'),
        ({"transform": "cpm"}, "cpm needs counts"),
        ({"transform": "cpm", "samples": ["s1"]}, 'sample "s1" has no counts'),
        ({"transform": "log2, cpm"}, "must come before log2"),
        ({"transform": "zscore, log2"}, "must be the last"),
        ({"transform": "log"}, 'unknown transform "log"'),
        ({"min_expression": 5}, "no gene .* is left"),
        ({"genes": ["g9"]}, 'no gene "g9"'),
        ({"samples": []}, "none of the samples"),
        ({"batch": "run"}, 'no sample annotation "run"'),
    ],
)
def test_refusals_store_nothing(db, store, options, message):
    with pytest.raises(pgomics.PgomicsError, match=message):
        db.derive_dataset("refused", store([[-1, 0]]), **options)
    assert "refused" not in set(db.datasets()["name"])


def test_refresh_rebuilds_the_chain(either_db):
    db = either_db
    db.sql("CREATE TABLE assay AS SELECT 'a' AS gene, generate_series(1, 2) AS sample, 1 AS value")
    db.create_dataset("root", "assay")
    db.derive_dataset("middle", "root", transform="log2")
    leaf = db.derive_dataset("leaf", "middle", samples=["2"])
    db.sql("UPDATE assay SET value = 7")
    db.refresh_dataset("root")
    assert db["middle"].info["stale"]
    assert not db.refresh_dataset("leaf", upstream=False)["changed"].item()
    db.sql("UPDATE assay SET value = 15")
    report = leaf.refresh()
    assert report["name"].tolist() == ["root", "middle", "leaf"]
    assert report["cells_changed"].tolist() == [2, 2, 1]
    assert leaf.to_pandas().values.tolist() == [[4]]
    assert not db["middle"].info["stale"]
    with pytest.raises(pgomics.InvalidArgument, match="derived from itself"):
        db.derive_dataset("root", "leaf", replace=True)


def replayed(db, new, training):
    with db._session.database() as database:
        recipe = open_matrix(database, training.name).recipe
        matrix = prepared_like(database, open_matrix(database, new.name), recipe)
        return pd.DataFrame(matrix.read(), matrix.genes)


def test_new_samples_get_the_fitted_parameters(db, store):
    old, new = counts(6), counts(6, n_samples=11)[:, 8:]
    training = derive(
        db, derive(db, store(old), transform="median_of_ratios, log2"), transform="zscore"
    )
    before = np.log2(old / size_factors(old, old) + 1)
    after = np.log2(new / size_factors(new, old) + 1)
    sd = before.std(axis=1, ddof=1, keepdims=True)
    expected = (after - before.mean(axis=1, keepdims=True)) / np.where(sd > 0, sd, 1)
    shuffled = store(new[::-1], [f"g{i}" for i in range(60)][::-1])
    np.testing.assert_allclose(replayed(db, shuffled, training), expected, atol=1e-10)
    np.testing.assert_array_equal(replayed(db, training, training), training.to_pandas())


def test_what_cannot_be_replayed_is_refused(db, store):
    raw = annotate(store(counts(7)), run=list("aabbaabb"))
    with pytest.raises(pgomics.NotSupported, match="effect of batch"):
        replayed(db, raw, derive(db, raw, batch="run"))
    training = derive(db, raw, transform="cpm, log2, zscore")
    with pytest.raises(pgomics.NotSupported, match="was not prepared as"):
        replayed(db, derive(db, store(counts(8)), transform="cpm, log2, zscore"), training)
    with pytest.raises(pgomics.InvalidData, match="lacks 10 of the 60 genes"):
        replayed(db, store(counts(8, n_genes=50)), training)
    with pytest.raises(pgomics.InvalidData, match="looks like log"):
        replayed(db, store(np.log2(counts(8) + 1)), training)


@pytest.mark.parametrize(
    "options",
    [
        {"transform": "median_of_ratios, log2, zscore", "top_variable": 900},
        {"transform": "cpm, quantile", "impute": "mean", "min_expression": 30},
        {"collapse_by": "symbol", "collapse": "median", "batch": "batch"},
        {"impute": "knn", "genes": [f"g{i}" for i in range(1000)]},
    ],
)
def test_a_matrix_past_the_memory_limit_gives_the_same(db, store, options):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(2, 20, (4000, 1)), (4000, 120)).astype(float)
    counts[rng.random(counts.shape) < 0.002] = np.nan
    source = annotate(store(counts), batch=list("abc" * 40))
    source.annotate(
        symbols=pd.DataFrame(
            {
                "gene": [f"g{i}" for i in range(4000)],
                "symbol": [f"S{i % 1500}" for i in range(4000)],
            }
        )
    )
    expected = derive(db, source, **options).to_pandas()
    with db._session.connection.transaction():
        db.sql("SET LOCAL omics.memory_limit = '2MB'")
        in_blocks = derive(db, source, **options)
    pd.testing.assert_frame_equal(in_blocks.to_pandas(), expected, check_exact=True)

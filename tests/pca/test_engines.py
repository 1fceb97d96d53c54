"""Every engine against LAPACK's SVD."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import pgomics
from pgomics.kernels.pca.lanczos import lanczos_eigenpairs
from pgomics.kernels.workers import Workers
from tests.pca.answers import assert_matches, prcomp, signed_svd, study, with_spectrum


@pytest.mark.parametrize("scale", [False, True])
def test_engines_equal_prcomp_with_and_without_plpython(either_db, store, rng, engine, scale):
    values = study(rng, 120, 30)
    model = store(values, on=either_db).pca(k=6, scale=scale, engine=engine)
    assert_matches(model, prcomp(values, 6, scale))


@pytest.mark.parametrize(
    ("shape", "rank"), [((40, 2), 1), ((1, 9), 1), ((1, 2), 1), ((6, 50), 6), ((9, 9), 8)]
)
def test_any_shape(store, rng, engine, shape, rank):
    values = rng.normal(size=shape)
    assert_matches(store(values).pca(engine=engine), prcomp(values, rank))


@pytest.mark.parametrize("side", ["genes", "samples"])
@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_either_side_gives_the_same(store, rng, engine, shape, side):
    values = rng.normal(size=shape)
    model = store(values).pca(k=None, scale=True, engine=engine, side=side)
    assert_matches(model, prcomp(values, min(shape[0], shape[1] - 1), scale=True))


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("shape", [(150, 16), (12, 40)])
@pytest.mark.parametrize(
    "spectrum", [np.logspace(0, -5, 9), [3, 3, 3, 1, 1, 1e-4, 1e-4]], ids=["graded", "repeated"]
)
def test_hard_spectra_are_exact_and_stop_at_the_rank(store, rng, engine, spectrum, shape, offset):
    values = with_spectrum(rng, *shape, spectrum)
    values += offset * values.std()
    model = store(values).pca(k=12, engine=engine)
    expected = prcomp(values, len(spectrum))
    np.testing.assert_allclose(model.variance["sdev"], expected.sdev, rtol=1e-9)
    u, scores = model.loadings.to_numpy(), model.scores.to_numpy()
    np.testing.assert_allclose(u.T @ u, np.eye(len(spectrum)), atol=1e-8)
    np.testing.assert_allclose(u @ scores.T, expected.loadings @ expected.scores.T, atol=1e-9)
    assert (u.max(axis=0) > -u.min(axis=0)).all()


def test_components_ten_orders_apart_are_found(store, rng, engine):
    spectrum = np.logspace(0, -10, 6)
    sdev = store(with_spectrum(rng, 80, 12, spectrum)).pca(engine=engine).variance["sdev"]
    np.testing.assert_allclose(sdev * np.sqrt(11), spectrum, rtol=1e-6)


@pytest.mark.parametrize("size", [1e-60, 1e60])
def test_the_unit_of_the_data_does_not_matter(store, rng, engine, size):
    values = study(rng, 30, 8) * size
    values[0] = [1e-300, 0, 0, 0, 0, 0, size, -size]
    assert_matches(store(values).pca(k=3, engine=engine), prcomp(values, 3))


@settings(max_examples=15)
@given(
    arrays(
        np.int8,
        array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=7),
        elements=st.integers(-1, 1),
    )
)
def test_small_matrices_full_of_ties_and_zeros(store, engine, values):
    z = values - values.mean(axis=1, keepdims=True)
    rank = np.linalg.matrix_rank(z, tol=1e-9)
    if not rank:
        with pytest.raises(pgomics.InvalidData, match="no variance"):
            store(values).pca(engine=engine)
        return
    model = store(values).pca(engine=engine)
    assert len(model.variance) == rank
    np.testing.assert_allclose(model.loadings.to_numpy() @ model.scores.T.to_numpy(), z, atol=1e-12)


def test_tied_loadings_get_the_same_sign_in_every_engine(store, rng, engine):
    values = rng.normal(size=(25, 2))
    loadings = store(values).pca(scale=True, engine=engine).loadings["PC1"]
    change = np.sign(values[:, 0] - values[:, 1])
    np.testing.assert_allclose(loadings, change * change[0] / 5)
    assert loadings[loadings.abs().idxmax()] > 0


@pytest.mark.parametrize("scale", [False, True])
def test_a_constant_gene_has_zero_loadings(store, rng, engine, scale):
    values = study(rng, 30, 7)
    model = store(np.vstack([values, np.full(7, 0.1)])).pca(k=3, scale=scale, engine=engine)
    assert (model.loadings.iloc[-1] == 0).all()
    np.testing.assert_allclose(model.scores, prcomp(values, 3, scale).scores, atol=1e-9)


def test_top_variable(store, rng, engine):
    values = study(rng, 100, 10)
    kept = np.sort(np.argsort(values.var(axis=1))[-30:])
    model = store(values).pca(k=4, top_variable=30, engine=engine)
    assert list(model.loadings.index) == [f"g{i}" for i in kept]
    assert_matches(model, prcomp(values[kept], 4))


@pytest.mark.parametrize(("share", "k"), [(0.5, 1), (16 / 30, 1), (0.54, 2), (0.9, 3), (1, 4)])
def test_k_by_explained_variance(store, rng, engine, share, k):
    dataset = store(with_spectrum(rng, 30, 8, [4, 3, 2, 1]))
    assert len(dataset.pca(variance=share, engine=engine).variance) == k


def test_many_samples_by_iteration_in_memory_and_in_passes(url, store, rng):
    values = study(rng, 900, 800, rank=4, noise=1)
    name, expected = store(values).name, prcomp(values, 6)
    with pgomics.connect(url) as db:
        assert_matches(db[name].pca(k=6), expected)
        db.sql("SET omics.memory_limit = '6MB'")
        assert_matches(db[name].pca(k=6), expected)
        with pytest.raises(pgomics.LimitExceeded, match="800 × 800"):
            db[name].pca(k=6, side="samples")


def test_iteration_finds_repeated_and_small_components(store, rng):
    spectrum = np.array([2.0] * 6 + [1, 1e-5])
    sdev = store(with_spectrum(rng, 700, 700, spectrum)).pca().variance["sdev"]
    np.testing.assert_allclose(sdev * np.sqrt(699), spectrum, rtol=1e-9)


@given(seed=st.integers(0, 2**31), count=st.integers(1, 12), copies=st.integers(1, 12))
def test_iteration_misses_no_copy_of_an_eigenvalue_among_close_ones(seed, count, copies):
    spectrum = np.random.default_rng(seed).uniform(0, 1, 700)
    spectrum[:copies], spectrum[-1] = 1.001, 300
    found = lanczos_eigenpairs(lambda v: v * spectrum, len(spectrum), count, 1000, Workers())
    np.testing.assert_allclose(found.values, np.sort(spectrum)[::-1][:count], rtol=1e-11)
    residuals = found.vectors * (spectrum - found.values[:, None])
    assert np.linalg.norm(residuals, axis=1).max() < 1e-7


def test_rows_wider_than_a_query_can_be(store, rng):
    values = study(rng, 1700, 6)
    dataset = store(values)
    assert_matches(dataset.pca(k=2, engine="tvf", side="genes"), prcomp(values, 2))
    with pytest.raises(pgomics.LimitExceeded, match="at most 1,000"):
        dataset.pca(engine="sql", side="genes")


def test_the_sql_and_tvf_engines_call_no_lapack(hosted_db, store, rng, monkeypatch):
    values = study(rng, 40, 9)
    dataset, expected = store(values, on=hosted_db), prcomp(values, 3)
    for name in ("eigh", "eig", "svd", "qr", "solve"):
        monkeypatch.delattr(np.linalg, name)
    assert_matches(dataset.pca(k=3, engine="tvf"), expected)
    monkeypatch.delattr("pgomics.operations.blocks.StoredGenes._read")
    variance = dataset.pca(k=3, engine="sql", store=False).variance
    np.testing.assert_allclose(variance["sdev"], expected.sdev)


@pytest.mark.parametrize("center", ["gene", "sample", "global", "none", "sample_correlation"])
def test_svd(store, rng, engine, center):
    values = study(rng, 40, 7)
    by_sample = values - values.mean(axis=0)
    z = {
        "gene": values - values.mean(axis=1, keepdims=True),
        "sample": by_sample,
        "global": values - values.mean(),
        "none": values,
        "sample_correlation": by_sample / np.linalg.norm(by_sample, axis=0),
    }[center]
    k = 6 if center == "gene" else 7
    u, s, v = signed_svd(z, k)
    factors = dict(list(store(values).svd(center=center, engine=engine).groupby("factor")))
    for factor, expected in {"S": s, "U": u, "V": v, "US": u * s}.items():
        np.testing.assert_allclose(factors[factor]["value"], expected.T.ravel(), atol=1e-9)
    assert list(factors["V"]["name"][:2]) == ["s0", "s1"]
    if center == "sample_correlation":
        np.testing.assert_allclose(s[::-1] ** 2, np.linalg.eigvalsh(np.corrcoef(values.T)))


@pytest.mark.parametrize("scale", [False, True])
def test_leukemia_equals_r(store, shared, scale):
    matrix = pd.read_csv(shared / "matrices/leukemia_all.tsv.gz", sep="\t")
    reference = pd.read_csv(
        shared / "reference/leukemia_all_pca.tsv", sep="\t", dtype={"sample": str}
    )
    reference = reference[reference["scale"] == scale]
    model = store(matrix, matrix.index, matrix.columns).pca(k=5, scale=scale)
    top = model.top_genes(1)
    assert list(top["gene"]) == list(reference["top_gene"])
    np.testing.assert_allclose(top["loading"], reference["top_loading"], rtol=1e-10)
    np.testing.assert_allclose(model.scores.loc["01005"], reference["score"], rtol=1e-10)
    for column in ("sdev", "variance_ratio"):
        np.testing.assert_allclose(model.variance[column], reference[column], rtol=1e-10)

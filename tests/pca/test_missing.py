import numpy as np
import pytest

import pgomics
from tests.pca.answers import assert_matches, prcomp, punctured, study


def reconstruction(model):
    return model.reconstruct()["value"].to_numpy().reshape(len(model.loadings), -1)


@pytest.mark.parametrize("scale", [False, True])
def test_a_matrix_of_low_rank_is_recovered(either_db, store, rng, engine, scale):
    values = study(rng, 150, 24, noise=0)
    model = store(punctured(rng, values, 0.15), on=either_db).pca(k=3, scale=scale, engine=engine)
    assert_matches(model, prcomp(values, 3, scale), tolerance=1e-6)


@pytest.mark.parametrize("shape", [(300, 30), (30, 300)])
@pytest.mark.parametrize("k", [3, 10])
def test_the_fit_predicts_missing_cells_down_to_the_noise(store, rng, shape, k):
    values = study(rng, *shape, noise=0.3)
    gappy = punctured(rng, values, 0.2)
    dataset, gaps = store(gappy), np.isnan(gappy)
    error = {
        missing: (reconstruction(dataset.pca(k=k, missing=missing)) - values)[gaps].std()
        for missing in ("fit", "mean")
    }
    assert error["fit"] < 0.38 < 0.7 < error["mean"]


def test_the_fit_is_as_close_as_alternating_least_squares(store, rng):
    gappy = punctured(rng, study(rng, 120, 20), 0.1)
    gaps = np.isnan(gappy)
    filled = np.where(gaps, np.nanmean(gappy, axis=1, keepdims=True), gappy)
    for _ in range(300):
        best = prcomp(filled, 3)
        fitted = best.loadings @ best.scores.T + filled.mean(axis=1, keepdims=True)
        filled[gaps] = fitted[gaps]
    ours = reconstruction(store(gappy).pca(k=3))
    assert np.nansum((ours - gappy) ** 2) < 1.001 * np.nansum((fitted - gappy) ** 2)


@pytest.mark.parametrize("missing", ["mean", "zero", "drop_genes"])
def test_simple_ways_equal_prcomp_of_the_filled_matrix(store, rng, engine, missing):
    gappy = punctured(rng, study(rng, 60, 9), 0.05)
    filled = {
        "mean": np.where(np.isnan(gappy), np.nanmean(gappy, axis=1, keepdims=True), gappy),
        "zero": np.nan_to_num(gappy),
        "drop_genes": gappy[~np.isnan(gappy).any(axis=1)],
    }[missing]
    dataset = store(gappy)
    model = dataset.pca(k=4, scale=True, missing=missing, engine=engine)
    assert_matches(model, prcomp(filled, 4, scale=True))
    s = dataset.svd(k=2, center="sample", missing=missing, engine=engine).query("factor == 'S'")
    np.testing.assert_allclose(s["value"], np.linalg.svd(filled - filled.mean(axis=0))[1][:2])


def test_errors(store):
    dataset = store([[1, np.nan, 3], [np.nan, 5, 7]])
    with pytest.raises(pgomics.InvalidData, match="2 missing cells"):
        dataset.pca(missing="error")
    with pytest.raises(pgomics.InvalidData, match="every gene"):
        dataset.pca(missing="drop_genes")
    with pytest.raises(pgomics.InvalidData, match="no variance"):
        store([[1, np.nan], [np.nan, 5]]).pca()


@pytest.mark.parametrize("missing", ["fit", "mean"])
@pytest.mark.parametrize("scale", [False, True])
def test_genes_with_nothing_to_say_get_zero_loadings(store, rng, missing, scale):
    values = punctured(rng, study(rng, 50, 10), 0.05)
    values[0] = np.nan
    values[1, 1:] = np.nan
    values[2] = [0.1] * 8 + [np.nan] * 2
    model = store(values).pca(k=3, scale=scale, missing=missing)
    assert (model.loadings[:3] == 0).all(axis=None)
    np.testing.assert_allclose(
        model.scores, store(values[3:]).pca(k=3, scale=scale, missing=missing).scores, atol=0.01
    )
    assert model.reconstruct(genes=["g0"])["value"].isna().all()


def test_an_empty_sample_has_null_scores(sql, store, rng, engine):
    values = study(rng, 40, 8)
    name = store(np.column_stack([values, np.full(40, np.nan)])).name
    sdev = sql.execute("SELECT sdev FROM omics.pca(%s, 2, engine => %s)", [name, engine]).fetchall()
    np.testing.assert_allclose(np.ravel(sdev), prcomp(values, 2).sdev)
    assert sql.notices == ['left out the samples with no observed cell: "s8"']
    query = "SELECT DISTINCT sample FROM omics.pca_scores(%s) WHERE score IS NULL"
    assert sql.execute(query, [name]).fetchall() == [("s8",)]


def test_a_fit_that_did_not_converge_says_so(sql, store, rng):
    name = store(punctured(rng, study(rng), 0.4)).name
    converged = "SELECT converged FROM omics.models WHERE name = %s"
    sql.execute("SELECT omics.pca(%s, 3, max_iterations => 1)", [name])
    assert "did not converge in 1 iterations" in sql.notices[0]
    assert sql.execute(converged, [name]).fetchone() == (False,)
    sql.execute("SELECT omics.pca(%s, 3)", [name])
    assert sql.execute(converged, [name]).fetchone() == (True,)


def test_all_components_of_few_samples_stay_near_the_complete_answer(store, rng):
    values = study(rng, 2000, 6, noise=0.5)
    sdev = store(punctured(rng, values, 0.03)).pca().variance["sdev"]
    np.testing.assert_allclose(sdev, prcomp(values, 5).sdev, rtol=0.06)

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pgomics
from tests.pca.answers import prcomp, study, with_spectrum


def test_elbow(store, rng):
    values = with_spectrum(rng, 40, 12, np.sqrt([100, 60, 30, 3, 2.5, 2, 1.5, 1]))
    assert store(values).pca().elbow() == 4
    assert store(values).pca(k=2).elbow() == store(values).pca(k=1).elbow() == 1


@pytest.mark.parametrize("scale", [False, True])
def test_parallel_analysis_retains_the_planted_components(store, rng, scale):
    dataset = store(study(rng, 300, 40, rank=3, noise=2))
    found = dataset.pca_parallel_analysis(k=6, scale=scale, permutations=20)
    assert list(found["retained"]) == [True] * 3 + [False] * 3
    assert found["p"][0] == 1 / 21
    assert found.equals(dataset.pca_parallel_analysis(k=6, scale=scale, permutations=20))


def test_the_null_is_that_of_shuffled_genes(store, rng):
    values = study(rng, 80, 10)
    null = [prcomp(rng.permuted(values, axis=1), 3).ratio for _ in range(400)]
    found = store(values).pca_parallel_analysis(k=3, permutations=400, alpha=0.5)
    np.testing.assert_allclose(found["null_ratio"], np.median(null, axis=0), rtol=0.02)
    with pytest.raises(pgomics.InvalidArgument, match="cannot give"):
        store(values).pca_parallel_analysis(permutations=5)


def test_associations_equal_scipy(either_db, store, rng):
    dataset = store(study(rng, 50, 18), on=either_db)
    model = dataset.pca(k=2)
    assert model.associations().empty
    sheet = pd.DataFrame(
        {
            "age": model.scores["PC1"] + rng.normal(size=18) * 9,
            "tissue": list("abc") * 6,
            "site": "here",
            "patient": [f"p{i}" for i in range(18)],
        }
    )
    sheet.loc["s3", ["age", "tissue"]] = None
    dataset.annotate_samples(sheet)
    found = model.associations().set_index(["annotation", "component"])
    known = sheet.dropna()
    for component in (1, 2):
        scores = model.scores[f"PC{component}"][known.index]
        for name, expected in {
            "age": stats.pearsonr(scores, known["age"]),
            "tissue": stats.f_oneway(*(group for _, group in scores.groupby(known["tissue"]))),
        }.items():
            row = found.loc[name, component]
            assert (row["n"], row["statistic"], row["p"]) == pytest.approx((17, *expected))
    assert set(found[found["p"].isna()].index.get_level_values(0)) == {"site", "patient"}
    tested = found.dropna()
    np.testing.assert_allclose(tested["fdr"], stats.false_discovery_control(tested["p"]))


@pytest.mark.parametrize("side", ["samples", "genes"])
def test_outliers_within_and_away_from_the_components(store, rng, engine, side):
    values = study(rng, 30, 40)
    values[:, 5] += 12 * prcomp(values, 1).sdev[0] * prcomp(values, 1).loadings[:, 0]
    values[:, 9] += rng.normal(size=30)
    found = store(values).pca(k=5, engine=engine, side=side).outliers(k=3).set_index("sample")
    expected, centered = prcomp(values, 3), values - values.mean(axis=1, keepdims=True)
    t2 = ((expected.scores / expected.sdev) ** 2).sum(axis=1)
    residuals = centered - expected.loadings @ expected.scores.T
    np.testing.assert_allclose(found["t2"], t2)
    np.testing.assert_allclose(found["t2_p"], stats.beta.sf(t2 * 40 / 39**2, 1.5, 18))
    np.testing.assert_allclose(found["residual"], np.linalg.norm(residuals, axis=0))
    assert list(found.index[found["outlier"]]) == ["s5", "s9"]


def test_with_every_component_no_sample_stands_out(store, rng):
    found = store(study(rng, 30, 6)).pca().outliers()
    assert found[["t2_p", "residual_p"]].isna().all(axis=None)
    assert not found["outlier"].any()
    assert (found["residual"] == 0).all()

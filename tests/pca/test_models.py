"""Storing, reading, sharing and applying models."""

import numpy as np
import psycopg
import pytest

import pgomics
from tests.pca.answers import prcomp, punctured, study


@pytest.fixture
def values(rng):
    return study(rng, 60, 12)


def wide(frame, value):
    return frame[value].to_numpy().reshape(frame["component"].nunique(), -1).T


def test_sql_readers(either_db, store, values):
    dataset = store(values, samples=[f"{i:03}" for i in range(12)], on=either_db)
    model, expected = dataset.pca(k=3), prcomp(values, 3)
    scores, loadings = either_db.pca_scores(dataset.name), either_db.pca_loadings(model)
    assert list(scores["sample"][:2]) == ["000", "001"]
    np.testing.assert_allclose(wide(scores, "score"), expected.scores)
    np.testing.assert_allclose(wide(loadings, "loading"), expected.loadings)
    np.testing.assert_allclose(either_db.model(model.name).variance, model.variance)
    top = model.top_genes(4).query("component == 2")
    assert list(top["gene"]) == [f"g{i}" for i in np.argsort(-abs(expected.loadings[:, 1]))[:4]]
    assert list(top["rank"]) == [1, 2, 3, 4]


def test_replace_list_and_drop(db, sql, store, values):
    dataset = store(values)
    first = dataset.pca(k=2, model="it's mine")
    sql.execute("SELECT omics.pca(%s, 4, model => %s)", [dataset.name, first.name])
    assert sql.notices == ['replaced model "it\'s mine"']
    assert first.scores.shape == (12, 2)
    with pytest.raises(pgomics.Conflict, match="replaced"):
        first.top_genes()
    row = db.models().set_index("name").loc[first.name]
    assert tuple(row[["dataset", "n_components", "n_genes", "stale"]]) == (
        dataset.name,
        4,
        60,
        False,
    )
    db.drop_model(first.name)
    db.drop_model(first.name, if_exists=True)
    for call in (db.drop_model, db.pca_scores, db.pca_loadings, db.pca_top_genes, db.pca_elbow):
        with pytest.raises(pgomics.NotFound):
            call(first.name)


def test_a_model_goes_stale_and_stays_readable(db, sql):
    sql.execute(
        """CREATE TABLE drifting AS SELECT g AS gene, s AS sample, sin(g * s) AS value
           FROM generate_series(1, 9) AS g, generate_series(1, 5) AS s"""
    )
    dataset = db.create_dataset("drifting", "drifting")
    model = dataset.pca(k=2)
    read = "SELECT * FROM omics.pca_loadings('drifting')"
    before = sql.execute(read).fetchall()
    assert not model.stale
    sql.execute("DELETE FROM drifting WHERE gene = 1")
    dataset.refresh()
    assert model.stale
    assert sql.execute(read).fetchall() == before
    dataset.drop()
    assert sql.execute(read).fetchall() == before
    assert sql.notices == [
        f'model "drifting" is stale: dataset "drifting" has {what} since the fit'
        for what in ("changed", "gone")
    ]


def test_a_failed_fit_leaves_the_old_model(db, store, values):
    model = store(values).pca(k=2)
    with pytest.raises(pgomics.InvalidData):
        store(np.ones((3, 3))).pca(model=model.name)
    assert len(model.top_genes(1)) == 2


def test_models_are_private_until_their_dataset_is_shared(new_role, connect_as, store, values):
    roles = new_role(), new_role()
    with connect_as(roles[0]) as ann, connect_as(roles[1]) as bob:
        store(values, name="cohort", on=ann).pca(k=2, model="ours")
        with pytest.raises(pgomics.NotFound):
            bob.pca_scores("ours")
        assert bob.sql("SELECT * FROM omics_store.component").empty
        ann.grant_dataset("cohort", roles[1])
        assert len(bob.pca_scores("ours")) == 24
        with pytest.raises(pgomics.PermissionDenied):
            bob.drop_model("ours")
        bob["cohort"].pca(k=1, model="ours", engine="sql")
        assert (len(bob.pca_scores("ours")), len(ann.pca_scores("ours"))) == (12, 24)
        assert len(ann.models()) == 1
        store(values[:9], name="cohort", on=ann)
        ann.grant_dataset("cohort", roles[1])
        with pytest.raises(pgomics.NotFound):
            bob.pca_scores("ours", owner=roles[0])


def test_read_only_and_in_a_materialized_view(url, sql, store, values):
    name = store(values).name
    view = (
        f"CREATE MATERIALIZED VIEW v_{name} AS SELECT * FROM omics.pca('{name}', 2, store => false"
    )
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="work tables"):
        sql.execute(view + ", engine => 'sql')")
    sql.execute(view + ")")
    with pgomics.connect(url) as db:
        db.sql("SET default_transaction_read_only = on")
        for options in ({}, {"store": False}, {"engine": "tvf"}):
            model = db[name].pca(k=2, **options)
            np.testing.assert_allclose(model.variance["sdev"], prcomp(values, 2).sdev)
            with pytest.raises(pgomics.NotFound, match="not stored"):
                _ = model.scores
        for options in ({"model": "named"}, {"engine": "sql"}):
            with pytest.raises(pgomics.NotSupported):
                db[name].pca(**options)
        assert name not in set(db.models()["name"])


@pytest.mark.parametrize(
    "options",
    [
        {"k": 0},
        {"variance": 0},
        {"variance": 90},
        {"top_variable": 0},
        {"engine": "lapack"},
        {"missing": "knn"},
        {"model": "m", "store": False},
    ],
)
def test_bad_arguments(store, values, options):
    with pytest.raises(pgomics.InvalidArgument):
        store(values).pca(**options)


def test_align_to_keeps_signs_when_the_leading_gene_changes(store, values):
    before = store(values).pca(k=3)
    leader = before.loadings["PC1"].to_numpy().argmax()
    changed = store(
        np.vstack([values, -1.2 * values[leader]])[::-1], [f"g{60 - i}" for i in range(61)]
    )

    def agreement(model):
        return (model.loadings * before.loadings).sum()

    assert agreement(changed.pca(k=3))["PC1"] < -0.8
    aligned = changed.pca(k=3, align_to=before)
    assert (agreement(aligned) > 0.8).all()
    assert (aligned.scores.corrwith(before.scores) > 0.9).all()


@pytest.mark.parametrize("scale", [False, True])
def test_projection_matches_genes_by_name(either_db, store, rng, values, scale):
    model = store(values, on=either_db).pca(k=3, scale=scale)
    new, order = study(rng, 61, 5), rng.permutation(61)
    projected = model.project(store(new[order], [f"g{i}" for i in order], on=either_db))
    z = new[:60] - values.mean(axis=1, keepdims=True)
    z /= values.std(axis=1, ddof=1, keepdims=True) if scale else 1
    np.testing.assert_allclose(wide(projected, "score"), z.T @ model.loadings)
    assert (projected["coverage"] == 1).all()


def test_projection_fits_on_the_genes_that_a_sample_has(sql, store, rng, values):
    model = store(values).pca(k=3)
    new = punctured(rng, values[:45, :4], 0.1)
    new[5:, 3] = np.nan
    partial = store(new)
    projected = model.project(partial)
    scores = wide(projected, "score")
    for sample in range(3):
        seen = np.flatnonzero(~np.isnan(new[:, sample]))
        z = new[seen, sample] - values[seen].mean(axis=1)
        fitted = np.linalg.lstsq(model.loadings.iloc[seen], z, rcond=None)[0]
        np.testing.assert_allclose(scores[sample], fitted)
        assert projected["coverage"][sample] == len(seen) / 60
    assert np.isnan(scores[3]).all()
    sql.execute("SELECT omics.pca_project(%s, %s)", [model.name, partial.name])
    assert "45 of the 60 genes" in sql.notices[0]


def test_projection_prepares_new_samples_as_the_training_data_were(db, store, rng):
    counts = rng.poisson(np.exp(study(rng, 80, 14) / 3) * rng.uniform(5, 20, 14)) + 1
    training = store(counts[:, :10])
    derived = db.derive_dataset(
        f"{training.name}_log", training.name, transform="median_of_ratios, log2", top_variable=40
    )
    model = derived.pca(k=3)
    projected = model.project(store(counts[:, 6:]))
    np.testing.assert_allclose(wide(projected, "score")[:4], model.scores[6:])
    np.testing.assert_allclose(wide(model.project(derived), "score"), model.scores)


def test_too_little_coverage_is_an_error(store, values):
    model = store(values).pca(k=3)
    with pytest.raises(pgomics.InvalidData, match="20 of the 60 genes"):
        model.project(store(values[:20]))
    with pytest.raises(pgomics.InvalidData, match="enough genes"):
        model.project(store(values[:2]), min_coverage=0)


@pytest.mark.parametrize("scale", [False, True])
def test_reconstruction(store, values, scale):
    model = store(values).pca(k=None, scale=scale)
    np.testing.assert_allclose(model.reconstruct()["value"], values.ravel())
    two = prcomp(values, 2, scale)
    expected = two.scores @ two.loadings[7] * (values[7].std(ddof=1) if scale else 1)
    np.testing.assert_allclose(model.reconstruct(2, ["g7"])["value"], expected + values[7].mean())
    with pytest.raises(pgomics.NotFound, match="g77"):
        model.reconstruct(genes=["g1", "g77"])
    with pytest.raises(pgomics.InvalidArgument, match="has 11 components"):
        model.reconstruct(12)


def test_display_and_plots(store, values):
    model = store(values).pca(k=3, model="<b>")
    assert "&lt;b&gt;" in model._repr_html_()
    points = model.plot().axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(points, model.scores[["PC1", "PC2"]])
    assert len(model.plot("scree").axes[0].patches) == 3
    assert len(model.plot("loadings", top=7).axes[0].patches) == 7
    with pytest.raises(pgomics.NotFound, match="no annotation"):
        model.plot("biplot", color="batch")

"""What is drawn, read back from the figures."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import pgomics
from pgomics.report import plots
from pgomics.report.plots import style

SAMPLES = [f"s{i}" for i in range(10)]


@pytest.fixture(scope="module")
def frame():
    """Even genes follow one profile and odd ones another, but g0 runs against its own."""
    rng = np.random.default_rng(0)
    values = np.tile(rng.normal(size=(2, 10)), (7, 1)) + rng.normal(0, 0.05, (14, 10))
    values[0] *= -1
    return pd.DataFrame(values, [f"g{i}" for i in range(14)], SAMPLES)


@pytest.fixture(scope="module")
def ds(store, frame):
    ds = store(frame)
    ds.annotate_genes(pd.DataFrame({"symbol": ["$\\bad$", "TP53"]}, ["g0", "g2"]))
    ds.annotate_samples(pd.DataFrame({"day": ["day 10", "day 2"] * 5}, SAMPLES))
    return ds


def names(labels):
    genes = {r"\$\bad\$": "g0", "TP53": "g2"}
    return [genes.get(label.get_text(), label.get_text()) for label in labels]


def test_heat_map_clusters_the_correlations(ds, frame):
    figure = ds.plot_correlation()
    ax = figure.axes[0]
    order = names(ax.get_yticklabels())
    np.testing.assert_allclose(ax.images[0].get_array(), frame.T.corr().loc[order, order])
    modules = [int(gene[1:]) % 2 for gene in order if gene != "g0"]
    assert np.abs(np.diff(modules)).sum() == 1
    assert figure._repr_png_().startswith(b"\x89PNG")  # As mathtext, $\bad$ would raise.


def test_scores_are_coloured_by_name(ds):
    model = ds.pca(k=2)
    ax = model.plot(color=ds.sample_annotations()["day"].iloc[::-1]).axes[0]
    assert names(ax.get_legend().get_texts()) == ["day 2", "day 10"]
    colors = [to_hex(color).upper() for color in ax.collections[0].get_facecolors()]
    assert colors == [style.CATEGORIES[1], style.CATEGORIES[0]] * 5
    labels = [label.get_text() for label in model.plot("loadings").axes[0].get_yticklabels()]
    assert "TP53" in labels


def test_neighbourhood(ds, frame):
    *around, center = (text.get_text() for text in ds.plot_neighbors("g2", k=6).axes[0].texts)
    assert center == "TP53"
    assert f"\\$\\bad\\$\n{frame.T.corr().loc['g2', 'g0']:.2f}" in around
    assert len(around) == 6


def test_bicluster_has_its_samples_first_and_opposed_genes_last(ds, frame):
    inside = SAMPLES[3:9]
    heatmap, profiles = ds.plot_bicluster(["g0", "TP53", "g4", "g6"], inside).axes
    genes, samples = names(heatmap.get_yticklabels()), names(heatmap.get_xticklabels())
    assert (genes[-1], sorted(samples[:6])) == ("g0", inside)
    np.testing.assert_array_equal(heatmap.images[0].get_array(), frame.loc[genes, samples])
    lines = np.array(profiles.collections[1].get_segments())[:, :, 1]
    np.testing.assert_array_equal(lines, frame.loc[genes, samples[:6]])
    with pytest.raises(pgomics.NotFound, match="s99"):
        ds.plot_bicluster(["g0"], ["s99"])


def test_elementary_matrix(ds, frame):
    ax = ds.plot_elementary_matrix(1, quantiles=2).axes[0]
    is_low = frame.loc[names(ax.get_yticklabels()), SAMPLES] < np.median(frame)
    np.testing.assert_array_equal(ax.images[0].get_array(), is_low)


def test_enrichment(db, ds):
    db.create_collection("plotted", {"even": ["g0", "g2", "g4"], "some": ["g0", "g1", "g3"]})
    ax = ds.plot_enrichment(["g0", "g2", "g4"], "plotted").axes[0]
    assert names(ax.get_yticklabels()) == ["some", "even"]
    assert ax.patches[1].get_width() == pytest.approx(-np.log10(2 / 364))  # 364 is 14 choose 3.


def test_samples(ds, frame):
    ranges = np.array(ds.plot_samples("day").axes[0].collections[0].get_segments())[:, :, 1]
    np.testing.assert_array_equal(ranges, frame.agg(["min", "max"]).T)
    assert ds.plot_sample_correlation("day").axes[0].images[0].get_array().shape == (10, 10)


def test_nothing_to_draw(ds):
    with pytest.raises(pgomics.InvalidArgument, match="no pairs"):
        plots.correlation_heatmap(ds.correlate(min_abs_r=1))

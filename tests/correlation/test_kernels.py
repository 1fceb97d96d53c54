from itertools import combinations, permutations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from pgomics.kernels.correlation import search, sweep
from pgomics.kernels.correlation.fdr import Discoveries
from pgomics.kernels.correlation.measures import Correlation, Difference
from pgomics.kernels.correlation.methods import Method
from pgomics.kernels.correlation.pvalues import pearson_p, spearman_p
from pgomics.kernels.correlation.screen import Scratch
from pgomics.kernels.correlation.shares import deal_pairs
from pgomics.kernels.correlation.sweep import Criteria, Sweep, Variables, concatenate
from pgomics.kernels.workers import Workers
from tests.correlation import oracle
from tests.correlation.oracle import METHODS, awkward_matrix


@pytest.fixture
def small_tiles(monkeypatch):
    """Makes a small matrix take many tiles."""
    monkeypatch.setattr(sweep, "BAND", 16)


def sweep_of(values, measure, panel_height, spare_bytes=64_000):
    variables = Variables.of(values)
    return Sweep(measure, variables, None, None, panel_height, spare_bytes, Workers(2))


def every_pair(values, measure):
    """The results of all ordered pairs, each computed singly."""
    panel = measure.prepare(values, Workers())
    a, b = np.indices((len(values), len(values))).reshape(2, -1)
    return measure.pairs(panel, panel, a, b).reshape(-1, len(values), len(values))


def brute_force_top(values, measure, criteria, k):
    value, n = every_pair(values, measure)[:2]
    strength = {"any": np.abs(value), "positive": value, "negative": -value}[criteria.sign]
    eligible = (strength >= criteria.floor) & (n >= criteria.min_n)
    np.fill_diagonal(eligible, False)
    return [
        (a, b)
        for a in range(len(values))
        for b in sorted(np.flatnonzero(eligible[a]), key=lambda b: -strength[a, b])[:k]
    ]


def listed(batches):
    return [(a, b) for pairs in batches for a, b in zip(pairs.a, pairs.b, strict=True)]


@pytest.mark.parametrize("missing", [0, 0.1, 0.6])
@pytest.mark.parametrize("method", [*map(Method, METHODS), Method("bicor", 0.05)], ids=str)
def test_tiles_and_single_pairs_match_the_definitions(method, missing):
    values = awkward_matrix(1, samples=31, missing=missing)
    a, b, r, n = oracle.all_pairs(values, method.name, method.max_p_outliers)
    tiles = sweep_of(values, Correlation(method), 7).all_pairs(lambda p: p, wide=bool(missing))
    tiled = concatenate(list(tiles))
    tiled = tiled.take(np.lexsort((tiled.b, tiled.a)))
    assert_array_equal([tiled.a, tiled.b], [a, b])
    for results in tiled.results, every_pair(values, Correlation(method))[:, a, b]:
        assert_allclose(results[0], r, rtol=1e-10, atol=1e-12)
        assert_array_equal(results[1], n)


@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1e170, 1e290])
@pytest.mark.parametrize("method", ["pearson", "bicor"])
def test_magnitude_does_not_matter(method, scale):
    values, measure = awkward_matrix(2, missing=0.1), Correlation(Method(method))
    expected = every_pair(values, measure)[0]
    assert_allclose(every_pair(values * scale, measure)[0], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("samples", "missing"), [(5, 0.1), (12, 0.3), (60, 0), (60, 0.03), (200, 0.02), (2500, 0.01)]
)
@pytest.mark.parametrize("method", [*map(Method, METHODS), Method("bicor", 0.05)], ids=str)
def test_the_screen_bounds_every_pair(method, samples, missing):
    values = awkward_matrix(samples, genes=64, samples=samples, missing=missing)
    if missing:
        # Cells go missing where they are extreme, which moves ranks and medians most.
        values[20:30][values[20:30] < np.nanquantile(values[20], missing)] = np.nan
        values[30:40] = values[20:30].argsort(axis=1).argsort(axis=1) ** 2.0
    measure = Correlation(method)
    band = measure.band(measure.prepare(values, Workers()))
    estimate, margin = measure.bounds(band, band, 0, Scratch())
    exact = every_pair(values, measure)[0]
    defined = ~np.isnan(exact)
    assert (np.abs(exact - estimate) <= margin)[defined].all()
    assert not np.isfinite(estimate + margin)[~defined].any()
    if samples >= 200 and method.name != "covariance":
        assert np.nanmedian(margin) < (0.25 if method.by_order else 0.005)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("method", METHODS)
def test_top_partners_are_those_of_brute_force(method, seed):
    rng = np.random.default_rng(seed)
    values = awkward_matrix(seed, 120, [4, 30, 80][seed % 3], missing=0.05 * (seed % 2))
    values[60:80] = values[0]
    values[80:100] = values[10] + 1e-6 * rng.normal(size=values[80:100].shape)
    criteria = Criteria(rng.choice([0, 0.3]), ["any", "positive", "negative"][seed // 2], seed)
    measure, k = Correlation(Method(method)), [1, 3, 119][seed % 3]
    found = search.top_partners(sweep_of(values, measure, rng.choice([50, 120])), criteria, k)
    assert listed(found) == brute_force_top(values, measure, criteria, k)


@pytest.mark.usefixtures("small_tiles")
def test_many_partners_are_found_a_part_at_a_time():
    values, measure = awkward_matrix(3, 90, missing=0.05), Correlation(Method("pearson"))
    found = list(search.top_partners(sweep_of(values, measure, 40, 25_000), Criteria(), 7))
    assert len(found) > 2
    assert listed(found) == brute_force_top(values, measure, Criteria(), 7)


@pytest.mark.usefixtures("small_tiles")
def test_top_differences_are_those_of_brute_force():
    values, measure = awkward_matrix(4, 70, 30, missing=0.05), Difference(Method("pearson"), 12)
    found = search.top_partners(sweep_of(values, measure, 40), Criteria(), 3)
    assert listed(found) == brute_force_top(values, measure, Criteria(), 3)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("missing", [0, 0.05])
def test_a_threshold_is_applied_to_the_last_bit(missing):
    values, measure = awkward_matrix(5, 80, missing=missing), Correlation(Method("pearson"))
    size = np.triu(np.abs(every_pair(values, measure)[0]), 1)
    for threshold in size[0, 10], np.nextafter(size[0, 10], 1), 1.0:
        found = search.strong_pairs(sweep_of(values, measure, 50), Criteria(threshold))
        assert sorted(listed(found)) == list(zip(*np.nonzero(size >= threshold), strict=True))


@pytest.mark.parametrize("count", [50, 20_000])
def test_p_is_accurate_into_the_far_tail(count):
    rng = np.random.default_rng(0)
    n = rng.choice([4.0, 5, 17, 176, 3000, 60_000], count)
    r = np.where(rng.random(count) < 0.5, rng.random(count) ** 4, rng.random(count) ** 8 - 1)
    expected = oracle.t_test(r, n)
    assert expected[expected > 0].min() < 1e-100
    assert_allclose(pearson_p(r, n), expected, rtol=1e-10, atol=1e-300)


@pytest.mark.parametrize("count", [5, 5000])
def test_p_of_three_samples_has_a_closed_form(count):
    r = np.append(np.linspace(-1, 1, count), np.nan)
    assert_allclose(pearson_p(r, np.full(len(r), 3.0)), np.arccos(abs(r)) * 2 / np.pi, rtol=1e-11)


@pytest.mark.parametrize("n", [3, 4, 7, 8])
def test_spearman_p_counts_permutations(n):
    squares = ((np.array(list(permutations(range(n)))) - np.arange(n)) ** 2).sum(axis=1)
    null = 1 - 6 * squares / (n**3 - n)
    r = np.unique(null)
    expected = [np.mean(np.abs(null) >= abs(each) - 1e-12) for each in r]
    sizes = np.full(len(r), float(n))
    assert_allclose(spearman_p(r, sizes, sizes * (n + 1) / 12), expected, rtol=1e-12)


@pytest.mark.parametrize("rate", [1e-30, 0.01, 0.05, 0.5, 0.999, 1])
@pytest.mark.parametrize("shape", ["null", "signal", "ties", "on the line"])
def test_discoveries_are_those_of_benjamini_hochberg(shape, rate):
    rng = np.random.default_rng(1)
    p = rng.random(50_000)
    if shape == "signal":
        p[:20_000] **= 12
    elif shape == "ties":
        p = (p**3).round(3) * 0.9973
    elif shape == "on the line":
        p = np.minimum(p * rate * 1.002, 1)
    batches = np.array_split(np.append(p, np.full(999, np.nan)), 7)
    found = Discoveries(lambda summarize: map(summarize, batches), rate, lambda _: None)
    assert_array_equal(found.contain(p), stats.false_discovery_control(p) <= rate)


@pytest.mark.parametrize("n_shards", range(1, 7))
@pytest.mark.parametrize(("n_genes", "most_held"), [(3, 100), (120, 1000), (120, 14)])
def test_shards_get_each_pair_once_and_equal_work(n_shards, n_genes, most_held):
    def pairs(share):
        found = (
            product(share.left, share.right) if len(share.right) else combinations(share.left, 2)
        )
        return sorted(tuple(sorted(pair)) for pair in found)

    parts = [np.arange(shard, n_genes, n_shards) for shard in range(n_shards)]
    dealt = deal_pairs(parts, most_held, 5)
    for own, shares in zip(parts, dealt, strict=True):
        for share in shares:
            assert np.isin(share.left if share.sent else np.r_[share.left, share.right], own).all()
            assert len(share.left) + len(share.right) <= most_held
            assert share.n_pairs == len(pairs(share))
            if share.n_pairs > 1:
                assert sorted(pair for half in share.halves() for pair in pairs(half)) == pairs(
                    share
                )
    found = sorted(pair for shares in dealt for share in shares for pair in pairs(share))
    assert found == list(combinations(range(n_genes), 2))
    if n_genes % (2 * n_shards) == 0:
        assert len({sum(share.n_pairs for share in shares) for shares in dealt}) == 1

from itertools import combinations, permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgomics.kernels.ranked_biclusters.background import measure_background, read_values
from pgomics.kernels.ranked_biclusters.candidates import Candidate, Limits, Pattern
from pgomics.kernels.ranked_biclusters.order import NOISE_LEVELS
from pgomics.kernels.ranked_biclusters.search import find_biclusters
from pgomics.kernels.ranked_biclusters.significance import weigh_evidence
from pgomics.kernels.rows import Rows
from pgomics.kernels.sheets import Storage
from pgomics.kernels.workers import Workers
from tests.ranked_biclusters.planted import PATTERNS, match_score, plant

DEFAULTS = Limits(3, 3, None, 0.25, True)
SIGNIFICANT = -np.log(0.05)


def search(values, pattern="auto", top=10, seed=0, threads=1, storage=None, **limits):
    model = None if pattern == "auto" else Pattern[pattern.upper()]
    rows, storage = Rows.of(values, Workers(threads)), storage or Storage()
    return find_biclusters(rows, model, top, DEFAULTS._replace(**limits), seed, storage)


def background_of(values):
    sheet, genes = read_values(Rows.of(values, Workers()), Storage())
    return measure_background(sheet, genes, Workers(), keep_origin=False)


def extents(found):
    return [(one.genes.tolist(), one.samples.tolist()) for one in found]


def correlated(shape, seed):
    """Every gene follows a few factors, as in real data."""
    random = np.random.default_rng(seed)
    factors = random.normal(size=(shape[0], 4)) @ random.normal(size=(4, shape[1]))
    return 0.4 * factors + random.normal(size=shape)


def residue(cells):
    means = np.nanmean(cells, axis=1, keepdims=True) + np.nanmean(cells, axis=0)
    return np.nanmean((cells - means + np.nanmean(cells)) ** 2)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_each_pattern_is_found_when_asked_for_and_named_by_auto(pattern):
    values, truth = plant(pattern, (100, 40), (20, 12), 2, noise=0.03, seed=1)
    assert match_score(extents(search(values, pattern)), truth) > 0.95
    found = search(values)
    assert match_score(extents(found), truth) > 0.95
    assert [one.pattern.name.lower() for one in found[:2]] == [pattern] * 2
    assert found[1].score > 50 > SIGNIFICANT > found[2].score


def test_overlapping_biclusters_come_apart():
    values, truth = plant("shift_scale", (120, 60), (20, 15), noise=0.1, overlap=6)
    assert match_score(extents(search(values)), truth) > 0.95


@pytest.mark.parametrize("height", [2.5, 6])
def test_raised_blocks_neither_merge_nor_lend_each_other_genes(height):
    values = np.random.default_rng(3).normal(size=(200, 40))
    truth = [(range(30 * i, 30 * i + 30), range(8 * i, 8 * i + 8)) for i in range(3)]
    for genes, samples in truth:
        values[np.ix_(genes, samples)] += height
    assert match_score(extents(search(values)), truth) > 0.85


def test_a_module_stands_out_from_correlated_genes():
    values = correlated((400, 50), 0)
    values[:30, :12] += 5
    assert match_score(extents(search(values)), [(range(30), range(12))]) > 0.85


def test_a_few_samples_are_enough_for_a_large_module():
    values = correlated((1000, 8), 0)
    values[:150] += 2 * np.array([3, -2, 1, 0, -3, 2, -1, 0])
    best = search(values)[0]
    assert best.score > 50
    assert np.mean(best.genes < 150) > 0.9


@pytest.mark.parametrize("pattern", ["shift_scale", "order_preserving"])
def test_opposed_genes_are_marked_or_kept_apart(pattern):
    random = np.random.default_rng(4)
    values = random.normal(size=(80, 30))
    slopes = np.repeat([1, -1], [18, 8]) * random.uniform(0.7, 1.5, 26)
    values[:26, :14] = np.outer(slopes, random.normal(size=14))
    best = search(values, pattern)[0]
    assert best.genes[:26].tolist() == list(range(26))
    assert best.reversed[:26].tolist() == [False] * 18 + [True] * 8
    found = search(values, pattern, anticorrelated=False)
    assert found[0].genes[found[0].genes < 26].tolist() == list(range(18))
    assert not any(one.reversed.any() for one in found)


def test_flat_genes_do_not_outrank_a_real_bicluster():
    values, truth = plant("additive", (100, 30), (12, 10), 1, noise=0.1)
    nearly_flat = 5 + 1e-3 * np.random.default_rng(0).normal(size=(150, 30))
    found = search(np.vstack([values, np.zeros((100, 30)), nearly_flat]))
    assert match_score(extents(found), truth) > 0.9
    assert found[1].score < SIGNIFICANT


def test_missing_cells_are_no_evidence_and_no_obstacle():
    values, truth = plant("additive", (120, 40), (20, 14), 1, noise=0.05)
    values[np.random.default_rng(0).random(values.shape) < 0.08] = np.nan
    others = np.setdiff1d(np.arange(120), truth[0][0])
    values[others[:50], :20] = values[others[50:55]] = np.nan
    found = search(values)
    assert match_score(extents(found), truth) > 0.95
    assert found[1].score < SIGNIFICANT
    for one in found:
        assert np.isnan(values[np.ix_(one.genes, one.samples)]).mean(axis=1).max() <= 0.4


@pytest.mark.parametrize(
    "values", [plant("additive", (80, 24), (15, 8), 2, noise=0.2)[0], correlated((150, 24), 1)]
)
def test_threads_scale_and_offset_change_nothing(values):
    expected = search(values, top=30)
    for changed, threads in (values, 3), (values * 37.3 + 1e4, 1), (values * 1e-150 - 1e-149, 1):
        found = search(changed, top=30, threads=threads)
        assert extents(found) == extents(expected)
        assert [one.pattern for one in found] == [one.pattern for one in expected]
        assert [one.score for one in found] == pytest.approx([one.score for one in expected], 1e-4)
    assert extents(search(values, top=30, seed=1)) != extents(expected)
    assert extents(search(values, top=4)) == extents(expected)[:4]


@pytest.mark.parametrize("options", [{}, {"pattern": "additive", "max_residue": 0.3}], ids=str)
@pytest.mark.parametrize(
    "values", [plant("additive", (80, 24), (15, 8), 2, noise=0.2)[0], correlated((150, 24), 1)]
)
def test_scratch_files_change_nothing(values, options, no_memory):
    values = np.where(np.random.default_rng(0).random(values.shape) < 0.02, np.nan, values)
    expected, found = (search(values, storage=s, **options) for s in (Storage(), no_memory))
    assert len(found) == 10
    np.testing.assert_equal(found, expected)


@given(
    shape=st.tuples(st.integers(2, 40), st.integers(2, 14)),
    pattern=st.sampled_from(["auto", "auto", "additive", *PATTERNS]),
    least=st.tuples(st.integers(2, 6), st.integers(2, 5)),
    max_residue=st.sampled_from([None, None, 0.0, 0.05, 0.5]),
    max_overlap=st.sampled_from([0.0, 0.1, 0.5, 1.0]),
    missing=st.sampled_from([0, 0, 0.1, 0.6]),
    digits=st.sampled_from([0, 8]),
    seed=st.integers(0, 1000),
)
def test_every_limit_holds_on_any_matrix(
    shape, pattern, least, max_residue, max_overlap, missing, digits, seed
):
    values = correlated(shape, seed).round(digits)
    values[np.random.default_rng(seed).random(shape) < missing] = np.nan
    limits = {"max_residue": max_residue, "max_overlap": max_overlap}
    found = search(values, pattern, min_genes=least[0], min_samples=least[1], **limits)
    assert len(found) <= 10
    assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)
    for one in found:
        assert len(set(one.genes)) == len(one.genes) >= least[0]
        assert len(set(one.samples)) == len(one.samples) >= least[1]
        assert one.residue == pytest.approx(residue(values[np.ix_(one.genes, one.samples)]))
        assert max_residue is None or one.residue <= max_residue
    for a, b in combinations([set(product(*extent)) for extent in extents(found)], 2):
        assert len(a & b) / len(a | b) <= max_overlap
        assert a != b


def test_a_residue_of_zero_admits_what_is_exact_but_for_rounding():
    values, truth = plant("additive", (60, 20), (12, 9), 1)
    best = search(values, "additive", max_residue=0.0)[0]
    assert match_score(extents([best]), truth) == 1
    assert best.residue == 0


def test_under_a_residue_bound_the_list_is_filled_with_the_largest():
    values = np.random.default_rng(0).normal(size=(200, 10))
    values[:80] *= 0.1
    found = search(values, "additive", top=5, min_samples=8, max_residue=0.02, max_overlap=0.7)
    assert len(found) == 5
    assert min(len(one.genes) for one in found) >= 70


@pytest.mark.parametrize("pattern", Pattern)
@pytest.mark.parametrize("gene", [[0.3, -1, 2, 0.5, 9], [1, 1, 0, np.nan, 2]])
def test_evidence_averages_at_most_one_over_all_arrangements_of_a_gene(pattern, gene):
    """This is what makes p valid, whatever the search does."""
    values = np.array(list(permutations(gene)))
    genes, background = np.arange(len(values)), background_of(values)
    ordered = pattern == Pattern.ORDER_PRESERVING
    template = np.array([1.0, 0, 3, 2]) if ordered else np.array([-0.5, -1, 1, 0])
    noise = NOISE_LEVELS[5] if ordered else 0.3
    candidate = Candidate(pattern, genes, genes < 0, np.arange(4), template, noise, 0)
    ratios = np.exp(weigh_evidence(background, candidate, True).by_gene)
    assert 0.2 < ratios.mean() <= 1 + 1e-5
    assert ratios.max() > 1.5


def test_the_bet_is_fair_among_very_many_samples():
    gene = np.random.default_rng(0).lognormal(size=700).round(2)
    values = np.array([np.roll(gene, shift) for shift in range(700)])
    genes, background = np.arange(700), background_of(values)
    candidate = Candidate(Pattern.CONSTANT, genes, genes < 0, genes[:1], np.ones(1), 0.2, 0)
    ratios = np.exp(weigh_evidence(background, candidate, True).by_gene)
    assert ratios.mean() == pytest.approx(1, 1e-4)
    assert ratios.max() > 5


@pytest.mark.parametrize(("pattern", "width"), [("additive", 450), ("order_preserving", 400)])
def test_only_an_order_is_limited_in_width(pattern, width):
    values, truth = plant("additive", (20, 600), (8, 450), 1, noise=0.01)
    best = search(values, pattern, top=1)[0]
    assert best.genes.tolist() == truth[0][0].tolist()
    assert np.isin(best.samples, truth[0][1]).sum() >= 0.98 * width
    assert len(best.samples) <= 1.02 * width


def test_shuffled_genes_give_nothing_significant():
    random = np.random.default_rng(0)
    skewed = np.exp(correlated((80, 16), 0)) * random.lognormal(size=(80, 1))
    for values, pattern in product([skewed, skewed.round()], ["auto", *PATTERNS]):
        assert search(random.permuted(values, axis=1), pattern)[0].score < SIGNIFICANT

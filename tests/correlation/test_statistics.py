import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from pgomics.kernels.statistics import benjamini_hochberg, two_sided_normal, two_sided_t


def test_t_tail_matches_closed_forms_far_out():
    t = np.array([1e-3, 1, -30, 1e8, 1e100])
    assert_allclose(two_sided_t(t, 1), 2 / np.pi * np.arctan(1 / np.abs(t)), rtol=1e-12)
    root = np.sqrt(2 + t**2)
    assert_allclose(two_sided_t(t, 2), 2 / (root * (root + np.abs(t))), rtol=1e-12)


def test_t_tail_at_its_ends():
    assert_allclose(two_sided_t([0, np.inf, np.nan], 5), [1, 0, np.nan])


def test_normal_tail():
    z = np.array([0, -1.96, 30])
    assert_allclose(two_sided_normal(z), 2 * stats.norm.sf(np.abs(z)), rtol=1e-12)


def test_benjamini_hochberg_skips_missing_tests():
    p = np.random.default_rng(0).random(200).round(2) ** 3
    adjusted = benjamini_hochberg(np.insert(p, 7, np.nan))
    assert np.isnan(adjusted[7])
    assert_allclose(np.delete(adjusted, 7), stats.false_discovery_control(p))


def test_benjamini_hochberg_counts_tests_left_out():
    p = np.array([0.001, 0.04, 0.0005])
    expected = stats.false_discovery_control(np.append(p, np.ones(7)))[:3]
    assert_allclose(benjamini_hochberg(p, n_tests=10), expected)
    assert len(benjamini_hochberg(np.array([]))) == 0

import numpy as np
import pytest

from tests.exact_biclusters.oracle import mean_squared_residue


def test_one_raised_corner_of_two_by_two_leaves_a_quarter_in_each_cell():
    assert mean_squared_residue(np.array([[0.0, 0.0], [0.0, 4.0]])) == 1.0


def test_row_and_column_effects_and_a_large_offset_change_nothing():
    rng = np.random.default_rng(0)
    noise = rng.integers(0, 9, (7, 5)).astype(float)
    moved = noise + rng.integers(0, 99, (7, 1)) + rng.integers(0, 99, 5) + 1e12
    assert mean_squared_residue(moved) == pytest.approx(mean_squared_residue(noise), rel=1e-12)


def test_means_are_over_the_cells_present():
    values = np.random.default_rng(1).normal(size=(6, 5))
    values[0, 0] = values[3, 2] = np.nan
    rows, columns = np.nanmean(values, axis=1), np.nanmean(values, axis=0)
    expected = np.nanmean((values - rows[:, None] - columns + np.nanmean(values)) ** 2)
    with_empty_gene = np.vstack([values, np.full(5, np.nan)])
    assert mean_squared_residue(with_empty_gene) == pytest.approx(expected)


def test_no_cells_have_no_residue():
    assert np.isnan(mean_squared_residue(np.full((2, 2), np.nan)))

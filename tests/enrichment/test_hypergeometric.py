from fractions import Fraction
from math import comb

import numpy as np
import pytest
from scipy.stats import hypergeom

from pgomics.kernels.enrichment import hypergeometric_tail


@pytest.mark.parametrize("population", [1, 2, 7, 13])
def test_equals_exact_fractions_in_every_small_case(population):
    for drawn in range(population + 1):
        cases = [
            (overlap, size)
            for size in range(population + 1)
            for overlap in range(max(0, size + drawn - population), min(size, drawn) + 1)
        ]
        exact = [
            Fraction(
                sum(
                    comb(size, k) * comb(population - size, drawn - k) for k in range(at, drawn + 1)
                ),
                comb(population, drawn),
            )
            for at, size in cases
        ]
        found = hypergeometric_tail(*np.array(cases).T, drawn, population)
        np.testing.assert_allclose(found, np.array(exact, float), rtol=1e-12)


def test_keeps_its_digits_in_both_far_tails():
    overlap = np.arange(0, 1500, 37)
    size = np.full(len(overlap), 9000)
    expected = hypergeom.sf(overlap - 1, 60_000, size, 3000)
    found = hypergeometric_tail(overlap, size, 3000, 60_000)
    assert expected[expected > 0].min() < 1e-250
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-300)

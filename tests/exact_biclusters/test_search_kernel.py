import numpy as np
import pytest

from pgomics.kernels.exact_biclusters import search
from pgomics.kernels.exact_biclusters.biclusters import Biclusters
from pgomics.kernels.exact_biclusters.patterns import SHAPES, Goal
from pgomics.kernels.quantization.rules import Rule
from pgomics.kernels.sheets import Sheet
from pgomics.kernels.workers import Workers
from tests.exact_biclusters.oracle import (
    PATTERNS,
    maximal_biclusters,
    mean_squared_residue,
    quantize,
    random_matrix,
)

SIZES = [(1, 1), (2, 5), (7, 5), (40, 6), (64, 5), (65, 5), (600, 6), (5, 70), (4, 200)]
VALUES = [(1, 2), (-2, -1, 0, 1, 2, 4), tuple(range(1, 25))]


def discrete(values, pattern, storage=None):
    return quantize(
        values, Rule("discrete", scale="log" if "mult" in pattern else "linear"), storage
    )


def find(matrix, goal, threads=1, n_bytes=2**30):
    parts = []
    search.list_complete(
        matrix, goal, Workers(threads), search.Room(n_bytes), lambda found: found, parts.append
    )
    found = Biclusters.join(parts)
    return found.take(found.largest_first())


def as_tuples(found):
    genes, samples = (np.split(side.positions, side.offsets[1:])[:-1] for side in found)
    return [(tuple(g.tolist()), tuple(s.tolist())) for g, s in zip(genes, samples, strict=True)]


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_equals_brute_force_under_any_sizes_and_constraints(pattern, size, no_memory):
    for seed, levels in enumerate(VALUES):
        rng = np.random.default_rng([seed, *size])
        values = random_matrix([seed, *size], *size, levels)
        matrix, every = discrete(values, pattern), maximal_biclusters(values, pattern)
        on_file = discrete(values, pattern, no_memory)
        for trial in range(12):
            least = rng.integers(1, 5, 2).tolist() if trial else [1, 1]
            genes, samples = (
                tuple(np.unique(rng.integers(n, size=rng.integers(3) * (trial > 5))).tolist())
                for n in size
            )
            expected = [
                (g, s)
                for g, s in every
                if len(g) >= least[0] and len(s) >= least[1]
                if set(genes) <= set(g) and set(samples) <= set(s)
            ]
            goal = Goal(SHAPES[pattern], *least, genes, samples)
            assert sorted(as_tuples(find(matrix, goal))) == sorted(expected), goal
            if trial % 3 == seed:
                room = int(rng.choice([0, 4000, 30_000])) if max(size) < 100 else 30_000
                assert sorted(as_tuples(find(on_file, goal, 1, room))) == sorted(expected), goal


@pytest.mark.parametrize("pattern", PATTERNS)
def test_order_is_the_same_whatever_the_threads_and_steps(pattern, monkeypatch):
    matrix = discrete(random_matrix(1, 300, 9, (1, 2, 3)), pattern)
    goal = Goal(SHAPES[pattern], 3, 2)
    expected = as_tuples(find(matrix, goal))
    cells = [len(genes) * len(samples) for genes, samples in expected]
    assert cells == sorted(cells, reverse=True)
    monkeypatch.setattr(search, "_WORK_PER_STEP", 20_000)
    monkeypatch.setattr(search, "_BICLUSTERS_PER_STEP", 50)
    monkeypatch.setattr(search, "_POSITIONS_PER_STEP", 10)
    assert as_tuples(find(matrix, goal, threads=3)) == expected
    assert as_tuples(find(matrix, goal, threads=3, n_bytes=30_000)) == expected
    counts = []
    search.count_complete(matrix, goal, Workers(3), search.Room(), counts.append)
    assert sum(counts) == len(expected) > 100


@pytest.mark.parametrize("pattern", PATTERNS[:4])
def test_larger_minimum_sizes_only_filter_when_both_sides_pass_64(pattern):
    rng = np.random.default_rng(2)
    values = rng.integers(0, 30, (150, 70)).astype(float)
    values[:80, :66] = np.where(rng.random((80, 66)) < 0.998, 3, 4)
    matrix = discrete(values, pattern)
    loose = as_tuples(find(matrix, Goal(SHAPES[pattern], 3, 3)))
    strict = as_tuples(find(matrix, Goal(SHAPES[pattern], 70, 20)))
    assert strict == [(g, s) for g, s in loose if len(g) >= 70 and len(s) >= 20]
    assert max(len(samples) for _, samples in strict) == 66


@pytest.mark.parametrize("pattern", PATTERNS[:4])
def test_a_nearly_flat_matrix_is_split_without_trying_every_set_of_samples(pattern):
    values = np.ones((300, 40))
    values[np.arange(8), np.arange(8) * 5] = 2
    matrix, goal = discrete(values, pattern), Goal(SHAPES[pattern], 100, 2)
    expected = as_tuples(find(matrix, goal))
    assert len(expected) == 2**8
    assert as_tuples(find(matrix, goal, threads=2, n_bytes=20_000)) == expected


def test_residues_follow_equation_30_under_a_large_offset(no_memory):
    values = np.random.default_rng(3).normal(size=(30, 6)) + 1e9
    found = find(quantize(values, Rule("levels", 4)), Goal(SHAPES["additive"], 1, 1))
    expected = [mean_squared_residue(values[np.ix_(g, s)]) for g, s in as_tuples(found)]
    sheet = Sheet(no_memory, values.shape, float)
    sheet[0:30] = values
    np.testing.assert_allclose(found.mean_squared_residues(sheet), expected, atol=1e-13)

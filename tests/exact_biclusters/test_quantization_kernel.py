import numpy as np
import pytest
from scipy.stats import rankdata

from pgomics.errors import InvalidArgument
from pgomics.kernels.exact_biclusters.bitmaps import compose, count_bitmaps, decompose
from pgomics.kernels.quantization import tallies
from pgomics.kernels.quantization.rules import MISSING, Rule
from pgomics.kernels.rows import Rows
from pgomics.kernels.workers import Workers
from tests.exact_biclusters.oracle import quantize


def levels_of(values, *rule, **options):
    levels, cells = quantize(np.array(values, float, ndmin=2), Rule(*rule, **options))
    return np.append(levels.numbers, 0)[cells[:]]


@pytest.fixture
def values():
    rng = np.random.default_rng(0)
    return np.where(rng.random((90, 11)) < 0.1, np.nan, rng.normal(5, 2, (90, 11)))


@pytest.mark.parametrize(("scope", "axis"), [("matrix", None), ("gene", 1)])
def test_levels_width_and_quantiles_follow_their_definitions(values, scope, axis):
    least, most = (f(values, axis=axis, keepdims=True) for f in (np.nanmin, np.nanmax))
    ranks = rankdata(values, axis=axis, nan_policy="omit").reshape(values.shape)
    n = np.sum(~np.isnan(values), axis=axis, keepdims=True)
    for method, amount, below in [
        ("levels", 7, np.minimum((values - least) / (most - least) * 7, 6)),
        ("width", 0.3, (values - least) / 0.3),
        ("quantiles", 4, (ranks - 0.5) * 4 / n),
    ]:
        expected = np.nan_to_num(np.floor(below) + 1)
        np.testing.assert_array_equal(levels_of(values, method, amount, scope), expected)


@pytest.mark.parametrize("scale", ["linear", "log"])
@pytest.mark.parametrize("rule", [("levels", 9), ("width", 0.4), ("quantiles", 5), ("discrete",)])
def test_cells_lie_within_the_bounds_of_their_levels(values, rule, scale):
    values = values - 5
    matrix, cells = quantize(values, Rule(*rule, scale=scale))
    present, cells = values[~np.isnan(values)], cells[:][~np.isnan(values)]
    assert np.bincount(cells).tolist() == matrix.n_cells.tolist()
    assert np.all(
        (matrix.lower[cells] - 1e-12 <= present) & (present <= matrix.upper[cells] + 1e-12)
    )
    assert np.all((matrix.lower <= matrix.centroids) & (matrix.centroids <= matrix.upper))


def test_decimals_on_an_edge_belong_to_the_level_above():
    tenths = np.arange(30) / 10
    matrix = quantize(tenths[None], Rule("width", 0.1)).levels
    assert matrix.numbers.tolist() == list(range(1, 31))
    assert matrix.lower.tolist() == tenths.tolist()


def test_discrete_decimals_keep_their_differences():
    codes = quantize(np.array([[0.1, 0.3, 0.5, 1.5]]), Rule("discrete")).levels.codes
    assert codes.tolist() == [1, 3, 5, 15]


def test_ties_share_a_quantile_without_swallowing_the_rest():
    assert levels_of([0] * 7 + [1] * 3, "quantiles", 2).tolist() == [[1] * 7 + [2] * 3]
    assert levels_of([0] * 3 + [1] * 7, "quantiles", 2).tolist() == [[1] * 3 + [2] * 7]


def test_the_log_scale_keeps_signs_and_skips_zero():
    assert levels_of([-4, -1, 0, 1, 3, 4], "width", 1, scale="log").tolist() == [
        [-3, -1, 0, 1, 2, 3]
    ]


@pytest.mark.parametrize("outlier", [1e6, -1e6, 1e300])
def test_outliers_do_not_ruin_the_default(values, outlier):
    values[:3, 0] = outlier
    counts = np.unique(levels_of(values, "default"), return_counts=True)[1]
    assert counts.max() < values.size / 5
    assert len(counts) < 30


def test_the_default_is_discrete_only_if_all_values_are_few():
    values = np.zeros((4000, 10))
    values[5, 3] = 2
    assert quantize(values, Rule("default")).levels.rule.method == "discrete"
    values.flat[1:1000:3] = np.arange(333)  # Between the cells that are looked at first.
    assert quantize(values, Rule("default")).levels.rule.method == "width"


@pytest.mark.parametrize("scope", ["matrix", "gene"])
@pytest.mark.parametrize("rule", [("levels", 3), ("width", 1), ("quantiles", 3), ("coarse", None)])
def test_flat_and_empty_matrices(rule, scope):
    assert len(np.unique(levels_of(np.full((2, 3), 7), *rule, scope))) == 1
    assert not levels_of(np.full((2, 3), np.nan), *rule, scope).any()


def test_a_width_too_small_to_number_the_levels_is_refused():
    with pytest.raises(InvalidArgument, match="width 1e-300 cannot divide"):
        levels_of([0, 1], "width", 1e-300)


@pytest.mark.parametrize("n_quantiles", [1, 2, 7, 100])
def test_quantiles_from_passes_are_those_of_the_sorted_values(n_quantiles, monkeypatch):
    monkeypatch.setattr(tallies, "_BINS_PER_PASS", 256)
    rng = np.random.default_rng(n_quantiles)
    normal = rng.normal(size=(300, 20))
    for values in (
        normal,
        normal.round(1),
        1e9 + normal * 1e-6,
        np.where(normal < 0.5, normal * 0, np.exp(100 * normal)),
        np.where(normal < 0, np.nan, 3.0),
    ):
        expected = tallies.edges_of_sorted(np.sort(values[~np.isnan(values)]), n_quantiles)
        edges = tallies.quantile_edges(Rows.of(values, Workers()), n_quantiles)
        np.testing.assert_array_equal(edges, expected)


def test_bitmaps_sum_to_the_matrix(values):
    by_gene = quantize(values, Rule("levels", 6)).cells
    for sheet in (by_gene, by_gene.transposed()):
        counts, cells = count_bitmaps(sheet, 6, lambda: None), sheet[:]
        rebuilt = np.full(cells.shape, MISSING, np.int32)
        for first in (0, 3):
            offsets, lines, bits = decompose(sheet, first, counts[first : first + 3], lambda: None)
            levels = first + np.repeat(np.arange(3), np.diff(offsets))
            expected = np.packbits(cells[lines] == levels[:, None], axis=1)
            np.testing.assert_array_equal(bits, expected)
            compose(levels, lines, bits, rebuilt)
        np.testing.assert_array_equal(rebuilt, cells)

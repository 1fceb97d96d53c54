import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pgomics.errors import InvalidArgument, InvalidData, NotFound
from tests.correlation import oracle
from tests.correlation.oracle import METHODS, awkward_matrix, positions

VALUES = awkward_matrix(21, genes=30, samples=40, missing=0.04)
SHEET = pd.DataFrame(
    {
        "age": np.where(np.arange(40) == 3, np.nan, np.random.default_rng(0).gamma(9, 5, 40)),
        "disease": ["tumour"] * 14 + [None] + ["normal"] * 25,
        "dose": [0.5] * 20 + [10.0] * 20,
        "batch": [1, 2, 3, 3] * 10,
    },
    index=[f"s{i}" for i in range(40)],
)
TUMOUR = SHEET.disease.map({"normal": 0, "tumour": 1}).to_numpy(float)


@pytest.fixture(scope="module")
def dataset(store):
    dataset = store(VALUES)
    dataset.annotate_samples(SHEET)
    return dataset


def by_position(frame):
    return frame.iloc[np.argsort(positions(frame.gene))]


@pytest.mark.parametrize("method", METHODS)
def test_a_numeric_trait(dataset, method):
    found = dataset.correlate_trait("age", method)
    expected = [oracle.correlation(gene, SHEET.age.to_numpy(), method) for gene in VALUES]
    assert_allclose(by_position(found)[["r", "n"]], expected, rtol=1e-10)
    tested = found.dropna(subset="p")
    assert tested.p.is_monotonic_increasing
    assert_allclose(tested.fdr, stats.false_discovery_control(tested.p))
    assert found.reference.isna().all()


def test_two_values_give_students_test_and_state_the_reference(dataset):
    found = dataset.correlate_trait("disease", genes=["g0", "g9"])
    assert set(zip(found.reference, found.level, strict=True)) == {("normal", "tumour")}
    for row, gene in zip(found.itertuples(), VALUES[positions(found.gene)], strict=True):
        test = stats.ttest_ind(gene[TUMOUR == 1], gene[TUMOUR == 0], nan_policy="omit")
        assert row.p == pytest.approx(test.pvalue)
        assert np.sign(row.r) == np.sign(test.statistic)
    turned = dataset.correlate_trait("disease", genes=["g0", "g9"], reference="tumour")
    assert_allclose(turned.r, -found.r)
    assert set(turned.level) == {"normal"}


def test_bicor_never_down_weights_a_two_valued_trait(dataset):
    """Half and half, the MAD is not zero; nor is it Pearson's centre once a sample is missing."""
    found = by_position(dataset.correlate_trait("dose", "bicor"))
    assert set(found.reference) == {"0.5"}
    for row in 0, 2, 10, 15:
        shared = ~np.isnan(VALUES[row])
        x, y = oracle.biweights(VALUES[row, shared]), stats.zscore(SHEET.dose.to_numpy()[shared])
        assert found.r.iloc[row] == pytest.approx(x @ y / np.linalg.norm(x) / np.linalg.norm(y))


def test_batches_are_categories(dataset):
    with pytest.raises(InvalidArgument, match="3 values, not two"):
        dataset.correlate_trait("batch")
    with pytest.raises(NotFound, match='value "4"'):
        dataset.correlate_trait("batch", level="4")
    batch = SHEET.batch.to_numpy()
    for options, reference, trait in (
        ({"level": "2"}, "all others", 1.0 * (batch == 2)),
        ({"reference": "3", "level": "1"}, "3", np.where(batch == 2, np.nan, batch == 1)),
        ({"samples": SHEET.index[batch < 3]}, "1", np.where(batch == 3, np.nan, batch == 2)),
    ):
        (found,) = dataset.correlate_trait("batch", genes=["g0"], **options).itertuples()
        assert found.reference == reference
        assert (found.r, found.n) == pytest.approx(oracle.correlation(VALUES[0], trait))


@pytest.mark.parametrize(
    ("method", "inflation"), [("pearson", 1), ("spearman", 1.06), ("bicor", 1)]
)
def test_differential_correlation_is_fishers_test(dataset, method, inflation):
    found = dataset.differential_correlation("disease", method)
    (r0, n0), (r1, n1) = (oracle.all_pairs(VALUES[:, g == TUMOUR], method)[2:] for g in (0, 1))
    groups = found[["r_reference", "n_reference", "r_level", "n_level"]].T
    assert_allclose(groups, [r0, n0, r1, n1], atol=1e-11)
    defined = (np.maximum(abs(r0), abs(r1)) < 1 - 1e-9) & (np.minimum(n0, n1) > 3)
    r0, n0, r1, n1 = r0[defined], n0[defined], r1[defined], n1[defined]
    z = (np.arctanh(r1) - np.arctanh(r0)) / np.sqrt(inflation / (n0 - 3) + inflation / (n1 - 3))
    assert_allclose(found.z[defined], z, atol=1e-8)
    assert_allclose(found.p[defined], 2 * stats.norm.sf(abs(z)), rtol=1e-7)
    assert found.z[~defined].isna().all()


def test_differential_filters(dataset):
    everything = dataset.differential_correlation("disease").dropna()
    of_g9 = everything.query("a == 'g9' or b == 'g9'").z
    top = dataset.differential_correlation("disease", top_k=3).query("a == 'g9'")
    assert_allclose(top.z.abs(), of_g9.abs().nlargest(3))
    few = dataset.differential_correlation("disease", genes=["g9"], against_genes=["g0", "g9"])
    assert_allclose(few.z, of_g9.iloc[:1])
    gained = dataset.differential_correlation("disease", min_abs_z=1.5, sign="positive")
    assert_allclose(gained.z, everything.z[everything.z >= 1.5])
    passing = everything.z[stats.false_discovery_control(everything.p) <= 0.7]
    assert len(passing) > 0
    assert_allclose(dataset.differential_correlation("disease", max_fdr=0.7).z, passing)


def test_groups_can_be_listed(dataset):
    normal, tumour = list(SHEET.index[TUMOUR == 0]), list(SHEET.index[TUMOUR == 1])
    found = dataset.differential_correlation(reference_samples=normal, level_samples=tumour)
    assert_allclose(found.z, dataset.differential_correlation("disease").z)
    with pytest.raises(InvalidArgument, match="share"):
        dataset.differential_correlation(reference_samples=normal, level_samples=normal[:5])
    with pytest.raises(InvalidData, match="3 samples"):
        dataset.differential_correlation(reference_samples=normal, level_samples=tumour[:3])
    with pytest.raises(InvalidArgument, match="either annotation"):
        dataset.differential_correlation()

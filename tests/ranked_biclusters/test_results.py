import numpy as np
import pandas as pd
import psycopg
import pytest
from scipy import stats

from pgomics.errors import AlreadyExists, InvalidData, NotFound, PermissionDenied
from pgomics.operations.ranked_biclusters.results import open_result
from tests.ranked_biclusters.planted import plant

VALUES, TRUTH = plant("shift_scale", (60, 24), (12, 8), 2)


def one_bicluster(**columns):
    return pd.DataFrame({"genes": [["g0", "g1"]], "samples": [["s0", "s1"]], **columns})


def test_a_stored_result_reads_back_as_it_was_returned(either_db, store):
    dataset = store(VALUES, [f"gène '{i}',{{}}" for i in range(60)], on=either_db)
    found = dataset.bicluster(top=4, result="first")
    assert len(found["anticorrelated"][0]) > 0
    pd.testing.assert_frame_equal(either_db.biclusters("first"), found)
    listed = either_db.bicluster_results().set_index("name").loc["first"]
    assert (listed["dataset"], listed["n_biclusters"], listed["stale"]) == (dataset.name, 4, False)
    with pytest.raises(AlreadyExists):
        dataset.bicluster(result="first")
    dataset.store_biclusters(found[1:], "first", replace=True)
    pd.testing.assert_frame_equal(either_db.biclusters("first"), found[1:].reset_index(drop=True))
    either_db.drop_biclusters("first")
    with pytest.raises(NotFound, match='bicluster result "first" does not exist'):
        either_db.biclusters("first")


def test_only_storing_needs_a_writable_transaction(store, sql):
    name = store(VALUES).name
    sql.execute("SET default_transaction_read_only = on")
    assert len(sql.execute("SELECT * FROM omics.bicluster(%s, top => 2)", [name]).fetchall()) == 2
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="read-only"):
        sql.execute("SELECT * FROM omics.bicluster(%s, result => 'refused')", [name])


def test_the_rows_of_the_exact_search_can_be_stored(either_db, store):
    dataset = store(np.random.default_rng(0).integers(0, 3, (12, 6)), on=either_db)
    exact = dataset.all_biclusters("constant", discrete=True)
    dataset.all_biclusters("constant", discrete=True, into="exact_rows")
    dataset.store_biclusters("exact_rows", "exact")
    stored = either_db.biclusters("exact").rename(columns={"rank": "id"})
    pd.testing.assert_frame_equal(stored[exact.columns], exact)
    assert stored["p"].isna().all()


@pytest.mark.parametrize(
    ("frame", "error", "message"),
    [
        (one_bicluster(genes=[["g0", "nope"]]), NotFound, 'has no gene "nope"'),
        (one_bicluster(samples=[[]]), InvalidData, "one or more names"),
        (one_bicluster(genes=["g0"]), InvalidData, "must be an array"),
        (one_bicluster(p=["small"]), InvalidData, "must be a number"),
        (pd.concat([one_bicluster(rank=[1])] * 2), InvalidData, "2 biclusters have rank 1"),
    ],
)
def test_bad_rows_store_nothing(db, store, frame, error, message):
    with pytest.raises(error, match=message):
        store(VALUES).store_biclusters(frame, "bad")
    assert "bad" not in db.bicluster_results()["name"].tolist()


def test_a_result_is_shared_with_its_dataset_and_outlives_it(store, new_role, connect_as):
    owner, reader = new_role(), new_role()
    with connect_as(owner) as mine, connect_as(reader) as theirs:
        dataset = store(VALUES, on=mine)
        dataset.store_biclusters(one_bicluster(), "mine")
        assert theirs.bicluster_results().empty
        assert theirs.sql("SELECT * FROM omics_store.bicluster").empty
        mine.grant_dataset(dataset.name, reader)
        assert len(theirs.biclusters("mine")) == 1
        with pytest.raises(PermissionDenied):
            theirs.drop_biclusters("mine")
        theirs.dataset(dataset.name).store_biclusters(one_bicluster(), "theirs")
        assert mine.bicluster_results()["name"].tolist() == ["mine"]
        dataset.drop()
        assert mine.bicluster_results()["stale"].tolist() == [True]
        assert len(mine.biclusters("mine")) == 1
        with pytest.raises(NotFound, match="of bicluster result"):
            mine.bicluster_associations("mine")


def test_associations_agree_with_scipy(either_db, store):
    random = np.random.default_rng(1)
    batch, age = np.repeat(["a", "b", "c"], 10).astype(object), random.normal(50, 9, 30)
    batch[0] = None
    profile = random.normal(size=30) + 3 * (batch == "b")
    dataset = store(np.outer([1, -2, 3], profile), on=either_db)
    samples = [f"s{i}" for i in range(30)]
    dataset.store_biclusters(one_bicluster(samples=[samples[:14]]), "tested")
    with pytest.raises(NotFound, match="no sample annotations"):
        either_db.bicluster_associations("tested")
    dataset.annotate_samples(pd.DataFrame({"batch": batch, "age": age}, index=samples))
    found = either_db.bicluster_associations("tested").fillna({"level": ""})
    inside = np.arange(30) < 14
    expected = {
        ("batch", "membership", "a"): stats.hypergeom.sf(8, 29, 9, 13),
        ("batch", "membership", "b"): stats.hypergeom.sf(3, 29, 10, 13),
        ("batch", "membership", "c"): 1,
        ("batch", "profile", ""): stats.f_oneway(profile[1:10], profile[10:14]).pvalue,
        ("age", "membership", ""): stats.ttest_ind(age[inside], age[~inside]).pvalue,
        ("age", "profile", ""): stats.pearsonr(age[:14], profile[:14]).pvalue,
    }
    assert found.set_index(["annotation", "test", "level"])["p"].to_dict() == pytest.approx(
        expected
    )
    np.testing.assert_allclose(found["fdr"], stats.false_discovery_control(found["p"]))


@pytest.mark.parametrize("n_in_batch", [10, 20])
def test_a_batch_effect_shows_as_one(db, store, n_in_batch):
    random = np.random.default_rng(2)
    values = random.normal(size=(200, 40))
    values[:50, :n_in_batch] += random.choice([-4, 4], (50, 1))
    dataset = store(values)
    labels = {"batch": np.where(np.arange(40) < n_in_batch, "x", "y"), "sex": ["f", "m"] * 20}
    dataset.annotate_samples(pd.DataFrame(labels, index=[f"s{i}" for i in range(40)]))
    dataset.bicluster(top=1, result="batches", replace=True)
    found = db.bicluster_associations("batches")
    assert set(found.query("fdr < 0.001")["annotation"]) == {"batch"}


def test_large_biclusters_are_written_and_read_in_batches(db, store):
    random = np.random.default_rng(0)
    dataset = store(random.normal(size=(6000, 4)))
    genes = [[f"g{i}" for i in random.permutation(6000)[:5000]] for _ in range(50)]
    frame = pd.DataFrame({"genes": genes, "samples": [["s0", "s1"]] * 50})
    dataset.store_biclusters(frame, "large")
    with db._session.database() as database:
        read = [[f"g{i}" for i in one.genes] for one in open_result(database, "large", None)]
    assert read == genes

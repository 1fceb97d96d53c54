import numpy as np
import psycopg
import pytest

from pgomics.errors import InvalidData, NotFound
from tests.exact_biclusters.oracle import random_matrix

VALUES = [[0, 1, 4], [np.nan, 1.5, 3], [0.5, 4, 3.5]]
COUNT = "SELECT count(*) FROM omics.all_biclusters(%s, 'constant', 1, 1, %s, engine => %s)"


def stored(sql, dataset):
    query = "SELECT quantization FROM omics.quantizations WHERE dataset = %s ORDER BY 1"
    return [number for (number,) in sql.execute(query, [dataset.name])]


def test_quantize_lists_occupied_levels_and_views_show_their_bitmaps(either_db, store):
    dataset = store(VALUES, on=either_db)
    for _ in range(2):
        levels = dataset.quantize(4)
        assert levels.iloc[:, :5].to_numpy().tolist() == [
            [1, 0, 1, 0.5, 2],
            [2, 1, 2, 1.5, 2],
            [4, 3, 4, 3.5, 4],
        ]

    def view(columns, name):
        query = f"SELECT {columns}::text FROM omics.{name} WHERE dataset = %s AND level = 4"
        return sorted(either_db.sql(query, [dataset.name]).to_numpy().tolist())

    assert view("gene, samples", "gene_bitmaps") == [["g0", "001"], ["g1", "001"], ["g2", "011"]]
    assert view("sample, genes", "sample_bitmaps") == [["s1", "001"], ["s2", "111"]]


def test_elementary_matrix_and_shared_levels(store):
    dataset = store(VALUES)
    assert dataset.elementary_matrix(2, 4).to_numpy().tolist() == [["g0", "s1"], ["g1", "s1"]]
    shared = dataset.shared_levels(["g0", "g1"], 4)
    assert shared.to_numpy().tolist() == [["s1", 2, 1, 2], ["s2", 4, 3, 4]]
    assert list(dataset.shared_levels(["g1"], 4)["sample"]) == ["s1", "s2"]
    with pytest.raises(NotFound, match="has level 3"):
        dataset.elementary_matrix(3, 4)


def test_the_default_is_reported_and_can_be_repeated(store, sql):
    name = store(np.random.default_rng(0).normal(size=(50, 9))).name
    query = "SELECT level, n_cells, width FROM omics.quantize(%s, width => %s)"
    by_default = sql.execute(query, [name, None]).fetchall()
    assert f"width => {by_default[0][2]}" in sql.notices[0]
    assert sql.execute(query, [name, by_default[0][2]]).fetchall() == by_default


@pytest.mark.parametrize("engine", ["kernel", "sql"])
def test_a_matrix_with_no_cell_at_any_level(store, engine):
    dataset = store(np.zeros((3, 3)))
    for _ in range(2):
        assert dataset.quantize(scale="log").empty
        assert dataset.all_biclusters("multiplicative", engine=engine).empty


def test_bitmaps_are_reused_bounded_and_go_with_their_version(store, sql):
    dataset = store(VALUES)
    dataset.all_biclusters("constant", levels=2)
    (first,) = stored(sql, dataset)
    dataset.all_biclusters("additive", levels=2, engine="sql")
    assert stored(sql, dataset) == [first]
    numbers = [int(dataset.quantize(levels)["quantization"][0]) for levels in range(3, 13)]
    assert stored(sql, dataset) == numbers[-8:]
    dataset = store(np.ones((2, 2)), name=dataset.name)
    assert list(dataset.quantize(12)["n_cells"]) == [4]
    left = "SELECT count(*) FROM omics_store.elementary_matrix WHERE quantization = ANY (%s)"
    assert sql.execute(left, [[first, *numbers]]).fetchone() == (0,)


@pytest.mark.parametrize("engine", ["kernel", "sql"])
def test_a_read_only_transaction_computes_without_storing(store, sql, engine):
    dataset = store(random_matrix(0, 20, 9))
    sql.execute("SET default_transaction_read_only = on")
    (count,) = sql.execute(COUNT, [dataset.name, 3, engine]).fetchone()
    assert stored(sql, dataset) == []
    assert count == dataset.count_biclusters("constant", 1, 1, 3)


def test_bitmaps_are_private_until_shared_and_only_the_owner_stores(store, new_role, connect_as):
    reader = new_role()
    with connect_as(new_role()) as owners, connect_as(reader) as readers:
        dataset = store(VALUES, on=owners)
        expected = dataset.quantize(2)
        for relation in ("omics.gene_bitmaps", "omics_store.elementary_matrix"):
            assert readers.sql(f"SELECT level FROM {relation}").empty
        owners.sql("SELECT omics.grant_dataset(%s, %s)", [dataset.name, reader])
        assert readers.dataset(dataset.name).quantize(2).equals(expected)
        assert readers.dataset(dataset.name).quantize(3)["quantization"].isna().all()
        assert len(readers.sql("SELECT * FROM omics.quantizations")) == 1


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_two_searches_at_once_neither_wait_nor_fail(store, sql, url, isolation):
    dataset = store(VALUES)
    for levels in range(3, 11):
        dataset.quantize(levels)
    with psycopg.connect(url, autocommit=True) as other:
        for connection in (sql, other):
            connection.execute(f"SET lock_timeout = 200; BEGIN ISOLATION LEVEL {isolation}")
        counts = [c.execute(COUNT, [dataset.name, 2, "sql"]).fetchone() for c in (sql, other)]
        sql.execute("COMMIT")
        counts.append(other.execute(COUNT, [dataset.name, 20, "sql"]).fetchone())
        other.execute("COMMIT")
    assert counts == [(dataset.count_biclusters("constant", 1, 1, n),) for n in (2, 2, 20)]


def test_bitmaps_that_outlive_their_version_are_swept(store, sql):
    dataset = store(VALUES)
    with sql.transaction():
        (orphan,) = sql.execute(
            "SELECT quantization FROM omics.quantize(%s, 2)", [dataset.name]
        ).fetchone()
        dataset = store(np.ones((2, 2)), name=dataset.name)
    assert list(dataset.quantize(2)["n_cells"]) == [4]
    assert not sql.execute("SELECT FROM omics_store.quantization WHERE id = %s", [orphan]).rowcount


@pytest.mark.parametrize(
    "change", ["samples[1] = 99", "samples = '{}'", "sample_bitmaps[1] = NULL"]
)
def test_altered_bitmaps_give_an_error(store, sql, change):
    dataset = store(VALUES)
    number = dataset.quantize(2)["quantization"][0]
    sql.execute(f"UPDATE omics_store.elementary_matrix SET {change} WHERE quantization = {number}")
    with pytest.raises(InvalidData, match="stored bitmaps"):
        dataset.all_biclusters("constant", levels=2)


def test_levels_are_counted_where_the_bitmaps_would_not_fit(db, store):
    dataset = store(np.random.default_rng(0).normal(size=(5000, 40)))
    with db._session.connection.transaction():
        db.sql("SET LOCAL omics.memory_limit = '2MB'")
        counted = dataset.quantize(7)
    assert counted.pop("quantization").isna().all()
    assert counted.equals(dataset.quantize(7).drop(columns="quantization"))


def test_a_level_for_each_cell_is_listed_but_does_not_fill_the_disk(store, sql):
    dataset = store(np.random.default_rng(0).normal(size=(8000, 3)))
    sql.execute("SET omics.memory_limit = '16MB'")
    query = "SELECT count(*), count(quantization) FROM omics.quantize(%s, discrete => true)"
    assert sql.execute(query, [dataset.name]).fetchone() == (24_000, 0)
    assert "too many bitmaps" in sql.notices[-1]


def test_bitmaps_stored_a_few_levels_at_a_time_are_whole(store, sql):
    values = random_matrix(0, 2000, 12, tuple(range(60)))
    dataset = store(values)
    sql.execute("SET omics.memory_limit = '1MB'")
    sql.execute("SELECT FROM omics.quantize(%s, width => 1)", [dataset.name])
    query = "SELECT level, sample, genes::text FROM omics.sample_bitmaps WHERE dataset = %s"
    rebuilt = np.full(values.shape, np.nan)
    for level, sample, genes in sql.execute(query, [dataset.name]):
        rebuilt[np.array(list(genes)) == "1", int(sample[1:])] = level - 1
    np.testing.assert_array_equal(rebuilt, values)

import numpy as np
import pandas as pd
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgomics
from pgomics.operations.matrix import open_matrix


def random_matrix(seed, n_genes, n_samples, missing=0.2):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_genes, n_samples))
    values[rng.random(values.shape) < missing] = np.nan
    return values


@given(seed=st.integers(0, 99), shape=st.tuples(st.integers(1, 30), st.integers(1, 20)))
def test_every_form_gives_the_matrix_back(either_db, store, seed, shape):
    values = random_matrix(seed, *shape)
    dataset = store(values, on=either_db)
    assert dataset.shape == shape
    assert dataset.info["n_missing"] == np.isnan(values).sum()
    np.testing.assert_array_equal(dataset.to_pandas(), values)
    np.testing.assert_array_equal(np.array(list(dataset.matrix()["expression"]), float), values)
    cells = dataset.cells().pivot(index="gene", columns="sample", values="value")
    np.testing.assert_array_equal(cells.reindex_like(dataset.to_pandas()), values)


@pytest.mark.parametrize(("shape", "offset"), [((9000, 40), 1e9), ((3, 2500), 0), ((8, 1), 0)])
def test_statistics_equal_pandas(store, shape, offset):
    values = random_matrix(1, *shape) + offset
    values[1] = np.nan
    dataset, frame = store(values), pd.DataFrame(values - offset)
    for found, axis in ((dataset.genes(), 1), (dataset.samples(), 0)):
        assert found["n"].tolist() == frame.count(axis=axis).tolist()
        assert found["position"].tolist() == list(range(1, len(found) + 1))
        np.testing.assert_allclose(found["sd"], frame.std(axis=axis), rtol=1e-6)
        for name in ("mean", "min", "max"):
            np.testing.assert_allclose(
                found[name] - offset, getattr(frame, name)(axis=axis), atol=1e-4
            )


def test_constant_gene_has_no_spread(store):
    assert store([[0.1] * 7]).genes()[["mean", "sd"]].iloc[0].tolist() == [0.1, 0]


def test_missing_is_null_in_sql(store, sql):
    name = store([[np.nan, 1]]).name
    assert sql.execute("SELECT * FROM omics.matrix(%s)", [name]).fetchall() == [("g0", [None, 1])]
    assert sql.execute("SELECT sd FROM omics.genes(%s)", [name]).fetchall() == [(None,)]
    values = sql.execute("SELECT value FROM omics.cells(%s)", [name]).fetchall()
    assert values == [(None,), (1,)]


def test_names_come_back_as_given(either_db, store):
    names = ["01005", "nan", "NULL", 'a"b', "a,b", "a\nb", "\\.", " é ", "\x1e", "{}", "%s"]
    dataset = store(np.eye(len(names)), names, names, name="it's 100%", on=either_db)
    assert dataset.genes()["gene"].tolist() == dataset.samples()["sample"].tolist() == names
    assert list(dataset.to_pandas().index) == names


def test_one_gene_is_read_by_index(store, sql):
    name = store(random_matrix(0, 3000, 50)).name
    ((plan,),) = sql.execute(
        f"EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM omics.cells('{name}') WHERE gene = 'g7'"
    )
    assert "expression_by_gene" in str(plan)


@pytest.mark.parametrize("function", ["matrix", "cells", "genes", "samples", "annotations"])
def test_unknown_dataset(sql, function):
    with pytest.raises(psycopg.errors.UndefinedObject, match='dataset "absent" does not exist'):
        sql.execute(f"SELECT * FROM omics.{function}('absent')")


def test_name_is_taken_until_dropped(db, store):
    dataset = store([[1.0]])
    version = dataset.info["version"]
    with pytest.raises(pgomics.AlreadyExists):
        db.create_dataset(dataset.name, "pg_class", "relname", "relkind", "relpages")
    dataset.drop()
    assert dataset.name not in set(db.datasets()["name"])
    for table in ("expression", "sample"):
        assert db.sql(f"SELECT 1 FROM omics_store.{table} WHERE version = %s", [version]).empty
    db.drop_dataset(dataset.name, if_exists=True)
    with pytest.raises(pgomics.NotFound):
        dataset.drop()


@pytest.mark.parametrize(
    ("values", "kind"), [([0, 12], "counts"), ([0.5, 900], "linear"), ([-2, 14.5], "log")]
)
def test_looks_like(store, values, kind):
    assert store([values]).info["looks_like"] == kind


def test_chosen_genes_come_in_the_order_asked(db, store):
    values = random_matrix(2, 50, 4)
    with db._session.database() as database:
        matrix = open_matrix(database, store(values).name)
        positions = np.array([7, 3, 49, 3, 0])
        np.testing.assert_array_equal(matrix.read(positions), values[positions])


@pytest.mark.parametrize("change", ["expression = '{1}'", "position = position + 5"])
def test_rows_changed_by_hand_are_refused(db, store, change):
    dataset = store(np.eye(3))
    version = dataset.info["version"]
    db.sql(f"UPDATE omics_store.expression SET {change} WHERE version = %s", [version])
    with pytest.raises(pgomics.InvalidData, match="do not match its shape"):
        dataset.to_pandas()


def test_a_few_genes_are_found_without_fetching_all_the_names(either_db, store):
    names = [f"gene {(7 * i) % 500}" for i in range(500)]
    dataset = store(np.eye(500, 3), names, on=either_db)
    dataset.annotate_genes(pd.DataFrame({"gene": names[3:5], "symbol": "TP53"}))
    with either_db._session.database() as db:
        matrix = open_matrix(db, dataset.name)
        assert matrix.gene_positions([names[499], names[0], names[499]]).tolist() == [499, 0]
        assert matrix.gene_names(np.array([9, 2, 9])) == [names[9], names[2], names[9]]
        assert "genes" not in vars(matrix)
        assert matrix.gene_positions([names[8], "TP53"]).tolist() == [8, 3, 4]
    with pytest.raises(pgomics.NotFound, match='no gene "gene"'):
        dataset.neighbors("gene")

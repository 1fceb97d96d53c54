import itertools

import numpy as np
import pandas as pd
import pytest

import pgomics
from tests.support import value

numbers = itertools.count()


def table_of(db, cells, key="text"):
    name = f"growing_{next(numbers)}"
    db.sql(f"CREATE TABLE {name} (gene text, sample {key}, value float8)")
    insert(db, name, cells)
    return name


def insert(db, table, cells):
    for cell in cells:
        db.sql(f"INSERT INTO {table} VALUES (%s, %s, %s)", cell)


OLD = [("a", "1", 1), ("a", "2", 2), ("b", "1", 3), ("b", "2", 4)]
NEW = [("b", "3", 5), ("c", "3", 6), ("c", "4", 7)]


@pytest.mark.parametrize("absent", ["missing", "zero"])
@pytest.mark.parametrize(("key", "view"), [("text", False), ("integer", False), ("integer", True)])
def test_new_samples_of_the_source_give_what_a_new_pivot_would(either_db, absent, key, view):
    source = table = table_of(either_db, OLD, key)
    if view:
        either_db.sql(f"CREATE VIEW {(source := f'{table}_view')} AS TABLE {table}")
    dataset = either_db.create_dataset(table, source, absent=absent)
    version = dataset.info["version"]
    assert (dataset.add_samples()["samples_added"].item(), dataset.info["version"]) == (0, version)
    insert(either_db, table, NEW)
    assert dataset.add_samples().iloc[0].tolist() == [table, 3, 4, 1, 2]
    fresh = either_db.create_dataset(f"{table}_again", source, absent=absent)
    for form in "to_pandas", "genes", "samples":
        pd.testing.assert_frame_equal(getattr(dataset, form)(), getattr(fresh, form)())
    assert not dataset.refresh()["changed"].item()


def test_a_refresh_does_not_drop_samples_from_another_table(db):
    table = table_of(db, OLD)
    dataset = db.create_dataset(table, table)
    dataset.add_samples(table_of(db, NEW))
    with pytest.raises(pgomics.InvalidData, match="lacks samples that were added"):
        dataset.refresh()
    insert(db, table, NEW)
    assert not dataset.refresh()["changed"].item()
    db.sql(f"DELETE FROM {table} WHERE sample = '4'")
    assert dataset.refresh()["samples_removed"].item() == 1


def test_another_dataset_is_matched_by_gene_past_the_memory_limit(db, store):
    rng = np.random.default_rng(0)
    old = store(rng.normal(size=(3000, 50)))
    genes = [f"g{i}" for i in rng.permutation(3500)[:3000]]
    new = store(rng.normal(size=(3000, 90)), genes, [f"new{i}" for i in range(90)])
    expected = pd.concat([old.to_pandas(), new.to_pandas()], axis=1)
    with db._session.connection.transaction():
        db.sql("SET LOCAL omics.memory_limit = '4MB'")
        old.add_samples(from_dataset=new)
    pd.testing.assert_frame_equal(old.to_pandas(), expected)


@pytest.mark.parametrize("absent", [np.nan, 0.0])
def test_many_additions_give_what_storing_all_at_once_would(either_db, store, absent):
    rng = np.random.default_rng(1)
    table = table_of(either_db, [(f"g{g}", f"s{s}", 5) for g in range(3) for s in range(10, 26)])
    dataset = either_db.create_dataset(table, table, absent="zero" if absent == 0 else "missing")
    expected, n_versions = dataset.to_pandas(), []
    for step in range(6):
        genes = [f"g{g}" for g in 1 + rng.permutation(9)[:4]]
        new = pd.DataFrame(rng.normal(1e3, 1, (4, 2)), genes, [f"a{step}", f"b{step}"])
        new.iloc[0, 0] = np.nan
        dataset.add_samples(from_dataset=store(new, genes, new.columns, on=either_db))
        order = list(dict.fromkeys([*expected.index, *genes]))
        expected = pd.concat([x.reindex(order, fill_value=absent) for x in (expected, new)], axis=1)
        whole = store(expected, order, expected.columns, on=either_db)
        for form in "to_pandas", "genes", "samples":
            pd.testing.assert_frame_equal(
                getattr(dataset, form)(), getattr(whole, form)(), rtol=1e-12
            )
        for form in "matrix", "cells":
            stored = (
                either_db.sql(f"SELECT * FROM omics.{form}(%s)", [d.name]) for d in (dataset, whole)
            )
            pd.testing.assert_frame_equal(*stored)
        last = dataset.to_pandas(genes=order[-1:])
        pd.testing.assert_frame_equal(last, whole.to_pandas(genes=order[-1:]))
        for column in "n_missing", "minimum", "maximum", "looks_like":
            assert dataset.info[column] == whole.info[column]
        n_versions.append(versions_of(either_db, table))
    assert n_versions == [2, 2, 2, 1, 2, 2]


def versions_of(db, name):
    counted = """SELECT count(*) FROM omics_store.version AS v
                 JOIN omics_store.dataset AS d ON d.id = v.dataset WHERE d.name = %s"""
    return value(db, counted, name)


def test_the_first_samples_are_not_written_again_and_every_engine_sees_them(db, store):
    values = np.random.default_rng(2).normal(size=(40, 12))
    dataset, whole = store(values[:, :9]), store(values)
    model, first = dataset.pca(k=2), dataset.info["version"]
    dataset.quantize(levels=4)
    dataset.add_samples(from_dataset=store(values[:, 9:], samples=["s9", "s10", "s11"]))
    widths = "SELECT max(cardinality(expression)) FROM omics_store.expression WHERE version = %s"
    assert value(db, widths, dataset.info["version"]) == 3
    assert model.stale
    bitmaps = "SELECT count(*) FROM omics_store.quantization WHERE version = %s"
    assert value(db, bitmaps, first) == 0
    for function, arguments in [
        *(("correlate", {"engine": e}) for e in ("blas", "sql_v", "sql_i", "sql_l", "udf_i")),
        *(("svd", {"k": 3, "engine": engine}) for engine in ("blas", "tvf", "sql")),
        ("correlate", {"genes": ["g30", "g2", "g11"]}),
        ("quantize", {"levels": 4}),
    ]:
        found, expected = (
            db.call(function, dataset=d.name, **arguments).drop(
                columns="quantization", errors="ignore"
            )
            for d in (dataset, whole)
        )
        order = list(found)[:2] if function == "correlate" else []
        found, expected = (x.sort_values(order, ignore_index=True) for x in (found, expected))
        pd.testing.assert_frame_equal(found, expected, rtol=1e-9)
    store(values, name=dataset.name)
    assert versions_of(db, dataset.name) == 1


def test_what_cannot_be_added_changes_nothing(db, store):
    table = table_of(db, OLD)
    dataset, loaded = db.create_dataset(table, table), store([[1, 2]])
    derived = db.derive_dataset(f"{table}_derived", dataset)
    insert(db, table, [("a", None, 1)])
    for target, arguments, message in [
        (dataset, {}, "NULL or empty key"),
        (dataset, {"source": table_of(db, OLD[1:2] + NEW)}, 'already has the samples "2"'),
        (dataset, {"source": table, "from_dataset": loaded}, "contradict"),
        (loaded, {}, "has no source table"),
        (derived, {"from_dataset": loaded}, "is derived"),
    ]:
        with pytest.raises(pgomics.PgomicsError, match=message):
            target.add_samples(**arguments)
    assert dataset.to_pandas().to_numpy().tolist() == [[1, 2], [3, 4]]

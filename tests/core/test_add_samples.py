import itertools

import numpy as np
import pandas as pd
import pytest

import pgomics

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

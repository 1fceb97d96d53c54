import itertools
import os
import resource

import numpy as np
import pandas as pd
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgomics
from pgomics.kernels.pivot.keys import Keys, text_groups, text_spans
from tests import support

numbers = itertools.count()


def vertical(db, rows, types=("text", "text", "float8")):
    table = f"vertical_{next(numbers)}"
    db.sql(f"CREATE TABLE {table} (gene {types[0]}, sample {types[1]}, value {types[2]})")
    columns = [
        [None if v is None else str(v) for v in column] for column in zip(*rows, strict=True)
    ]
    if rows:
        arrays = ", ".join(f"%s::text[]::{type_}[]" for type_ in types)
        db.sql(f"INSERT INTO {table} SELECT * FROM unnest({arrays})", columns)
    return table


def pivoted(db, table, **options):
    return db.create_dataset(table, table, replace=True, **options).to_pandas()


names = st.sampled_from(["a", "B", "01005", "nan", "NULL", 'q"{,}', "é\\", " x", "1", "$1", "'"])
cells = st.lists(st.tuples(names, names, st.none() | st.integers(-9, 9)), min_size=1, max_size=40)


@given(rows=cells, how=st.sampled_from(["mean", "median", "max", "sum"]), view=st.booleans())
def test_equals_pandas(either_db, rows, how, view):
    source = table = vertical(either_db, rows)
    if view:
        either_db.sql(f"CREATE VIEW {(source := table + '_view')} AS TABLE {table}")
    grouped = pd.DataFrame(rows, columns=["gene", "sample", "value"]).astype({"value": float})
    grouped = grouped.groupby(["gene", "sample"])["value"]
    expected = (grouped.sum(min_count=1) if how == "sum" else grouped.agg(how)).unstack()
    pd.testing.assert_frame_equal(pivoted(either_db, source, duplicates=how), expected)


def test_negative_integer_keys(db):
    rows = [(-5, -(2**31), 1), (-5, 2**31 - 1, 2), (2**31 - 1, -(2**31), 3), (0, -1, 4)]
    frame = pivoted(db, vertical(db, rows, ("int", "int", "int")))
    assert frame.stack().dropna().to_dict() == {(str(g), str(s)): value for g, s, value in rows}


@pytest.mark.parametrize("value_type", ["smallint", "bigint", "real", "numeric"])
def test_integer_keys_sort_by_value(db, value_type):
    rows = [(10, 2, 1), (9, 2, 2), (10, -1, 3), (2**40, -1, 4)]
    frame = pivoted(db, vertical(db, rows, ("bigint", "smallint", value_type)), absent="zero")
    assert list(frame.index) == ["9", "10", str(2**40)]
    assert list(frame.columns) == ["-1", "2"]
    assert frame.to_numpy().tolist() == [[0, 2], [3, 1], [4, 0]]


def test_null_and_nan_stay_missing_where_absent_is_zero(db):
    table = vertical(db, [("a", "x", None), ("a", "y", "NaN"), ("b", "x", 1)])
    np.testing.assert_array_equal(pivoted(db, table, absent="zero"), [[np.nan, np.nan], [1, 0]])


@pytest.mark.parametrize("key", ["{}", "'k' || {}"])
@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_many_chunks_spilled_to_disk(url, key, kind):
    source = f"shuffled_{next(numbers)}"
    with pgomics.connect(url) as db:
        db.sql(
            f"""CREATE {kind} {source} AS
                SELECT {key.format("g")} AS gene, {key.format("s")} AS sample, g * 100 + s AS value
                FROM generate_series(1000, 3999) AS g, generate_series(10, 39) AS s
                ORDER BY md5(g || '.' || s)"""
        )
        db.sql("SET omics.memory_limit = '1MB'")
        expected = np.arange(1000, 4000)[:, None] * 100 + np.arange(10, 40)
        np.testing.assert_array_equal(pivoted(db, source), expected)


def test_a_temporary_source_of_another_session_does_not_exist(analyst):
    user = analyst()
    user.sql("CREATE TEMP TABLE fleeting AS SELECT 'a' AS gene, 'b' AS sample, 1 AS value")
    assert not user.create_dataset("fleeting", "fleeting").refresh()["changed"].item()
    with (
        pgomics.connect(user.url) as later,
        pytest.raises(pgomics.NotFound, match=r"table pg_temp\.fleeting, the source"),
    ):
        later.refresh_dataset("fleeting")


@pytest.mark.parametrize("guard", ["none", "parent's policy", "partition's policy", "grant"])
def test_partitions_give_the_rows_that_the_parent_would(analyst, guard):
    owner, reader = analyst(), analyst()
    owner.sql(
        f"""CREATE TABLE whole (gene int, sample int, value float8) PARTITION BY RANGE (gene);
            CREATE TABLE low (value float8, sample int, gene int);
            ALTER TABLE whole ATTACH PARTITION low FOR VALUES FROM (0) TO (5);
            CREATE TABLE high PARTITION OF whole DEFAULT PARTITION BY LIST (sample);
            CREATE TABLE first PARTITION OF high FOR VALUES IN (1);
            CREATE TABLE others PARTITION OF high DEFAULT;
            INSERT INTO whole SELECT g, s, 10 * g + s
            FROM generate_series(1, 9) AS g, generate_series(1, 3) AS s;
            GRANT USAGE ON SCHEMA {owner.role} TO PUBLIC;
            GRANT SELECT ON ALL TABLES IN SCHEMA {owner.role} TO PUBLIC"""
    )
    policy = "ALTER TABLE {0} ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON {0} USING (gene <> 2)"
    owner.sql(
        {
            "none": "SELECT",
            "parent's policy": policy.format("whole"),
            "partition's policy": policy.format("low"),
            "grant": "REVOKE ALL ON others FROM PUBLIC",
        }[guard]
    )
    expected = reader.sql(f"TABLE {owner.role}.whole").pivot(index="gene", columns="sample")
    assert len(expected) == (8 if guard == "parent's policy" else 9)
    np.testing.assert_array_equal(pivoted(reader, f"{owner.role}.whole"), expected)


def test_names_that_do_not_fit_are_refused(url, store):
    name = store(np.ones((20_000, 2))).name
    with pgomics.connect(url) as db:
        db.sql("SET omics.memory_limit = '2MB'")
        with pytest.raises(pgomics.LimitExceeded, match=r"naming the genes .* needs 4 MB"):
            db.derive_dataset("too_many", name)
        db.sql(support.vertical("too_many", 20_000, 1))
        with pytest.raises(pgomics.LimitExceeded, match="naming the first"):
            db.create_dataset("too_many", "too_many")


def test_view_keeps_the_callers_search_path(either_db):
    either_db.sql(
        """CREATE TABLE factor AS SELECT 3 AS f;
           CREATE FUNCTION scaled(x int) RETURNS int LANGUAGE plpgsql
               AS 'BEGIN RETURN x * (SELECT f FROM factor); END';
           CREATE VIEW "Odd ""view"" $1" AS SELECT 'a' AS "Gene $2", 'x' AS s, scaled(2) AS v"""
    )
    dataset = either_db.create_dataset("odd", '"Odd ""view"" $1"', "Gene $2", "s", "v")
    assert dataset.to_pandas().to_numpy().tolist() == [[6]]
    assert not dataset.refresh()["changed"].item()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("TP53", "x", 1), ("TP53", "x", 2)], '2 values for gene "TP53" in sample "x"'),
        ([("a", "x", 1), ("b", "x", "-Infinity")], 'gene "b" has an infinite value in sample "x"'),
        ([("a", "x", 1e200)], "too large a value"),
        ([(None, "x", 1)], 'NULL or empty key in column "gene"'),
        ([("a", "x", 1), ("a", None, 1)], 'NULL or empty key in column "sample"'),
        ([("a\x1fb", "x", 1)], "control character"),
        ([("a" * 501, "x", 1)], "501 characters"),
        ([], "has no rows"),
    ],
)
def test_bad_source_leaves_the_old_dataset_whole(either_db, store, rows, message):
    old = store([[1, 2]], on=either_db)
    with pytest.raises(pgomics.PgomicsError, match=message):
        either_db.create_dataset(old.name, vertical(either_db, rows), replace=True)
    assert old.to_pandas().to_numpy().tolist() == [[1, 2]]


def test_null_integer_key(db):
    with pytest.raises(pgomics.InvalidData, match="NULL or empty key"):
        pivoted(db, vertical(db, [(1, None, 1)], ("int", "int", "int")))


def test_wrong_columns_and_names_are_named(db):
    table = vertical(db, [("a", "x", "1")], ("text", "text", "text"))
    with pytest.raises(pgomics.InvalidData, match="of type text, not a number"):
        pivoted(db, table)
    with pytest.raises(pgomics.NotFound, match='no column "Gene"') as raised:
        pivoted(db, table, gene_column="Gene")
    assert '"gene"' in raised.value.hint
    with pytest.raises(pgomics.NotFound, match="no_such_table"):
        pivoted(db, "no_such_table")
    with pytest.raises(pgomics.InvalidArgument, match='unknown duplicates "avg"'):
        pivoted(db, table, duplicates="avg")


def test_error_in_sql_is_clean(db, sql):
    table = vertical(db, [("a", "x", 1), ("a", "x", 2)])
    with pytest.raises(psycopg.DataError) as raised:
        sql.execute("SELECT omics.create_dataset('twice', %s)", [table])
    diagnosis = raised.value.diag
    assert diagnosis.message_primary == f'table {table} has 2 values for gene "a" in sample "x"'
    assert diagnosis.message_detail == "1 cell has more than one value."
    assert "duplicates => 'mean'" in diagnosis.message_hint
    assert "Traceback" not in diagnosis.context


def test_refresh_reports_changes_and_keeps_the_rest(either_db, new_role):
    db = either_db
    table = vertical(db, [("a", "x", 1), ("a", "x", 3), ("b", "x", 5), ("a", "y", 7)])
    dataset = db.create_dataset(table, table, absent="zero", duplicates="mean")
    dataset.annotate_samples(pd.DataFrame({"sample": ["x"], "tissue": ["liver"]}))
    db.grant_dataset(table, role := new_role())
    version = dataset.info["version"]
    assert not dataset.refresh()["changed"].item()
    assert dataset.info["version"] == version

    db.sql(f"UPDATE {table} SET gene = 'c', sample = 'z' WHERE gene = 'b'")
    db.sql(f"UPDATE {table} SET value = 8 WHERE sample = 'y'")
    assert db.refresh_dataset(table).iloc[0].tolist() == [table, True, 2, 3, 1, 1, 1, 0, 1]
    assert dataset.to_pandas().to_numpy().tolist() == [[2, 8, 0], [0, 0, 5]]
    assert dataset.samples()["annotations"].tolist() == [{"tissue": "liver"}, {}, {}]
    assert dataset.info["shared_with"] == [role]
    assert db.sql("SELECT 1 FROM omics_store.expression WHERE version = %s", [version]).empty

    db.sql(f"DROP TABLE {table}")
    with pytest.raises(pgomics.NotFound, match="the source of dataset"):
        dataset.refresh()


@pytest.mark.parametrize("seed", range(5))
def test_text_keys_are_numbered_exactly(seed):
    rng = np.random.default_rng(seed)
    names = ["".join(rng.choice(list("abé"), size)) for size in rng.integers(1, 30, 20_000)]
    keys, given, numbers = Keys(are_text=True), [], []
    for size in 1, 50_000, 700:
        given += (chunk := [names[i] for i in rng.integers(len(names), size=size)])
        joined = "|".join(chunk).encode()
        numbers += keys.number(list(text_groups(joined, *text_spans(joined, "|"))), size).tolist()
    ordered, place = keys.in_order()
    assert ordered == sorted(set(given))
    assert [ordered[i] for i in place[numbers]] == given


def test_a_full_disk_is_named_and_no_scratch_file_outlives_its_call(hosted_db, store):
    source = store(np.ones((4000, 100)), on=hosted_db)
    open_files, limits = len(os.listdir("/dev/fd")), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, limits[1]))
    hosted_db.sql("SET omics.memory_limit = '2MB'")
    try:
        with pytest.raises(pgomics.LimitExceeded, match="scratch file cannot be written"):
            hosted_db.derive_dataset("too_large", source)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        hosted_db.sql("RESET omics.memory_limit")
    assert len(os.listdir("/dev/fd")) == open_files


def test_repeated_cells_are_merged_past_the_memory_limit(db):
    db.sql(
        """CREATE TABLE thrice AS SELECT g AS gene, s AS sample, g + s * copy AS value
           FROM generate_series(1, 3) copy, generate_series(1, 2000) g, generate_series(1, 40) s
           ORDER BY md5(concat(copy, '/', g, '/', s))"""
    )
    with db._session.connection.transaction():
        db.sql("SET LOCAL omics.memory_limit = '1MB'")
        dataset = db.create_dataset("thrice", "thrice", duplicates="median")
    expected = np.arange(1, 2001)[:, None] + 2 * np.arange(1, 41)
    np.testing.assert_array_equal(dataset.to_pandas(), expected)

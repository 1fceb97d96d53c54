import json

import numpy as np
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from pgomics.errors import InvalidData
from tests.correlation import oracle
from tests.correlation.oracle import METHODS, awkward_matrix

SQL_ENGINES = ["sql_v", "sql_i", "udf_i", "sql_l", "udf_l"]
ENGINES = ["blas", *SQL_ENGINES]
WORK_TABLES = "SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()"


def assert_same(found, expected):
    found, expected = (frame.sort_values(["a", "b"]) for frame in (found, expected))
    assert_array_equal(found[["a", "b", "n"]], expected[["a", "b", "n"]])
    assert_allclose(found.r, expected.r, rtol=1e-11, atol=1e-12)
    assert_allclose(found.p, expected.p, rtol=1e-7, atol=1e-7)


@pytest.fixture(scope="module", params=[0, 0.08], ids=["complete", "missing"])
def dataset(request, store):
    return store(awkward_matrix(5, genes=16 if request.param else 40, missing=request.param))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_engines_agree(dataset, engine, method):
    options = {"max_p_outliers": 0.1} if method == "bicor" else {}
    assert_same(
        dataset.correlate(method, engine=engine, **options), dataset.correlate(method, **options)
    )


@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_engines_take_the_same_arguments(store, dataset, engine):
    other = store(awkward_matrix(6)[14:, :9], samples=[f"s{i}" for i in range(12, 3, -1)])
    genes = ["g15", "g0", "g2", "g9", "g10", "g11", "g14"]
    for options in (
        {"genes": genes, "top_k": 2, "sign": "positive"},
        {"min_abs_r": 0.4, "min_n": 18},
        {"axis": "samples", "genes": genes, "samples": ["s7", "s1", "s3"]},
        {"genes": genes[:3], "against_genes": genes[1:], "top_k": 4},
        {"against": other},
        {"genes": ["g1"]},
    ):
        assert_same(dataset.correlate(engine=engine, **options), dataset.correlate(**options))


@settings(max_examples=12)
@given(
    arrays(float, (5, 7), elements=st.sampled_from([0, 1, 2, 5, 0.1, -3e8, 1e-200, np.nan])),
    st.sampled_from(["pearson", "spearman"]),
    st.sampled_from(SQL_ENGINES),
)
def test_engines_agree_with_scipy(store, values, method, engine):
    values[0, 0] = 1
    r, n = oracle.all_pairs(values, method)[2:]
    dataset = store(values)
    for found in dataset.correlate(method), dataset.correlate(method, engine=engine):
        assert_allclose(found.r, r, atol=1e-11)
        assert_array_equal(found.n, n)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_large_mean_costs_no_accuracy(store, engine, missing):
    rng = np.random.default_rng(3)
    values = np.where(rng.random((8, 40)) < missing, np.nan, rng.normal(size=(8, 40)))
    found = store(values + 1e9).correlate(engine=engine)
    assert_allclose(found.r, oracle.all_pairs(values)[2], rtol=0, atol=1e-6)


@pytest.mark.parametrize("missing", [0, 0.01])
@pytest.mark.parametrize("engine", ["sql_v", "sql_i"])
def test_more_observations_than_a_table_has_columns(store, engine, missing):
    values = awkward_matrix(4, genes=14, samples=1700, missing=missing)[6:13]
    found = store(values.T).correlate(axis="samples", engine=engine)
    assert_allclose(found.r, oracle.all_pairs(values)[2], atol=1e-10)


def test_a_parallel_plan_and_strips_give_the_same(sql, store):
    dataset = store(np.random.default_rng(5).normal(size=(200, 6)))
    sql.execute("SET omics.threads = 2; SET omics.memory_limit = '2MB'")
    query = "SELECT a, b, round(r::numeric, 10) FROM omics.correlate(%s, top_k => %s, engine => %s)"
    for top_k in None, 3:
        found, expected = (
            sorted(sql.execute(query, [dataset.name, top_k, engine]))
            for engine in ("sql_i", "blas")
        )
        assert found == expected


@pytest.mark.parametrize("engine", ENGINES)
def test_engines_run_without_plpython(hosted_db, store, engine):
    values = awkward_matrix(7, genes=14, missing=0.05)
    found = store(values, on=hosted_db).correlate(engine=engine)
    assert_allclose(found.r, oracle.all_pairs(values)[2], atol=1e-12)


@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_the_explained_sql_runs_as_it_stands(sql, store, engine):
    values = np.random.default_rng(6).normal(size=(35, 5))
    found = []
    for statement in store(values).explain(engine).statement:
        cursor = sql.execute(statement)
        found += cursor.fetchall() if cursor.description else []
    assert_allclose([row[2] for row in sorted(found)], oracle.all_pairs(values)[2], atol=1e-13)


def test_explain_says_what_it_leaves_out_of_a_long_series(store):
    steps = store(np.random.default_rng(6).normal(size=(400, 3))).explain("sql_l")
    pairs = steps[steps.purpose.str.startswith("pairs")]
    assert pairs.purpose.tolist()[-2:] == [
        f"pairs with a from {a}" for a in ("288 to 319", "320 to 399")
    ]
    assert pairs.statement.str.startswith("--").tolist() == [False] * 10 + [True]


@pytest.mark.parametrize("engine", ["sql_l", "udf_l"])
def test_work_tables_are_gone_after_success_error_and_cancel(sql, store, engine):
    dataset = store(np.random.default_rng(7).normal(size=(3000, 30)))
    call = f"SELECT count(*) FROM omics.correlate('{dataset.name}', engine => '{engine}', %s)"
    sql.execute(call % "genes => '{g1, g2, g3}'")
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        sql.execute(call % "genes => '{g1, g2, g3}', min_abs_r => 1e-9, max_pairs => 1")
    sql.execute("SET statement_timeout = '150ms'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        sql.execute(call % "top_k => 1")
    sql.execute("RESET statement_timeout")
    assert sql.execute(WORK_TABLES).fetchone() == (0,)


def test_only_the_lean_tables_need_to_write(sql, dataset):
    query = "SELECT count(*) FROM omics.correlate(%s, genes => '{g0, g1, g2}', engine => %s)"
    sql.execute("SET default_transaction_read_only = on")
    for engine in "blas", "sql_v", "sql_i", "udf_i":
        assert sql.execute(query, [dataset.name, engine]).fetchone() == (3,)
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="work tables"):
        sql.execute(query, [dataset.name, "sql_l"])


def test_a_stray_stored_row_never_reaches_compiled_code(sql, store):
    dataset = store(np.random.default_rng(8).normal(size=(4, 5)))
    sql.execute(
        """UPDATE omics_store.expression SET position = 1000000
           WHERE position = 4 AND version = (SELECT version FROM omics.datasets WHERE name = %s)""",
        [dataset.name],
    )
    with pytest.raises(InvalidData):
        dataset.correlate(top_k=1, engine="sql_i")


@pytest.mark.parametrize("engine", ["blas", "sql_l"])
def test_a_limit_ends_the_work_early_and_leaves_no_table(sql, store, engine):
    dataset = store(np.random.default_rng(0).normal(size=(3000 if engine == "blas" else 70, 5)))
    steps = []
    sql.add_notice_handler(lambda said: steps.append((said.message_primary, said.message_detail)))
    sql.execute("SET omics.progress = on; SET omics.memory_limit = '16MB'")
    query = "SELECT * FROM omics.correlate(%s, engine => %s) LIMIT 3"
    assert len(sql.execute(query, [dataset.name, engine]).fetchall()) == 3
    counts = [json.loads(detail) for step, detail in steps if step == "Correlating"]
    assert all(done < total for done, total in counts)
    left = "SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()"
    assert sql.execute(left).fetchone() == (0,)

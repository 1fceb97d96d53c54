"""Matrix algebra on tables, and the steps of the eigenproblem one by one."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgomics
from pgomics.kernels.pca.householder import householder_eigenpairs
from pgomics.kernels.workers import Workers
from tests.pca.answers import study

numbers = itertools.count()
finite = st.floats(-1e100, 1e100)


def table(db, matrix):
    """Zeros are left out, except in the corner that gives the shape."""
    name, matrix = f"cells_{next(numbers)}", np.asarray(matrix, float)
    kept = matrix != 0
    kept[-1, -1] = True
    i, j = np.nonzero(kept)
    db.sql(
        f"""CREATE TEMPORARY TABLE {name} AS
            SELECT * FROM unnest(%s::integer[], %s::integer[], %s::float8[]) AS t (i, j, value)""",
        [(i + 1).tolist(), (j + 1).tolist(), matrix[kept].tolist()],
    )
    return name


def array(frame, column="value"):
    return frame.pivot(index="i", columns="j", values=column).fillna(0).to_numpy()


def symmetric(rng, order):
    a = rng.normal(size=(order, order))
    return a + a.T


def test_transpose_and_multiply(either_db, rng):
    a, b = rng.normal(size=(4, 3)), rng.normal(size=(3, 5))
    a[1, 1] = 0
    left, right = table(either_db, a), table(either_db, b)
    np.testing.assert_array_equal(array(either_db.transpose(left)), a.T)
    np.testing.assert_allclose(array(either_db.multiply(left, right)), a @ b)
    np.testing.assert_allclose(array(either_db.multiply(left, right, transpose=True)), (a @ b).T)
    with pytest.raises(pgomics.InvalidData, match=r"5 columns, but .* 4 rows"):
        either_db.multiply(right, left)


def test_a_users_own_columns_and_search_path(sql):
    sql.execute(
        """CREATE SCHEMA lab; SET search_path = lab;
           CREATE FUNCTION unit() RETURNS integer LANGUAGE sql AS 'SELECT 3';
           CREATE FUNCTION dose() RETURNS integer LANGUAGE plpgsql AS 'BEGIN RETURN unit(); END';
           CREATE VIEW "My view" AS SELECT 1::bigint AS "Row", 2 AS "a b", dose() AS "x""y" """
    )
    query = """SELECT * FROM omics.transpose('"My view"', 'Row', 'a b', 'x"y')"""
    with sql.transaction():
        assert sql.execute(query).fetchall() == [(2, 1, 3.0)]
        assert sql.execute("SHOW search_path").fetchone() == ("lab",)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("(1, 1, 1), (1, 1, 2)", "2 values in row 1"),
        ("(1, 1, NULL::float8)", "has NULL in row 1"),
        ("(1, 1, 'NaN'::float8)", "has NaN in row 1"),
        ("(1, NULL::integer, 1)", "NULL subscript"),
        ("(1.5, 1, 1)", "integer"),
    ],
)
def test_bad_tables(db, rows, message):
    name = f"cells_{next(numbers)}"
    db.sql(f"CREATE TEMPORARY VIEW {name} (i, j, value) AS VALUES {rows}")
    for call in (db.transpose, db.eigen):
        with pytest.raises(pgomics.PgomicsError, match=message):
            call(name)


@given(st.lists(finite, min_size=1, max_size=6))
def test_householder_vector_zeroes_the_tail(db, x):
    v, x = np.array(db.householder_vector(x)), np.array(x) / (max(map(abs, x)) or 1)
    assert v @ v == pytest.approx(1) or not v.any()
    np.testing.assert_allclose((x - 2 * v * (v @ x))[1:], 0, atol=1e-14)


@given(finite, finite)
def test_givens_rotation_zeroes_the_second(db, a, b):
    cosine, sine, r = db.givens_rotation(a, b).iloc[0]
    assert cosine**2 + sine**2 == pytest.approx(1)
    assert (cosine * a + sine * b, cosine * b - sine * a) == pytest.approx(
        (r, 0), abs=1e-14 * abs(r) + 1e-300
    )


def test_wilkinson_shift(db):
    assert db.wilkinson_shift(5, 2, 2) == pytest.approx(1)
    assert db.wilkinson_shift(2, 2, 5) == pytest.approx(6)


@pytest.mark.parametrize("engines", [("sql", "sql"), ("blas", "tvf")])
def test_following_the_paper_step_by_step(either_db, store, rng, engines):
    db, values = either_db, study(rng, 30, 5)
    a = array(store(values, on=db).gram_matrix("sample_correlation", engines[0]))
    np.testing.assert_allclose(a, np.corrcoef(values.T))
    reduced = db.tridiagonalize(table(db, a), engines[1])
    b, v = array(reduced), array(reduced, "t")
    assert not np.triu(b, 2).any()
    for _ in range(15):
        np.testing.assert_allclose(v @ b @ v.T, a, atol=1e-13)
        stepped = db.qr_step(table(db, b))
        b, v = array(stepped), v @ array(stepped, "q")
    np.testing.assert_allclose(b, np.diag(np.diag(b)), atol=1e-14)
    np.testing.assert_allclose(np.sort(np.diag(b)), np.linalg.eigvalsh(a))


def test_the_explained_sql_is_what_computes_the_gram_matrix(sql, store, rng):
    values = study(rng, 30, 3)
    statements = store(values).pca_explain()["statement"]
    ((packed,),) = sql.execute(statements[0])
    z = values - values.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(np.frombuffer(packed), (z.T @ z)[np.triu_indices(3)])


def test_an_unshifted_step_is_rq_and_can_stall(db):
    b = np.array([[4.0, 1, 0], [1, 3, 2], [0, 2, 1]])
    q, r = np.linalg.qr(b)
    np.testing.assert_allclose(abs(array(db.qr_step(table(db, b), 0))), abs(r @ q), atol=1e-14)
    swap = table(db, [[0, 1], [1, 0]])
    assert abs(array(db.qr_step(swap, 0))[0, 1]) == 1
    assert abs(array(db.qr_step(swap))[0, 1]) < 1e-15


HARD = {
    "one": [[-2.0]],
    "zero": np.zeros((3, 3)),
    "diagonal": np.diag([1.0, -3, 2, 2]),
    "ones": np.ones((30, 30)),
    "path": np.eye(28, k=1) + np.eye(28, k=-1),
    "wilkinson": np.diag(abs(np.arange(21.0) - 10)) + np.eye(21, k=1) + np.eye(21, k=-1),
    "graded": 1e-12 ** np.add.outer(np.arange(13), np.arange(13)),
    "random": symmetric(np.random.default_rng(1), 27) * 1e-100,
}


@pytest.mark.parametrize("name", HARD)
def test_eigen(db, engine, name):
    a = np.array(HARD[name])
    found = db.eigen(table(db, a), engine=engine)
    v, eigenvalues, size = array(found), array(found, "eigenvalue")[0], abs(a).max()
    np.testing.assert_allclose(eigenvalues, np.linalg.eigvalsh(a)[::-1], atol=1e-13 * size)
    np.testing.assert_allclose(v.T @ v, np.eye(len(a)), atol=1e-11)
    np.testing.assert_allclose(a @ v, v * eigenvalues, atol=1e-11 * size)


@pytest.mark.parametrize("name", HARD)
def test_tridiagonalize(db, name):
    a = np.array(HARD[name])
    found = db.tridiagonalize(table(db, a))
    b, t = array(found), array(found, "t")
    np.testing.assert_allclose(t.T @ t, np.eye(len(a)), atol=1e-13)
    np.testing.assert_allclose(t @ b @ t.T, a, atol=1e-13 * abs(a).max())


def test_a_step_leaves_a_single_cell_alone(db):
    assert db.qr_step(table(db, [[3.0]])).values.tolist() == [[1, 1, 3, 1]]


def test_the_kernel_works_in_several_steps(rng):
    a, checks = symmetric(rng, 720), []
    values, vectors = householder_eigenpairs(a.copy(), 40, Workers(2, lambda: checks.append(1)))
    np.testing.assert_allclose(values, np.linalg.eigvalsh(a)[::-1][:40])
    np.testing.assert_allclose(vectors @ a, values[:, None] * vectors, atol=1e-11)
    assert len(checks) > 5


def test_steps_refuse_the_wrong_kind_of_matrix(db, rng):
    with pytest.raises(pgomics.InvalidData, match="not symmetric"):
        db.tridiagonalize(table(db, [[1, 2], [0, 1]]))
    with pytest.raises(pgomics.InvalidData, match="not tridiagonal"):
        db.qr_step(table(db, symmetric(rng, 3)))

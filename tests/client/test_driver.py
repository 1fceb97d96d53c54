import itertools
import os
import signal
import threading

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict

import pgomics

numbers = itertools.count()
GENES = ["01005", "nan", "<b>", 'a,"b"', "line\nbreak", "it's 100%", "back\\slash", ":name"]


@pytest.fixture(scope="module")
def frame():
    values = np.random.default_rng(0).normal(size=(len(GENES), 9))
    values[0, 0], values[1] = np.nan, 2.0
    samples = pd.Index([f"0{i}" for i in range(9)], name="sample")
    return pd.DataFrame(values, pd.Index(GENES, name="gene"), samples)


@pytest.fixture(scope="module")
def ds(either_db, frame):
    return either_db.load(frame, "driver_study", replace=True)


@pytest.fixture
def engine(url, db, frame):
    db.load(frame, "driver_engine", replace=True)
    engine = sa.create_engine("postgresql+psycopg://", connect_args=conninfo_to_dict(url))
    yield engine
    engine.dispose()


def test_to_pandas_and_to_anndata(ds, frame):
    pd.testing.assert_frame_equal(ds.to_pandas(), frame, check_exact=True)
    pd.testing.assert_frame_equal(ds.to_pandas(["<b>", "01005"]), frame.loc[["<b>", "01005"]])
    ds.annotate_samples(pd.DataFrame({"age": range(20, 29)}, frame.columns))
    cells = ds.to_anndata()
    pd.testing.assert_frame_equal(cells.to_df(), frame.T, check_exact=True)
    assert list(cells.obs["age"]) == list(range(20, 29))


def test_stored_rows_come_back_exactly(ds, frame):
    cells = ds.cells().pivot(index="gene", columns="sample", values="value")
    pd.testing.assert_frame_equal(cells.loc[GENES], frame, check_exact=True)
    rows = ds.matrix()
    assert list(rows["gene"]) == GENES
    np.testing.assert_array_equal(np.array(list(rows["expression"]), float), frame)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("correlate", {"genes": GENES}),
        ("all_biclusters", {"pattern": "constant", "levels": 3}),
        ("cells", {}),
        ("genes", {}),
    ],
)
def test_a_call_a_stream_and_a_table_hold_the_same_rows(either_db, ds, function, arguments):
    method, table = getattr(ds, function), f'"Driver; rows {next(numbers)}"'
    whole = method(**arguments)
    assert len(whole) > 3
    pd.testing.assert_frame_equal(pd.concat(ds.stream(function, **arguments)), whole)
    assert method(**arguments, into=table)["n_rows"].item() == len(whole)
    pd.testing.assert_frame_equal(either_db.sql(f"TABLE {table}"), whole)
    with pytest.raises(pgomics.AlreadyExists):
        method(**arguments, into=table)


def test_a_stream_leaves_the_connection_usable(either_db, store):
    ds = store(np.random.default_rng(0).normal(size=(1200, 5)), on=either_db)
    table = f"driver_sizes_{next(numbers)}"
    either_db.sql(f"CREATE TABLE {table} (n integer)")
    sizes = []
    for batch in ds.stream("correlate"):
        sizes.append(len(batch))
        either_db.sql(f"INSERT INTO {table} VALUES (%s)", [len(batch)])
    assert len(sizes) > 1
    assert sum(sizes) == 1200 * 1199 // 2
    for _ in ds.stream("correlate"):
        either_db.sql(f"INSERT INTO {table} VALUES (0)")
        break
    assert list(either_db.sql(f"TABLE {table}")["n"]) == [*sizes, 0]
    assert either_db.sql("SELECT FROM pg_cursors WHERE name <> ''").shape[0] == 0


def test_errors_are_ours_with_their_hint(either_db, ds):
    with pytest.raises(pgomics.NotFound, match="1005") as raised:
        ds.neighbors("1005")
    assert '"01005"' in raised.value.hint
    assert f"HINT:  {raised.value.hint}" in str(raised.value)
    with pytest.raises(pgomics.LimitExceeded) as raised:
        next(ds.stream("correlate", max_pairs=3))
    assert raised.value.detail == "max_pairs is 3."
    with pytest.raises(pgomics.InvalidArgument, match="topk") as raised:
        either_db.call("correlate", dataset=ds, topk=3)
    assert '"top_k"' in raised.value.hint
    assert ds.shape == (8, 9)


@pytest.mark.parametrize(
    "arguments",
    [
        {"top_k": "many"},
        {"top_k": 1.5},
        {"top_k": object()},
        {"genes": ["a\0"]},
        {"into": "\udcff"},
        {"method": None},
    ],
)
def test_arguments_of_the_wrong_type(ds, arguments):
    with pytest.raises(pgomics.InvalidArgument):
        ds.correlate(**arguments)


def test_numpy_and_pandas_values_are_arguments(ds, frame):
    pairs = ds.correlate(genes=frame.index[2:5], top_k=np.int64(1), min_abs_r=np.float32(0))
    assert sorted(pairs["a"]) == sorted(GENES[2:5])


def test_notebook_displays_keep_names_as_text(either_db, frame):
    ds = either_db.load(frame, "<i>study", replace=True)
    model = ds.pca(k=2)
    assert "8 genes × 9 samples" in repr(ds)
    assert "&lt;b&gt;" in ds._repr_html_()
    for html in (ds._repr_html_(), model._repr_html_()):
        assert "&lt;i&gt;study" in html
        assert "<i>" not in html
    assert model.plot()._repr_png_().startswith(b"\x89PNG")


def test_an_engine_keeps_its_pool_to_itself(engine):
    with pgomics.connect(engine) as db:
        assert db["driver_engine"].shape == (8, 9)
    with engine.connect() as connection:
        assert connection.connection.driver_connection.autocommit is False
    with pytest.raises(pgomics.InvalidArgument, match="PostgreSQL"):
        pgomics.connect(sa.create_engine("sqlite://"))


def test_table_functions_compose_in_a_select(engine, db, frame):
    pairs = db.table_function("correlate", dataset="driver_engine", genes=GENES[2:])
    genes = db.table_function("genes", dataset="driver_engine")
    query = (
        sa.select(pairs.c.a, pairs.c.b, pairs.c.r, genes.c.mean)
        .join_from(pairs, genes, genes.c.gene == pairs.c.a)
        .order_by(pairs.c.r.desc())
        .limit(1)
    )
    with engine.connect() as connection:
        a, b, r, mean = connection.execute(query).one()
    expected = frame.iloc[2:].T.corr().where(~np.eye(6, dtype=bool))
    assert (r, r, mean) == pytest.approx(
        (expected.max().max(), expected.loc[a, b], frame.loc[a].mean())
    )


def test_ctrl_c_cancels_the_query_and_leaves_the_connection_usable(url, store):
    name = store(np.random.default_rng(0).normal(size=(2000, 100))).name
    with pgomics.connect(url) as db:
        timer = threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            db.call("pca_parallel_analysis", dataset=name, permutations=10_000)
        assert db[name].shape == (2000, 100)


def test_a_closed_connection_says_so(url):
    with pgomics.connect(url) as db:
        pass
    with pytest.raises(pgomics.ServerError, match="closed"):
        db.datasets()


def test_arguments_as_python_users_write_them(db, store):
    ds = store(np.eye(3))
    assert (ds.name in db, "absent" in db) == (True, False)
    assert ds.to_pandas("g1").to_numpy().tolist() == [[0, 1, 0]]
    ages = pd.Series([30, 40, 50], ["s0", "s1", "s2"], name="age")
    ds.annotate_samples(ages)
    older = db.derive_dataset(f"{ds.name}_old", ds, where_samples={"age": {"min": ages["s1"]}})
    assert older.samples()["sample"].tolist() == ["s1", "s2"]

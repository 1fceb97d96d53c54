"""Workbooks, Parquet, h5ad and objects in memory."""

import datetime
import gzip

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse

from pgomics.errors import InvalidArgument, InvalidData, LimitExceeded
from tests.readers.support import NAN, read

VALUES = np.array([[1.5, NAN, 3], [4, 5, 6]])
FRAME = pd.DataFrame(VALUES, [" x", "007"], ["a", "b", "c"])


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbook(tmp_path):
    data = [
        ["A title"],
        [],
        [None, "gene", 0, "b"],
        [None, datetime.datetime(2020, 9, 2), 0.1 + 0.7, "#DIV/0!"],
        [None, 7157, "2.5"],
        [None, "007", 3, 4],
    ]
    loaded = read(save_workbook(tmp_path / "a.xlsx", notes=[["Read me"], ["x", "y"]], data=data))
    values = [[0.1 + 0.7, NAN], [2.5, NAN], [3, 4]]
    loaded.assert_equals(["2020-09-02", "7157", "007"], "0b", values)
    assert "#DIV/0! at row 4, column 4" in loaded.notes
    assert "turned into dates" in loaded.notes


def test_workbook_with_two_matrices(tmp_path):
    path = save_workbook(
        tmp_path / "a.xlsx", raw=[["gene", "a"], ["x", 1]], log=[["gene", "a"], ["x", 0]]
    )
    assert 'read sheet "raw"' in read(path).notes
    assert read(path, sheet="log").values.tolist() == [[0]]
    with pytest.raises(InvalidArgument, match='no sheet "Log"'):
        read(path, sheet="Log")


FRAMES = {
    "index": FRAME,
    "column": FRAME.reset_index(names="probe"),
    "filtered rows": FRAME.reset_index(names="probe").set_axis([5, 9]),
    "nullable types": FRAME.convert_dtypes(),
    "float32": FRAME.astype("float32"),
    "numbers as text": FRAME.astype(str),
    "two levels": FRAME.set_index(pd.Index([11, 12], name="code"), append=True),
    "long": FRAME.reset_index(names="gene").melt("gene"),
    "samples in rows": FRAME.T.rename_axis("sample").assign(age=[1, 2, 3]),
}


@pytest.mark.parametrize("name", FRAMES)
def test_data_frames_and_their_parquet_files(tmp_path, name):
    options = {"layout": "samples_in_rows"} if name == "samples in rows" else {}
    read(FRAMES[name], **options).assert_equals(FRAME.index, "abc", VALUES)
    FRAMES[name].to_parquet(tmp_path / "a.parquet")
    read(tmp_path / "a.parquet", **options).assert_equals(FRAME.index, "abc", VALUES)


def test_frames_of_numbers_only():
    read(pd.DataFrame(VALUES)).assert_equals("01", "012", VALUES)
    read(pd.DataFrame(VALUES, [7157, 1])).assert_equals(["7157", "1"], "012", VALUES)


def test_frame_across_blocks(small_blocks):
    frame = pd.DataFrame(np.arange(3000.0).reshape(1000, 3), map(str, range(1000)), list("abc"))
    read(frame).assert_equals(frame.index, "abc", frame)
    mixed = frame.astype(object)
    mixed.iloc[700, 1] = "high"
    with pytest.raises(InvalidData, match='"high" at row 701'):
        read(mixed)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.replace(5, np.inf), 'gene "007" is infinite in sample "b"'),
        (FRAME.set_axis(["x\0", "y"]), "cannot be stored"),
        (FRAME.set_axis(["a", "b", "\ud800"], axis=1), "cannot be stored"),
        (pd.DataFrame(), "no data"),
    ],
)
def test_frames_that_cannot_be_stored(frame, message):
    with pytest.raises(InvalidData, match=message):
        read(frame)


def test_arrays():
    read(VALUES).assert_equals(["gene1", "gene2"], ["sample1", "sample2", "sample3"], VALUES)
    names = {"genes": ("x", "y"), "samples": ("a", "b", "c")}
    read(VALUES.T, layout="samples_in_rows", **names).assert_equals("xy", "abc", VALUES)
    read(scipy.sparse.coo_array(VALUES), **names).assert_equals("xy", "abc", VALUES)
    masked = np.ma.masked_equal(np.nan_to_num(VALUES, nan=9), 9)
    read(masked, **names).assert_equals("xy", "abc", VALUES)
    with pytest.raises(InvalidArgument, match="2 names for an array of 3 genes"):
        read(VALUES.T, **names)
    with pytest.raises(InvalidData, match="complex"):
        read(VALUES * 1j)


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
def test_anndata_and_its_files(tmp_path, write, small_blocks, kind):
    counts = np.random.default_rng(0).poisson(1, (30, 40)).astype("float32")
    obs = pd.DataFrame({"kind": pd.Categorical(["T", None] * 15)}, [f"c{n}" for n in range(30)])
    var = pd.DataFrame({"gene_symbols": "S"}, [f"g{n}" for n in range(40)])
    data = anndata.AnnData(kind(counts), obs, var, layers={"twice": kind(2 * counts)})
    data.raw = data
    data = data[:, :25].copy()
    data.write_h5ad(path := tmp_path / "a.h5ad")
    for source in (data, path, write(gzip.compress(path.read_bytes()), "a.h5ad.gz")):
        loaded = read(source)
        loaded.assert_equals(var.index[:25], obs.index, counts.T[:25])
        assert loaded.sample_annotations == {"kind": ["T", None] * 15}
        assert loaded.gene_annotations["symbol"] == ["S"] * 25
        np.testing.assert_array_equal(read(source, layer="twice").values, 2 * counts.T[:25])
        read(source, layer="raw").assert_equals(var.index, obs.index, counts.T)


def test_h5ad_in_its_first_layout(tmp_path):
    with h5py.File(tmp_path / "a.h5ad", "w") as file:
        file["X"] = VALUES.T
        file["obs"] = np.array([(b"a", 1), (b"b", 2), (b"c", 3)], [("index", "S1"), ("n", "i4")])
        file["var"] = np.array([(b"x",), (b"y",)], [("index", "S1")])
    read(tmp_path / "a.h5ad").assert_equals("xy", "abc", VALUES)


@pytest.fixture
def sparse_h5ad(tmp_path):
    anndata.AnnData(scipy.sparse.csr_matrix(np.eye(3))).write_h5ad(tmp_path / "a.h5ad")
    return tmp_path / "a.h5ad"


def test_h5ad_with_an_index_out_of_range(sparse_h5ad):
    with h5py.File(sparse_h5ad, "r+") as file:
        file["X/indices"][1] = 2**30
    with pytest.raises(InvalidData, match="cannot be read"):
        read(sparse_h5ad)


def test_h5ad_that_declares_what_it_does_not_hold(sparse_h5ad):
    with h5py.File(sparse_h5ad, "r+") as file:
        del file["X/data"]
        file.create_dataset("X/data", (10**11,), "f8", chunks=(1000,))
    with pytest.raises(LimitExceeded):
        read(sparse_h5ad)


def test_h5ad_that_points_into_another_file(sparse_h5ad, write):
    with h5py.File(sparse_h5ad, "r+") as file:
        del file["X"]
        file.create_dataset("X", (3, 3), "u1", external=[(write(b"123456789"), 0, 9)])
    with pytest.raises(InvalidData, match="in another file"):
        read(sparse_h5ad)

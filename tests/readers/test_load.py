"""From a source to a stored dataset."""

import csv
import inspect
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from pgomics.errors import AlreadyExists, InvalidArgument, InvalidData, LimitExceeded
from pgomics.readers import limits
from pgomics.readers.options import ReadOptions
from tests.readers import examples


def test_every_example_file_gives_what_is_expected(db, shared):
    with (shared / "formats" / "expected.tsv").open() as table:
        cases = list(csv.DictReader(table, delimiter="\t"))
    assert cases
    for case in cases:
        path = shared / "formats" / case["file"]
        if case["outcome"] == "refuse":
            with pytest.raises(InvalidData):
                db.load(path, "example", replace=True)
            continue
        frame = db.load(path, "example", replace=True).to_pandas()
        found = (*frame.shape, frame.isna().to_numpy().sum(), frame.index[0], frame.columns[0])
        for value, key in zip(
            found, ("genes", "samples", "missing", "first_gene", "first_sample"), strict=True
        ):
            assert case[key] in (str(value), ""), (path.name, key)
        assert np.nansum(frame) == pytest.approx(float(case["sum"]), abs=1e-4), path.name


def test_values_annotations_and_symbols_are_stored(either_db, write):
    dataset = either_db.load(
        write(examples.SERIES_MATRIX, "GSE9_series_matrix.txt"),
        sample_sheet=pd.DataFrame({"dose": [0.5, 2]}, ["GSM2", "GSM1"]),
        symbols=write("id,symbol\n0053,TP53 /// X\n"),
    )
    assert dataset.name == "GSE9"
    np.testing.assert_array_equal(dataset.to_pandas(), [[1.5, np.nan], [np.nan, 4]])
    assert dataset.sample_annotations()[["sex", "dose"]].to_numpy().tolist() == [
        ["F", 2],
        ["M", 0.5],
    ]
    assert dataset.gene_annotations().symbol.dropna().to_dict() == {"0053": "TP53"}


def test_a_fault_on_the_last_line_stores_nothing(db, write, small_blocks):
    text = "gene,a,b\n" + "".join(f"g{n},1,2\n" for n in range(2000))
    old = db.load(write("gene,a\nx,5\n"), "kept_whole")
    for name in ("kept_whole", "never_stored"):
        with pytest.raises(InvalidData, match="line 2002"):
            db.load(write(text + "g,1"), name, replace=True)
    with pytest.raises(AlreadyExists):
        db.load(write(text), "kept_whole")
    assert old.to_pandas().to_dict() == {"a": {"x": 5}}
    assert "never_stored" not in db.datasets().name.tolist()


def test_changes_come_as_notices(db, write, caplog):
    db.load(write("gene,a\n1-Mar,1\n1-Mar,-1\n"), "noticed", missing=-1)
    assert "turned into dates" in caplog.text
    assert "made unique" in caplog.text
    assert db["noticed"].info["n_missing"] == 1


def test_objects_need_a_name(db):
    with pytest.raises(InvalidArgument, match="needs a name"):
        db.load(np.eye(2))
    loaded = db.load(np.eye(2), "from_array", genes=np.array([7, 8]), samples=pd.Index(["a", "b"]))
    assert loaded.to_pandas().to_dict() == {"a": {"7": 1, "8": 0}, "b": {"7": 0, "8": 1}}


def test_load_has_the_readers_defaults(db):
    parameters = inspect.signature(db.load).parameters
    assert all(parameters[field.name].default == field.default for field in fields(ReadOptions))


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (f"gene,a,{'s' * 501}\n", "sample name"),
        (f"gene,a,b\n{'g' * 501},1,2\n", "gene name"),
        ("gene,a,b\n", "genes; the limit is 300"),
    ],
    ids=["sample name", "gene name", "genes"],
)
def test_a_limit_stops_the_load_before_the_file_ends(
    db, write, small_blocks, monkeypatch, start, message
):
    monkeypatch.setattr(limits, "MAX_GENES", 300 if "300" in message else 10**6)
    rows = "".join(f"g{i},1,2\n" for i in range(50_000))
    with pytest.raises(LimitExceeded, match=message):
        db.load(write(f"{start}{rows}ragged\n"), "past_a_limit")

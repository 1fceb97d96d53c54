import itertools

import numpy as np
import pandas as pd
import pytest

import pgomics

numbers = itertools.count()
SAMPLES = ["01", "02", "03", "04", "05", "06"]


@pytest.fixture
def ds(either_db, store):
    return store(np.random.default_rng(0).normal(size=(4, 6)), samples=SAMPLES, on=either_db)


@pytest.fixture(params=["frame", "table"])
def source(request, either_db):
    """Gives columns of text as a DataFrame, or as a table in the database."""

    def make(**columns):
        if request.param == "frame":
            return pd.DataFrame(columns)
        table = f"annotations_{next(numbers)}"
        arrays = ", ".join(f"unnest(%({name})s::text[]) AS {name}" for name in columns)
        either_db.sql(f"CREATE TABLE {table} AS SELECT {arrays}", columns)
        return table

    return make


def test_rows_are_matched_by_name_and_strays_reported(ds, source):
    sheet = source(sample=["04", "1", "02", "07"], age=["40", "10", "20.5", "70"])
    (report,) = ds.annotate_samples(sheet).to_dict("records")
    assert (report["n_values"], report["n_unmatched"], report["unmatched"]) == (2, 2, ["1", "07"])
    np.testing.assert_array_equal(
        ds.sample_annotations()["age"], [np.nan, 20.5, np.nan, 40, np.nan, np.nan]
    )
    assert ds.samples()["annotations"][3] == {"age": 40}


def test_types_are_inferred_and_can_be_overridden(ds, source):
    sheet = source(
        id=SAMPLES,
        age=["31", "45", "NA", "52", "28", "60"],
        batch=["1", "1", "2", "2", "3", "3"],
        patient=["007", "012", "100", "101", "102", "103"],
        region=["NA", "EU", "NA", "EU", "AS", "AS"],
    )
    types = ds.annotate_samples(sheet, "id").set_index("annotation")["type"]
    assert list(types) == ["numeric", "categorical", "categorical", "categorical"]
    assert list(ds.sample_annotations().loc["01", ["patient", "region"]]) == ["007", "NA"]
    ds.annotate_samples(sheet, "id", ["batch"], {"batch": "numeric"})
    ds.annotate_samples(sheet, "id")
    assert ds.sample_annotations()["batch"].sum() == 12
    ds.set_annotation_type("batch", "categorical")
    assert list(ds.sample_annotations()["batch"].cat.categories) == ["1", "2", "3"]
    ds.drop_annotation("age")
    assert list(ds.annotations()["annotation"]) == ["batch", "patient", "region"]


def test_a_later_sheet_changes_only_its_own_rows(ds, source):
    ds.annotate_samples(source(sample=SAMPLES, group=list("aaabbb")))
    ds.annotate_samples(source(sample=["02", "06"], group=["c", None]))
    assert ds.sample_annotations()["group"].dropna().str.cat() == "acabb"


def test_refusals_store_nothing(ds, source):
    for columns, options, error, message in [
        ({"sample": ["1", "2"]}, {}, pgomics.InvalidData, "leading zeros"),
        ({"sample": ["01", "01"]}, {}, pgomics.InvalidData, "two values"),
        ({}, {"types": {"group": "numeric"}}, pgomics.InvalidData, "cannot be numeric"),
        ({}, {"types": {"group": "text"}}, pgomics.InvalidArgument, "text"),
        ({}, {"types": {"grop": "numeric"}}, pgomics.InvalidArgument, "grop"),
        ({}, {"key_column": "id"}, pgomics.NotFound, '"id"'),
    ]:
        sheet = source(**{"sample": ["01", "02"], "age": ["5", "5"], "group": ["a", "b"]} | columns)
        with pytest.raises(error, match=message):
            ds.annotate_samples(sheet, **options)
    assert ds.annotations().empty


def test_symbols_name_genes(ds, source):
    ds.annotate_genes(source(gene=["g0", "g1", "g2"], symbol=["TP53", "MYC", "MYC"]))
    pd.testing.assert_frame_equal(ds.neighbors("TP53"), ds.neighbors("g0"))
    assert list(ds.to_pandas(["MYC"]).index) == ["g1", "g2"]
    assert ds.gene_labels() == {"g0": "TP53", "g1": "MYC (g1)", "g2": "MYC (g2)"}
    with pytest.raises(pgomics.InvalidArgument, match="stands for 2 genes"):
        ds.neighbors("MYC")


def test_a_frame_keeps_its_index_categories_and_whole_numbers(ds):
    columns = {"dose": pd.Categorical([10, 50, 10]), "entrez": [7157, np.nan, 4609]}
    ds.annotate_genes(pd.DataFrame(columns, ["g3", "g1", "g0"]), types={"entrez": "categorical"})
    found = ds.gene_annotations()
    assert found["dose"].dropna().to_dict() == {"g0": "10", "g1": "50", "g3": "10"}
    assert found["entrez"].dropna().to_dict() == {"g0": "4609", "g3": "7157"}


def test_files_annotate_a_stored_dataset(ds, tmp_path):
    (tmp_path / "sheet.tsv").write_text("group\tname\nb\t02\na\t01\n")
    (tmp_path / "map.tsv").write_text("ID\tGene Symbol\ng1\tA /// B\ng0\tC\n")
    ds.annotate(tmp_path / "sheet.tsv", tmp_path / "map.tsv")
    assert ds.sample_annotations()["group"].dropna().to_dict() == {"01": "a", "02": "b"}
    assert ds.gene_labels() == {"g0": "C", "g1": "A"}

"""The driver's shortcuts give the rows that SQL does."""

import numpy as np
import pandas as pd
import pytest

from pgomics.client.bulk_readers import BULK_READERS


@pytest.mark.parametrize("function", BULK_READERS)
def test_a_bulk_reader_gives_the_rows_of_its_function(either_db, store, function):
    values = np.random.default_rng(0).normal(size=(9, 6))
    values[2], values[3, 1:], values[4, 2] = np.nan, np.nan, np.nan
    dataset = store(values, on=either_db)
    genes = dataset.genes()["gene"][:2]
    dataset.annotate_genes(pd.DataFrame({"gene": genes, "symbol": ["é", None], "size": [1.5, 2]}))
    dataset.pca(k=2, missing="mean")
    argument = "model" if function == "pca_loadings" else "dataset"
    found = either_db.call(function, **{argument: dataset.name})
    expected = either_db.sql(f"SELECT * FROM omics.{function}(%s)", [dataset.name])
    if function == "matrix":
        expected["expression"] = [np.array(row, float) for row in expected["expression"]]
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize(
    ("function", "arguments", "in_sql"),
    [
        ("svd", {"k": 2}, "k => 2"),
        ("correlate", {}, "'pearson'"),
        ("all_biclusters", {"pattern": "constant", "levels": 3}, "'constant', levels => 3"),
    ],
)
def test_numbered_names_are_those_of_sql(db, store, function, arguments, in_sql):
    name = store(np.random.default_rng(0).normal(size=(200, 9))).name
    expected = db.sql(f"SELECT * FROM omics.{function}(%s, {in_sql})", [name])
    pd.testing.assert_frame_equal(db.call(function, dataset=name, **arguments), expected)
    streamed = pd.concat(db.stream(function, dataset=name, **arguments), ignore_index=True)
    pd.testing.assert_frame_equal(streamed, expected)

"""A short pass over what depends on the version of PostgreSQL. CI runs it on the oldest too."""

import numpy as np
import pytest

from pgomics import NotFound
from tests.support import value, vertical


def test_an_ordinary_role_gets_from_a_table_to_all_three_analyses(analyst):
    db, colleague = analyst(), analyst()
    db.sql(vertical("source", 12, 6))
    dataset = db.create_dataset("study", "source")
    table = db.sql("TABLE source").pivot(index="gene", columns="sample", values="value")

    pairs = db.sql("SELECT * FROM omics.correlate('study')")
    expected = table.T.corr()
    np.testing.assert_allclose(pairs["r"], [expected[a][b] for a, b in pairs[["a", "b"]].values])

    singular = np.linalg.svd(table.T - table.T.mean(), compute_uv=False)
    sdev = db.sql("SELECT sdev FROM omics.pca('study', 3)")["sdev"]
    np.testing.assert_allclose(sdev, singular[:3] / np.sqrt(5))

    found = dataset.all_biclusters("constant", levels=2, search="principal")
    high = table > (table.values.min() + table.values.max()) / 2
    assert len(found)
    for genes, samples in found[["genes", "samples"]].values:
        assert len(set(high.loc[genes, samples].values.flat)) == 1

    with pytest.raises(NotFound):
        colleague.pca_scores("study")
    db.grant_dataset("study", colleague.role)
    assert len(colleague.pca_scores("study")) == 18

    db.schedule("refit", "@yearly", "SELECT omics.pca('study', 2)", dataset="study")
    db.sql("UPDATE omics_store.job SET next_run_at = now()")
    db.sql("CALL omics.run_jobs()")
    assert value(db, "SELECT n_components FROM omics.models") == 2

"""Scratch files and split searches give the answers that one search in memory does."""

import numpy as np
import psycopg
import pytest

CALLS = [
    "quantize(%s, quantiles => 7)",
    "quantize(%s, discrete => true, missing => 'zero')",
    "elementary_matrix(%s, 20, width => 0.1)",
    "shared_levels(%s, '{g1, g2}', quantiles => 2)",
    "count_biclusters(%s, 'constant_rows', 25, 3, width => 0.1)",
    "all_biclusters(%s, 'constant', 25, 4, quantiles => 12)",
    "all_biclusters(%s, 'constant_columns', 28, 3, width => 0.1)",
    "all_biclusters(%s, 'additive', 25, 5, width => 0.1, with_samples => '{s3}')",
    "stable_biclusters(%s, 'constant_columns', 28, 4, width => 0.1)",
]


def test_small_and_large_limits_give_the_same_rows(store, sql):
    values = np.random.default_rng(0).normal(size=(9000, 100)).round(2)
    values[::300, :9], values[5::90, 7] = 0.3, np.nan
    name = store(values).name
    for call in CALLS:
        query = f"SELECT to_jsonb(r) - 'quantization' FROM omics.{call} AS r"
        if call.startswith("count"):
            query = f"SELECT omics.{call}"
        answers = []
        for limit in ("10MB", "1GB"):
            with sql.transaction():
                sql.execute(f"SET TRANSACTION READ ONLY; SET LOCAL omics.memory_limit = '{limit}'")
                answers.append(sql.execute(query, [name]).fetchall())
        assert answers[0] == answers[1], call
        assert answers[0] not in ([], [(0,)]), call


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("count_biclusters(%s, 'constant')", r"searching .* needs \d+ MB"),
        ("quantize(%s, discrete => true)", "more than 4,096 levels"),
        ("quantize(%s, width => 1e-6)", "more than 4,096 levels"),
    ],
)
def test_what_cannot_fit_is_refused(store, sql, call, message):
    name = store(np.random.default_rng(0).normal(size=(5000, 8))).name
    sql.execute("SET omics.memory_limit = '1MB'")
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match=message):
        sql.execute(f"SELECT omics.{call}", [name])

import resource

import pytest

import pgomics
from pgomics.operations.limits import LONGEST_NAME, MOST_GENES, MOST_SAMPLES
from tests.support import value


@pytest.mark.parametrize(
    ("keys", "n_rows", "message"),
    [
        ("1 AS gene, n AS sample", MOST_SAMPLES + 1, "1,000,000 samples"),
        ("n AS gene, 1 AS sample", MOST_GENES + 1, "5,000,000 genes"),
        ("n AS gene, n AS sample", 200_000, "10,000,000,000 cells"),
        (f"repeat('g', {LONGEST_NAME + 1}) AS gene, 1 AS sample", 1, "characters"),
    ],
)
def test_a_source_past_a_limit_is_refused_under_a_memory_cap(own_server, keys, n_rows, message):
    with pgomics.connect(own_server.url) as db:
        db.sql(f"""CREATE TEMPORARY VIEW source AS
                   SELECT {keys}, 1 AS value FROM generate_series(1, {n_rows}) AS n;
                   DO 'import resource; resource.setrlimit({resource.RLIMIT_DATA}, (2**31, 2**31))'
                   LANGUAGE plpython3u""")
        with pytest.raises(pgomics.LimitExceeded, match=message):
            db.create_dataset("too large", "source")
        assert value(db, "SELECT count(*) FROM omics.datasets WHERE name = 'too large'") == 0

import resource

import pytest

import pgomics
from pgomics.operations.limits import LONGEST_NAME
from tests.support import value

ENDLESS = "(SELECT generate_series(1, 2000000000) AS n) AS numbers"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"SELECT 1 AS gene, n AS sample, 1 AS value FROM {ENDLESS}", "1,000,000 samples"),
        (f"SELECT n AS gene, 1 AS sample, 1 AS value FROM {ENDLESS}", "5,000,000 genes"),
        (f"SELECT n AS gene, n AS sample, 1 AS value FROM {ENDLESS}", "10,000,000,000 cells"),
        (f"SELECT repeat('g', {LONGEST_NAME + 1}) AS gene, 1 AS sample, 1 AS value", "characters"),
    ],
)
def test_a_source_past_a_limit_is_refused_under_a_memory_cap(own_server, source, message):
    with pgomics.connect(own_server.url) as db:
        db.sql(f"""CREATE TEMPORARY VIEW source AS {source};
                   DO 'import resource; resource.setrlimit({resource.RLIMIT_DATA}, (2**31, 2**31))'
                   LANGUAGE plpython3u""")
        with pytest.raises(pgomics.LimitExceeded, match=message):
            db.create_dataset("too large", "source")
        assert value(db, "SELECT count(*) FROM omics.datasets WHERE name = 'too large'") == 0

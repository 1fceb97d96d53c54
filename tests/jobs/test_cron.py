from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgomics import InvalidArgument, InvalidData
from tests.support import value

NEXT = "SELECT omics_internal.cron_next(%s, %s, %s)"


def field(low, high):
    """A field's text, with the numbers that it names."""
    number = st.integers(low, high)
    ranges = st.tuples(number, number, st.integers(1, high)).map(
        lambda r: (f"{min(r[:2])}-{max(r[:2])}/{r[2]}", range(min(r[:2]), max(r[:2]) + 1, r[2]))
    )
    return st.one_of(
        st.just(("*", range(low, high + 1))),
        st.integers(1, high).map(lambda step: (f"*/{step}", range(low, high + 1, step))),
        st.lists(number, min_size=1, max_size=3).map(lambda n: (",".join(map(str, n)), n)),
        ranges,
    )


@given(
    st.tuples(field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 7)),
    st.datetimes(datetime(2020, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC)),
)
def test_the_next_time_is_the_first_that_matches(db, fields, after):
    texts, (minutes, hours, days, months, weekdays) = zip(*fields, strict=True)
    combine = all if "*" in texts[2] + texts[4] else any
    moment = after.replace(second=0, microsecond=0) + timedelta(minutes=1)
    while True:
        on_weekday = moment.isoweekday() % 7 in [day % 7 for day in weekdays]
        if moment.month not in months or not combine([moment.day in days, on_weekday]):
            moment = moment.replace(hour=0, minute=0) + timedelta(days=1)
        elif moment.hour in hours and moment.minute in minutes:
            break
        else:
            moment += timedelta(minutes=1)
    assert value(db, NEXT, " ".join(texts), "UTC", after) == moment


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("@Weekly", "2026-01-01 00:00+01", "2026-01-04 00:00+01"),
        ("0 9 * feb SAT-sun", "2026-01-01 00:00+01", "2026-02-01 09:00+01"),
        ("5/20 * * * *", "2026-01-01 00:25+01", "2026-01-01 00:45+01"),
        ("0 0 29 2 *", "2026-01-01 00:00+01", "2028-02-29 00:00+01"),
        # Clocks skip 02:30 in March, and pass it twice in October.
        ("30 2 * * *", "2026-03-29 00:00+01", "2026-03-29 03:30+02"),
        ("30 2 * * *", "2026-10-25 00:00+02", "2026-10-25 02:30+01"),
        ("* * * * *", "2026-10-25 02:10+02", "2026-10-25 02:11+02"),
    ],
)
def test_names_and_changes_of_the_clock(db, cron, after, expected):
    assert value(db, NEXT, cron, "Europe/Berlin", after) == datetime.fromisoformat(expected)


@pytest.mark.parametrize(
    "cron",
    [
        *("", "nightly", "* * * *", "* * * * * *", "60 * * * *", "* 24 * * *", "* * 0 * *"),
        *("* * * 13 *", "* * * * 8", "*/0 * * * *", "5-1 * * * *", "1,,2 * * * *", "-1 * * * *"),
        *("0 0 30 2 *", "jan * * * *", "99999999999 * * * *", "*/90 * * * *", "@reboot"),
    ],
)
def test_a_bad_expression_is_refused_when_given(db, cron):
    with pytest.raises(InvalidArgument, match="cron expression"):
        db.schedule("bad", cron, "SELECT 1")
    assert db.jobs().query("name == 'bad'").empty


def test_other_bad_arguments_are_refused(db):
    for timeout in ("soon", "0", "-1 hour", "1 year"):
        with pytest.raises(InvalidArgument, match="timeout must be"):
            db.schedule("bad", "@daily", "SELECT 1", timeout=timeout)
    with pytest.raises((InvalidArgument, InvalidData), match="Mars"):
        db.schedule("bad", "@daily", "SELECT 1", timezone="Mars/Olympus")
    with pytest.raises(InvalidArgument, match="needs a query"):
        db.schedule("bad", "@daily", " ")

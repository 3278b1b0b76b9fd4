"""Times and numbers as people and programs write them."""

from contextlib import suppress
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core.samples import EARLIEST_TIME_MS, LATEST_TIME_MS
from monitor.ingest.numbers import parse_number
from monitor.ingest.times import TimeError, parse_time
from tests.ingest.sites import T0

SHANGHAI, BERLIN = ZoneInfo("Asia/Shanghai"), ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-03-25T14:00:05Z",
        "2024-03-25T15:00:05.000+01:00",
        "2024-03-25 09:00:05 -0500",
        "2024-03-25 14:00:05 UTC",
        "2024-03-25T22:00:05",
        " 2024/3/25 22:0:5 ",
        "25/03/2024 22:00:05",
        "3/25/24 10:00:05 PM",
        "25.03.2024, 22:00:05,000",
        "25-Mar-2024 22:00:05",
        "Monday, March 25th, 2024 10:00:05 p.m.",
        "2024/3/25 下午 10:00:05",
        "2024年3月25日 22时00分05秒",
        "２０２４-０３-２５ ２２：００：０５",
        "2024-03-25_22-00-05",
        "20240325T140005Z",
        20240325220005,
        1711375205,
        "1711375205.0",
        1711375205000,
        "1,711,375,205,000",
        1711375205000000,
        1711375205000000000,
        "45376.9167245370",
    ],
)
def test_one_instant_in_many_spellings(stamp):
    assert parse_time(stamp, SHANGHAI, spreadsheet=True) == T0 + 5_000


def test_twelve_on_a_twelve_hour_clock():
    midnight, noon = (parse_time(f"2024-03-25 12:00:00 {half}", BERLIN) for half in ("AM", "PM"))
    assert (midnight, noon) == (T0 - 15 * 3_600_000, T0 - 3 * 3_600_000)


@pytest.mark.parametrize(
    ("stamp", "cause"),
    [
        (0, "2000 and 2100"),
        (45376, "2000 and 2100"),  # in a message, this is an uptime
        (float("nan"), "2000 and 2100"),
        ("1970-01-01T00:00:09Z", "is the clock set"),
        (True, "not a date"),
        ("14:00:05", "has no date"),
        ("2024-03-25", "time of day"),
        ("2024-02-30 10:00", "calendar"),
        ("03/04/2024 10:00", "date_order"),
        ("2024-03-31 02:30:00", "clocks skip"),
        ("2024-10-27 02:30:00", "hour that repeats"),
    ],
)
def test_a_bad_time_names_its_cause(stamp, cause):
    with pytest.raises(TimeError, match=cause):
        parse_time(stamp, BERLIN)


@settings(max_examples=200)
@given(
    st.text("0129 :/-.,+TZapm年²", max_size=25)
    | st.from_regex(r"\d{1,5}[-/.]\w{1,3}[-/.]\d{1,5} \d\d?:\d\d:\d\d([+-]\d+)?", fullmatch=True)
    | st.floats()
    | st.integers()
)
def test_any_stamp_is_a_time_of_this_century_or_an_error(stamp):
    with suppress(TimeError):
        assert EARLIEST_TIME_MS <= parse_time(stamp, BERLIN, spreadsheet=True) < LATEST_TIME_MS


@pytest.mark.parametrize(
    ("text", "mark", "expected"),
    [
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("0.234", ",", 0.234),
        ("12,5", ".", 12.5),
        ("1.234,5", ".", 1234.5),
        ("1\u00a0234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("1,5E+03", ",", 1500),
        ("−3", ".", -3),
        ("(3.5)", ".", -3.5),
        ("3.5-", ".", -3.5),
        ('="12"', ".", 12),
        ("1,2,3", ".", None),
        ("12 34", ".", None),
        ("-", ".", None),
        ("#DIV/0!", ".", None),
    ],
)
def test_numbers(text, mark, expected):
    assert parse_number(text, mark) == expected

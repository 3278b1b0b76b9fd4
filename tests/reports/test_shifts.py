from datetime import date, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.config import load_config
from monitor.errors import InputError
from monitor.reports.shifts import Calendar
from tests.reports.records import at

TWO_SHIFTS = {"day": time(7), "night": time(19)}


def hours(shift):
    return (shift.end_ms - shift.start_ms) / 3_600_000


def test_a_night_shift_belongs_to_the_day_it_began():
    shift = Calendar(TWO_SHIFTS, ZoneInfo("Asia/Shanghai")).shift_at(at("2026-03-02T06:59+08:00"))
    assert (shift.day, shift.name) == (date(2026, 3, 1), "night")


def test_shifts_start_by_the_local_clock_in_a_quarter_hour_zone():
    day, _ = Calendar(TWO_SHIFTS, ZoneInfo("Asia/Kathmandu")).shifts_on(date(2026, 3, 1))
    assert day.start_ms == at("2026-03-01T01:15")


@pytest.mark.parametrize(
    ("zone", "day", "length_h"),
    [
        ("Europe/Berlin", date(2026, 3, 28), 11),
        ("Europe/Berlin", date(2026, 10, 24), 13),
        ("Australia/Lord_Howe", date(2026, 10, 3), 11.5),
    ],
)
def test_the_night_in_which_the_clocks_change_has_its_true_length(zone, day, length_h):
    assert list(map(hours, Calendar(TWO_SHIFTS, ZoneInfo(zone)).shifts_on(day))) == [12, length_h]


@pytest.mark.parametrize(
    ("day", "start"),
    [(date(2026, 3, 29), "2026-03-29T03:00+02:00"), (date(2026, 10, 25), "2026-10-25T02:30+02:00")],
)
def test_a_start_in_a_skipped_or_repeated_hour_comes_as_early_as_it_can(day, start):
    (shift,) = Calendar({"only": time(2, 30)}, ZoneInfo("Europe/Berlin")).shifts_on(day)
    assert shift.start_ms == at(start)


@given(
    starts=st.sets(
        st.builds(time, st.sampled_from([0, 1, 2, 3, 23]), st.integers(0, 59)), min_size=1
    ),
    change=st.sampled_from(
        [
            ("Europe/Berlin", date(2026, 3, 29)),
            ("Europe/Berlin", date(2026, 10, 25)),
            ("America/Santiago", date(2026, 9, 6)),
            ("America/Santiago", date(2026, 4, 5)),
            ("America/Nuuk", date(2026, 3, 28)),
        ]
    ),
)
def test_every_instant_lies_in_exactly_one_shift(starts, change):
    zone, day = change
    calendar = Calendar({str(start): start for start in starts}, ZoneInfo(zone))
    shifts = calendar.shifts_between(day - timedelta(1), day + timedelta(1))
    for shift, following in pairwise(shifts):
        assert shift.start_ms < shift.end_ms == following.start_ms
        assert calendar.shift_at(shift.start_ms) == calendar.shift_at(shift.end_ms - 1) == shift


def load_shifts(tmp_path, shifts):
    path = tmp_path / "site.toml"
    path.write_text(f"[machines.left]\n[reports]\nshifts = {shifts}\n", encoding="utf-8")
    return load_config(path).reports.shifts


def test_a_start_may_be_typed_in_the_usual_ways(tmp_path):
    shifts = load_shifts(tmp_path, '{ a = "6:30", b = 14:00:00, "夜班" = "22：00" }')
    assert shifts == {"a": time(6, 30), "b": time(14), "夜班": time(22)}


@pytest.mark.parametrize(
    ("shifts", "cause"),
    [
        ("{ day = 7 }", "in quotes"),
        ("{ day = 7.45 }", "in quotes"),
        ('{ day = "24:00" }', "23:59"),
        ('{ a = "07:00", b = "7:00" }', "same time"),
        ('{ day = "07:00", Day = "19:00" }', "same name"),
        ('{ "../x" = "07:00" }', "name is up to"),
        ("{}", "at least 1"),
    ],
)
def test_unusable_shifts_are_refused_with_the_cause(tmp_path, shifts, cause):
    with pytest.raises(InputError, match=cause):
        load_shifts(tmp_path, shifts)

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bridge.core.moments import daily_times_meant, next_daily, past_moments_meant
from bridge.core.periods import Period, needs_zone, periods_meant

BERLIN = ZoneInfo("Europe/Berlin")


def utc(text):
    return datetime.fromisoformat(f"2026-{text}Z")


FRIDAY_NOON = utc("03-27T11:00")
"""In Berlin, whose clocks go forward on the Sunday."""


@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("for 2h", "03-27T13:00"),
        ("3 days", "03-30T11:00"),
        ("until 18:00", "03-27T17:00"),
        ("till 9 am", "03-28T08:00"),
        ("until 12:00", "03-28T11:00"),
        ("until tomorrow", "03-27T23:00"),
        ("Until Monday", "03-29T22:00"),
        ("until friday", "04-02T22:00"),
        ("until fri at 6pm", "03-27T17:00"),
        ("until sunday 02:30", "03-29T01:30"),
        ("until 2026-10-25 02:30", "10-25T00:30"),
        ("到周一 早上９点", "03-30T07:00"),
    ],
)
def test_an_end_is_the_next_such_moment_on_the_owners_clock(text, end):
    assert periods_meant(text, FRIDAY_NOON, BERLIN) == [Period(utc(end))]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "until",
        "5",
        "0s",
        "until today",
        "today 9am",
        "2026-01-01",
        "2026-02-30",
        "9999-12-31",
        "bob",
    ],
)
def test_what_is_past_or_no_moment_is_no_end(text):
    assert periods_meant(text, FRIDAY_NOON, BERLIN) == []


@pytest.mark.parametrize(
    ("minutes", "now", "due"),
    [
        (480, "03-28T06:59", "03-28T07:00"),
        (480, "03-28T07:00", "03-29T06:00"),
        (0, "03-27T23:30", "03-28T23:00"),
        (150, "03-28T12:00", "03-29T01:30"),
        (150, "10-24T12:00", "10-25T00:30"),
        (150, "10-25T00:30", "10-26T01:30"),
    ],
)
def test_a_daily_time_comes_once_a_day_even_if_skipped_or_repeated(minutes, now, due):
    assert next_daily(minutes, utc(now), BERLIN) == utc(due)


@pytest.mark.parametrize(
    "text", ["until 18:00", "friday", "today 1:00", "2026-03-27 9am", "到明天"]
)
def test_a_clock_time_needs_a_zone_even_if_it_is_over_in_utc(text):
    assert needs_zone(text, FRIDAY_NOON)


@pytest.mark.parametrize("text", ["2h", "for 3 days", "bob", ""])
def test_a_length_or_a_name_needs_no_zone(text):
    assert not needs_zone(text, FRIDAY_NOON)


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("every day at 8am", [8]),
        ("每天晚上九点", [21]),
        ("每早8點", [8]),
        ("8", [8, 20]),
        ("soon", []),
    ],
)
def test_a_daily_time_is_read_in_both_languages(text, hours):
    assert daily_times_meant(text) == [60 * hour for hour in hours]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("since monday", "03-22T23:00"),
        ("yesterday", "03-25T23:00"),
        ("this morning", "03-27T07:00"),
        ("从昨晚十点开始", "03-26T21:00"),
    ],
)
def test_a_past_moment_is_the_last_such_one(text, moment):
    assert past_moments_meant(text, FRIDAY_NOON, BERLIN) == [utc(moment)]

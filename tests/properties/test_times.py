"""What the bot repeats back means the same when it is typed again, in either language."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.core.clock_times import MINUTES_PER_DAY
from bridge.core.durations import parse_duration
from bridge.core.hours import Span, parse_hours
from bridge.core.moments import at_wall_clock, daily_times_meant, past_moments_meant
from bridge.core.periods import Period, periods_meant
from bridge.texts import LANGUAGES
from bridge.texts.times import duration_phrase, hours_phrase, period_phrase
from tests.properties.strategies import seeded
from tests.properties.test_parsers import A_MONDAY, minutes, nows

languages = st.sampled_from(LANGUAGES)
zones = st.sampled_from(["UTC", "America/New_York", "Australia/Lord_Howe", "Etc/GMT-8"]).map(
    ZoneInfo
)
later = st.tuples(st.integers(1, 3) | st.integers(1, 800), minutes | st.just(0))
spans = st.builds(
    Span, st.frozensets(st.integers(0, 6), min_size=1), minutes, st.integers(1, MINUTES_PER_DAY)
) | st.builds(Span, st.frozensets(st.integers(0, 6), min_size=1))


@seeded
@given(nows, zones, later, later, languages)
def test_a_period_reads_back(now, zone, one, other, language):
    today = now.astimezone(zone).date()
    start, end = sorted(
        at_wall_clock(today + timedelta(days), at, zone) for days, at in (one, other)
    )
    for period in (Period(end), Period(end, start if start < end else None)):
        assert periods_meant(period_phrase(period, zone).plain(language), now, zone) == [period]


@seeded
@given(st.lists(spans, min_size=1, max_size=4).map(tuple), languages)
def test_hours_read_back_with_one_meaning(hours, language):
    text = hours_phrase(hours).plain(language)
    assert parse_hours(text) == parse_hours(text, other_meaning=True) == hours


@seeded
@given(st.integers(0, 10**8).map(lambda seconds: timedelta(seconds=seconds)), languages)
def test_a_length_reads_back(length, language):
    assert parse_duration(duration_phrase(length).plain(language)) == length


@pytest.mark.parametrize("scrap", ["1", "1 ", "一", "mon ", "mon,", "a ", "1h", "周一", "am ", "-"])
@pytest.mark.parametrize("length", [60, 158, 1998, 60_000])
def test_a_long_text_is_refused_without_a_search_that_never_ends(scrap, length):
    """A pattern that backtracks exponentially would hang here, just inside each limit."""
    text = scrap * (length // len(scrap)) + "?"
    assert not any(parse(text) for parse in (parse_duration, parse_hours, daily_times_meant))
    assert not periods_meant(text, A_MONDAY, ZoneInfo("UTC"))
    assert not past_moments_meant(text, A_MONDAY, ZoneInfo("UTC"))

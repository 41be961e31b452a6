"""What the bot repeats back means the same when it is typed again, in either language."""

from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.core.clock_times import MINUTES_PER_DAY
from bridge.core.durations import parse_duration
from bridge.core.hours import Span, hours_meant, parse_hours
from bridge.core.moments import at_wall_clock, daily_times_meant, past_moments_meant
from bridge.core.periods import Period, names_a_period, needs_zone, periods_meant
from bridge.core.time_words import looks_like_a_time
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
WORDS = """until to from for - , and next this last since after before through all day week weekend
mon friday jan feb dec today tomorrow tonight night noon midnight morning am pm half an hour 0 1 8
12 24 29 31 3rd 9:30 24:00 2/29 0000 2028 9999-12-31 到 从 下 周 周日 周末 半 十 两 点 月 号 年 天
小时 明 晚上 凌晨 以后 之前 开始 全天 次日 每天 ² ٣"""
sentences = st.builds(
    str.join, st.sampled_from(["", " "]), st.lists(st.sampled_from(WORDS.split()), max_size=7)
)
CLOCK_CHANGES = [
    ("America/New_York", date(2026, 3, 8)),
    ("America/New_York", date(2026, 11, 1)),
    ("Australia/Lord_Howe", date(2026, 4, 5)),
    ("America/Havana", date(2026, 3, 8)),  # It has no midnight on that day.
    ("America/Santiago", date(2026, 4, 4)),
]


@seeded
@given(st.lists(sentences, min_size=5, max_size=5), nows, zones)
def test_words_in_any_order_are_refused_or_read_as_something_possible(texts, now, zone):
    for text in texts:
        for period in periods_meant(text, now, zone):
            assert max(period.start or now, now) < period.end
            assert period_phrase(period, zone).plain("zh")
        assert all(moment < now for moment in past_moments_meant(text, now, zone))
        assert all(0 <= each < MINUTES_PER_DAY for each in daily_times_meant(text))
        assert (parse_hours(text) is None) == (not hours_meant(text))
        assert {names_a_period(text), needs_zone(text, now), looks_like_a_time(text)} <= {0, 1}


@seeded
@given(st.sampled_from(CLOCK_CHANGES), minutes, st.integers(-90, 90), st.booleans())
def test_a_day_follows_a_clock_change_and_a_length_does_not(change, typed_at, offset, is_chinese):
    zone, day = ZoneInfo(change[0]), change[1]
    now = at_wall_clock(day - timedelta(1), typed_at % 1200 + 240, zone)
    [whole] = periods_meant("明天全天" if is_chinese else "all day tomorrow", now, zone)
    for moment in (edge + timedelta(minutes=offset) for edge in (whole.start, whole.end)):
        assert whole.covers(moment) == (moment.astimezone(zone).date() == day)
    [length] = periods_meant("四十八小时" if is_chinese else "48 hours", now, zone)
    assert length.end.timestamp() - now.timestamp() == 48 * 3600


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
    assert hours_meant(text) == [hours]


@seeded
@given(st.integers(0, 10**8).map(lambda seconds: timedelta(seconds=seconds)), languages)
def test_a_length_reads_back(length, language):
    assert parse_duration(duration_phrase(length).plain(language)) == length


@pytest.mark.parametrize("scrap", ["1", "1 ", "一", "mon ", "mon,", "a ", "1h", "周一", "am ", "-"])
@pytest.mark.parametrize("length", [60, 158, 1998, 60_000])
def test_a_long_text_is_refused_without_a_search_that_never_ends(scrap, length):
    """A pattern that backtracks exponentially would hang here, just inside each limit."""
    text = scrap * (length // len(scrap)) + "?"
    assert not any(parse(text) for parse in (parse_duration, hours_meant, daily_times_meant))
    assert not periods_meant(text, A_MONDAY, ZoneInfo("UTC"))
    assert not past_moments_meant(text, A_MONDAY, ZoneInfo("UTC"))

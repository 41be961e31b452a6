from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from bridge.core.clock_times import MINUTES_PER_DAY
from bridge.core.durations import LONGEST_DURATION, format_duration, parse_duration
from bridge.core.hours import MAX_SPANS, format_time, is_within, parse_hours
from bridge.core.periods import periods_meant
from bridge.core.syntax import is_conversation_command, parse_command
from tests.properties.strategies import seeded

DAYS = [
    ("mon", "Monday", "周一"),
    ("tue", "Tuesday", "周二"),
    ("wed", "Wednesday", "星期三"),
    ("thu", "THURSDAY", "周四"),
    ("fri", "Fridays", "礼拜五"),
    ("sat", "Saturday", "周六"),
    ("sun", "Sunday", "周日"),
]
A_MONDAY = datetime(2027, 1, 4, tzinfo=UTC)
WEEK = 7 * MINUTES_PER_DAY
SCRAPS = [
    *("!", "！", "pause", "pair", "until ", "for ", "at ", "mon", "周五", "tomorrow", "daily"),
    *("0", "9", "24", "60", "２", "²", "٣", "9" * 40, "2027-02-30", "9999-12-31", "0001-01-01"),
    *(
        "半",
        "十",
        "两",
        "百",
        "月",
        "号",
        "下",
        "到",
        "晚上",
        "以后",
        "/",
        "jan ",
        "half ",
        "next ",
    ),
    *("-", ":", ".", ",", " ", "\n", "pm", "h", "d", "点", "`", "\u200b", "\0", "\ud800"),
]
gibberish = st.lists(st.sampled_from(SCRAPS), max_size=7).map("".join)
padding = st.text(" \t\r\n\ufeff\u200b\u3000", max_size=3)
minutes = st.integers(0, MINUTES_PER_DAY - 1)
zones = st.sampled_from(["UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Shanghai"])
# Around the clock changes of the first two zones that have them.
nows = st.builds(
    lambda day, later: datetime(2027, *day, tzinfo=UTC) + timedelta(minutes=later),
    st.sampled_from([(3, 13), (4, 3), (10, 2), (11, 6)]),
    st.integers(0, 2 * MINUTES_PER_DAY),
)


def full_width(text):
    return "".join(chr(ord(each) + 0xFEE0) if "!" <= each <= "~" else each for each in text)


spellings = st.sampled_from([str, str.upper, str.title, full_width])


@st.composite
def times(draw, minute):
    hour, rest = divmod(minute, 60)
    twelve = f"{hour % 12 or 12}:{rest:02}{draw(st.sampled_from(['', ' ']))}{'ap'[hour // 12]}m"
    return draw(st.sampled_from([format_time(minute), f"{hour:02}.{rest:02}", twelve]))


@seeded
@given(
    st.sampled_from(["on", "login", "hours"]),
    st.lists(st.text("aZ09_@:好", min_size=1, max_size=5), max_size=3),
    spellings,
    st.sampled_from([" ", "  ", "\n", "\u3000", "\xa0"]),
    st.sampled_from(["{}", "`{}`", "“{}”", "<{}>"]),
    padding,
    padding,
)
def test_a_command_is_the_same_however_it_is_typed(name, words, spell, gap, quoted, left, right):
    found = parse_command(left + gap.join([spell(f"!{name}"), *map(quoted.format, words)]) + right)
    assert (found.name, found.words) == (name, words)


@seeded
@given(st.sampled_from(["a", "好", "> ", "🤖 ", "1"]), gibberish)
def test_a_command_inside_other_text_is_talk(opening, rest):
    assert parse_command(f"{opening}{rest}\n!off") is None


@seeded
@given(st.sampled_from(["!pause ", "!resume ", "!pair ", "!off ", "!"]), gibberish)
def test_in_a_conversation_each_side_has_only_its_own_commands(opening, rest):
    for from_owner, names in ((True, ("pause", "resume", "off", "stop")), (False, ("pair",))):
        if is_conversation_command(opening + rest, from_owner=from_owner):
            assert parse_command(opening + rest).name in names


@seeded
@given(st.integers(0, int(LONGEST_DURATION.total_seconds())), spellings, padding)
def test_any_duration_reads_back(seconds, spell, space):
    duration, space = timedelta(seconds=seconds), "".join(filter(str.isspace, space))
    assert parse_duration(space + spell(format_duration(duration)) + space) == duration


@seeded
@given(st.data(), st.integers(0, 6), st.integers(0, 6), minutes, minutes, spellings)
def test_hours_cover_just_the_minutes_that_they_name(data, first, last, start, end, spell):
    dash = data.draw(st.sampled_from(["-", " - ", "–", " to ", "到"]))
    days = dash.join(data.draw(st.sampled_from(DAYS[day])) for day in (first, last))
    span = dash.join(data.draw(times(minute)) for minute in (start, end))
    hours = parse_hours(spell(f"{days} {span}"))

    length = (end - start) % MINUTES_PER_DAY or MINUTES_PER_DAY
    openings = [(first + n) * MINUTES_PER_DAY + start for n in range((last - first) % 7 + 1)]
    for day in range(7):
        for edge in (start - 1, start, end - 1, end):
            minute = day * MINUTES_PER_DAY + edge
            is_named = any((minute - opening) % WEEK < length for opening in openings)
            assert is_within(hours, A_MONDAY + timedelta(minutes=minute), UTC) == is_named


@seeded
@given(st.data(), st.integers(0, 6), st.integers(3 * 60, MINUTES_PER_DAY - 1), nows, zones)
def test_an_end_is_the_next_such_moment_on_the_wall_clock(data, day, minute, now, zone):
    """From three o'clock, since a clock change may skip an earlier time."""
    text = f"until {data.draw(st.sampled_from(DAYS[day]))} {data.draw(times(minute))}"
    end = periods_meant(text, now, ZoneInfo(zone))[0].end

    local = end.astimezone(ZoneInfo(zone))
    assert (local.weekday(), local.hour * 60 + local.minute) == (day, minute)
    assert now < end <= now + timedelta(days=7, hours=1)


@seeded
@given(st.lists(gibberish, min_size=5, max_size=5), nows, zones)
def test_gibberish_is_refused_or_read_as_something_possible(texts, now, zone):
    for text in texts:
        hours = parse_hours(text) or ()
        assert len(hours) <= MAX_SPANS
        assert all(each.days and 0 <= each.start < MINUTES_PER_DAY for each in hours)
        assert all(0 < each.end <= MINUTES_PER_DAY for each in hours)
        for period in periods_meant(text, now, ZoneInfo(zone)):
            assert now < period.end <= now + LONGEST_DURATION

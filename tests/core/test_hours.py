from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from bridge.core.hours import EVERY_DAY, Span, hours_meant, is_within, next_change, parse_hours

BERLIN = ZoneInfo("Europe/Berlin")
WEEKDAYS, WEEKEND = frozenset(range(5)), frozenset({5, 6})
NIGHTS_AND_WEEKENDS = (Span(WEEKDAYS, 18 * 60, 9 * 60), Span(WEEKEND))


def utc(text):
    return datetime.fromisoformat(f"2026-{text}Z")


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("mon-fri 18:00-09:00, sat-sun", NIGHTS_AND_WEEKENDS),
        ("Weekdays 6 pm to 9am; weekends", NIGHTS_AND_WEEKENDS),
        ("周一到周五 １８：００～０９：００，周末", NIGHTS_AND_WEEKENDS),
        ("mon, wed,fri 18-22", (Span(frozenset({0, 2, 4}), 18 * 60, 22 * 60),)),
        ("周六、周日 9-12", (Span(WEEKEND, 9 * 60, 12 * 60),)),
        ("sun, mon-fri 18-9", (Span(frozenset({6})), NIGHTS_AND_WEEKENDS[0])),
        ("6-11pm 9-5pm", (Span(EVERY_DAY, 18 * 60, 23 * 60), Span(EVERY_DAY, 9 * 60, 17 * 60))),
        ("工作日晚上6点到早上9点，周末全天", NIGHTS_AND_WEEKENDS),
        ("週一至週五傍晚六點到次日上午九點 週末", NIGHTS_AND_WEEKENDS),
        ("6pm-9am on weekdays and all day on weekends", NIGHTS_AND_WEEKENDS),
        ("周末全天", (Span(WEEKEND),)),
        ("晚上6点到早上9点", (Span(EVERY_DAY, 18 * 60, 9 * 60),)),
        ("周末全天，晚上6点到9点", (Span(WEEKEND), Span(EVERY_DAY, 18 * 60, 21 * 60))),
        ("weekdays after 6pm", (Span(WEEKDAYS, 18 * 60),)),
        ("周一到五晚上六点以后", (Span(WEEKDAYS, 18 * 60),)),
        ("weekday evenings and weekends", (Span(WEEKDAYS, 18 * 60), Span(WEEKEND))),
        ("mon-fri, 9-17", (Span(WEEKDAYS, 9 * 60, 17 * 60),)),
        ("between 9am and 5pm", (Span(EVERY_DAY, 9 * 60, 17 * 60),)),
        ("周一三五早上九点半之前", (Span(frozenset({0, 2, 4}), 0, 9 * 60 + 30),)),
        ("周五晚上1点到3点", (Span(frozenset({5}), 60, 180),)),
        ("midnight to 6am", (Span(EVERY_DAY, 0, 6 * 60),)),
        ("10-6am", (Span(EVERY_DAY, 22 * 60, 6 * 60),)),
        ("22-7", (Span(EVERY_DAY, 22 * 60, 7 * 60),)),
        ("every day 12am-12pm", (Span(EVERY_DAY, 0, 12 * 60),)),
        ("fri-mon", (Span(frozenset({4, 5, 6, 0})),)),
        ("tues/thursdays 20:30-00:00", (Span(frozenset({1, 3}), 20 * 60 + 30, 24 * 60),)),
        ("sat-sun 01-02, 03-04", (Span(WEEKEND, 60, 120), Span(WEEKEND, 180, 240))),
    ],
)
def test_hours_are_read_as_people_write_them(text, spans):
    assert hours_meant(text) == [spans]


@pytest.mark.parametrize(
    ("text", "one", "other"),
    [
        ("9-5", "09:00-17:00", "21:00-05:00"),
        ("1-5", "01:00-05:00", "13:00-17:00"),
        ("after 6", "06:00-24:00", "18:00-24:00"),
        ("weekends and weekdays after 6pm", "sat-sun, mon-fri 18-24", "daily 18-24"),
        ("9-12, 14-18, mon-fri", "daily 9-12 14-18, mon-fri all day", "mon-fri 9-12 14-18"),
        ("晚上6点到早上9点，周一到周五", "daily 18-9, mon-fri all day", "mon-fri 18-9"),
    ],
)
def test_hours_with_two_meanings_give_both(text, one, other):
    assert hours_meant(text) == [parse_hours(one), parse_hours(other)]


@pytest.mark.parametrize("text", ["一到五", "weekdays except friday", "not weekends", "除了周末"])
def test_hours_are_not_read_from_a_part_of_the_text(text):
    assert parse_hours(text) is None


@pytest.mark.parametrize(
    "text",
    ["", ",", "soon", "t", "mon-", "18:00", "9-25", "9:60-10", "24:00-9", "13pm-2", "1-2," * 21],
)
def test_what_is_not_hours_is_refused(text):
    assert parse_hours(text) is None


@pytest.mark.parametrize(
    ("hours", "moment", "is_inside"),
    [
        ("fri 18:00-09:00", "01-09T08:00", False),
        ("fri 18:00-09:00", "01-09T17:59", False),
        ("fri 18:00-09:00", "01-09T18:00", True),
        ("fri 18:00-09:00", "01-10T08:59", True),
        ("fri 18:00-09:00", "01-10T09:00", False),
        ("fri 18:00-09:00", "01-10T18:00", False),
        ("sun 22:00-07:00", "01-05T06:00", True),
        ("mon 09:00-09:00", "01-06T08:59", True),
        ("sat-sun", "01-11T23:59", True),
        ("sat-sun", "01-12T00:00", False),
    ],
)
def test_a_night_belongs_to_the_day_on_which_it_begins(hours, moment, is_inside):
    assert is_within(parse_hours(hours), utc(moment), UTC) is is_inside


# Berlin's clocks go from 02:00 to 03:00 on 29 March, and back from 03:00 to 02:00 on 25 October.
@pytest.mark.parametrize(
    ("hours", "now", "change"),
    [
        ("22:00-07:00", "03-27T22:00:30", "03-28T06:00"),
        ("22:00-07:00", "03-28T22:00", "03-29T05:00"),
        ("22:00-07:00", "10-24T22:00", "10-25T06:00"),
        ("sun 02:30-04:00", "03-28T12:00", "03-29T01:00"),
        ("sun 02:00-02:30", "03-22T12:00", "04-05T00:00"),
        ("sun 02:00-03:00", "10-25T00:00", "10-25T02:00"),
    ],
)
def test_the_hours_follow_the_wall_clock_through_daylight_saving(hours, now, change):
    assert next_change(parse_hours(hours), utc(now), BERLIN) == utc(change)


@pytest.mark.parametrize("hours", [(), (Span(EVERY_DAY),)])
def test_all_hours_never_change(hours):
    assert is_within(hours, utc("01-05T12:00"), BERLIN)
    assert next_change(hours, utc("01-05T12:00"), BERLIN) is None

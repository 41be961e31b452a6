from datetime import date
from zoneinfo import ZoneInfo

import pytest
import recurring_ical_events

from bridge.knowledge.calendars import parsing
from bridge.knowledge.calendars.faults import Fault, Problem
from bridge.knowledge.calendars.intervals import whole_days
from bridge.knowledge.calendars.parsing import busy_times
from tests.support.calendars import booking, calendar, event

BERLIN = ZoneInfo("Europe/Berlin")
MARCH = whole_days(date(2026, 3, 1), date(2026, 3, 31), BERLIN)
"""New York's clocks change on the 8th, and Berlin's on the 29th."""
TEN = ("DTSTART;TZID=Europe/Berlin:20260302T100000", "DURATION:PT1H")
THRICE = (*TEN, "RRULE:FREQ=WEEKLY;COUNT=3")
SECOND = "RECURRENCE-ID;TZID=Europe/Berlin:20260309T100000"
ONE_OF_TWO_LEFT = event(
    *("DTSTART;TZID=Asia/Shanghai:20260302T090000", "DURATION:PT1H"),
    *("RRULE:FREQ=DAILY;BYHOUR=9,17;COUNT=2", "EXDATE;TZID=Asia/Shanghai:20260302T170000"),
)


def own_zone(name):
    """As Outlook writes one."""
    rules = ("DTSTART:16010101T000000", "TZOFFSETFROM:+0800", "TZOFFSETTO:+0800")
    lines = (f"TZID:{name}", "BEGIN:STANDARD", *rules, "END:STANDARD")
    return "\r\n".join(("BEGIN:VTIMEZONE", *lines, "END:VTIMEZONE"))


def at_five_in(zone):
    return event(f"DTSTART;TZID={zone}:20260302T170000", "DURATION:PT1H")


def read(data):
    busy = busy_times(data, MARCH, BERLIN)
    if isinstance(busy, Fault):
        return busy
    local = ((each.start.astimezone(BERLIN), each.end.astimezone(BERLIN)) for each in busy)
    return ", ".join(f"{start:%d %H:%M}-{end:%d %H:%M}" for start, end in local)


def mornings(*days):
    return ", ".join(f"{day:02} 10:00-{day:02} 11:00" for day in days)


SHAPES = {
    "empty": ([], ""),
    "utc": ([booking("20260302T0900", "20260302T1000")], mornings(2)),
    "floating": ([event("DTSTART:20260302T100000", "DTEND:20260302T110000")], mornings(2)),
    "the calendar's zone": (
        ["X-WR-TIMEZONE:Asia/Shanghai", event("DTSTART:20260302T170000", "DURATION:PT1H")],
        mornings(2),
    ),
    "windows zone": ([at_five_in("China Standard Time")], mornings(2)),
    "outlook's utc": ([at_five_in('"tzone://Microsoft/Utc"')], "02 18:00-02 19:00"),
    "own zone": ([own_zone("Customized"), at_five_in("Customized")], mornings(2)),
    "own zone, defined last": ([at_five_in("Defined last"), own_zone("Defined last")], mornings(2)),
    "whole day": ([event("DTSTART;VALUE=DATE:20260302")], "02 00:00-03 00:00"),
    "whole day that ends on itself": (
        [event("DTSTART;VALUE=DATE:20260302", "DTEND;VALUE=DATE:20260302")],
        "02 00:00-03 00:00",
    ),
    "short day": ([event("DTSTART;VALUE=DATE:20260329")], "29 00:00-30 00:00"),
    "over midnight": ([booking("20260302T2200", "20260303T0100")], "02 23:00-03 02:00"),
    "over the change of clocks": ([booking("20260329T0000", "20260329T0200")], "29 01:00-29 04:00"),
    "begun before": ([booking("20260201T0900", "20260302T0900")], "01 10:00-02 10:00"),
    "no length": ([event(TEN[0])], ""),
    "adjacent": (
        [booking("20260302T0900", "20260302T0930"), booking("20260302T0930", "20260302T1000")],
        mornings(2),
    ),
    "transparent": ([event(*TEN, "TRANSP:TRANSPARENT")], ""),
    "free in outlook": ([event(*TEN, "TRANSP:OPAQUE", "X-MICROSOFT-CDO-BUSYSTATUS:FREE")], ""),
    "cancelled": ([event(*TEN, "STATUS:Cancelled")], ""),
    "tentative": ([event(*TEN, "STATUS:TENTATIVE")], mornings(2)),
    "weekly": ([event(*TEN, "RRULE:FREQ=WEEKLY")], mornings(2, 9, 16, 23, 30)),
    "weekly in another zone": (
        [
            event(
                "DTSTART;TZID=Eastern Standard Time:20200106T040000",
                *("DURATION:PT1H", "RRULE:FREQ=WEEKLY;UNTIL=20260310T000000Z"),
            )
        ],
        "02 10:00-02 11:00, 09 09:00-09 10:00",
    ),
    "until a day": ([event(*TEN, "RRULE:FREQ=WEEKLY;UNTIL=20260309")], mornings(2, 9)),
    "exdate": ([event(*THRICE, "EXDATE:20260309T090000Z")], mornings(2, 16)),
    "moved": (
        [event(*THRICE), event(SECOND, "DTSTART:20260310T090000Z", "DURATION:PT1H")],
        mornings(2, 10, 16),
    ),
    "one cancelled": (
        [event(*THRICE), event(SECOND, "DTSTART:20260309T090000Z", "STATUS:CANCELLED")],
        mornings(2, 16),
    ),
    "one of a free series is busy": (
        [
            event(*THRICE, "TRANSP:TRANSPARENT"),
            event(SECOND, "DTSTART:20260309T090000Z", "DURATION:PT1H"),
        ],
        mornings(9),
    ),
    "invited to one": ([event(SECOND, "DTSTART:20260309T090000Z", "DURATION:PT1H")], mornings(9)),
    "one uid twice": (
        [event(*TEN), event("DTSTART:20260303T090000Z", "DURATION:PT1H")],
        mornings(2, 3),
    ),
    "a newer version": (
        [event(*TEN), event("DTSTART:20260303T090000Z", "DURATION:PT1H", "SEQUENCE:1")],
        mornings(3),
    ),
    "an alarm": ([event(*TEN, "BEGIN:VALARM", "DURATION:PT5M", "END:VALARM")], mornings(2)),
    "bare periods": (
        [
            *("BEGIN:VFREEBUSY", "FREEBUSY:20260302T090000Z/PT1H,20260303T090000Z/PT1H"),
            *("FREEBUSY;FBTYPE=FREE:20260304T090000Z/PT1H", "END:VFREEBUSY"),
        ],
        mornings(2, 3),
    ),
    "a fault in other lines": ([event(*TEN, "CREATED:0000", "not folded")], mornings(2)),
    "a fault long ago": (
        [event("DTSTART:20200302T090000Z", "DURATION:PT1H", "EXDATE:soon")],
        "",
    ),
    "an unknown zone long ago": (
        [event("DTSTART;TZID=Mars:20200302T090000", "DURATION:PT1H", "RRULE:FREQ=DAILY;COUNT=9")],
        "",
    ),
}


@pytest.mark.parametrize(("parts", "busy"), SHAPES.values(), ids=SHAPES)
def test_events_of_each_shape_give_their_busy_times(parts, busy):
    assert read(calendar(*parts)) == busy


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\r\n", b"\n"),
        lambda data: b"\r\n" + data.replace(b"\r\n", b" \r\n\r\n"),
        lambda data: data.replace("准".encode(), b"\xe5\r\n \x87\x86", 1),
        lambda data: data.replace(b"DTSTART", b"DTST\r\n\tART"),
        lambda data: data.replace(b"DURATION", b"duration"),
        lambda data: data.replace("看牙医".encode(), "看牙医".encode("gbk")),
        lambda data: calendar() + data,
    ],
)
def test_a_file_gives_the_same_times_however_it_was_saved(save):
    assert read(save(calendar(own_zone("标准时间"), at_five_in("标准时间")))) == mornings(2)


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", Problem.NO_CALENDAR),
        (b"<!doctype html><title>Sign in</title>", Problem.NO_CALENDAR),
        (calendar(event(*TEN))[:-20], Problem.DAMAGED),
        (calendar() + calendar(event(*TEN))[:-20], Problem.DAMAGED),
        (calendar() + calendar(event(*TEN)).replace(b"END:VEVENT", b""), Problem.DAMAGED),
        (calendar(event(*TEN)).replace(b"VEVENT", b"VEVNT", 1), Problem.DAMAGED),
        (calendar(event("DTSTART:tomorrow")), Problem.DAMAGED),
        (calendar(event("DURATION:PT1H")), Problem.DAMAGED),
        (calendar(event(TEN[0], "DTEND:noon")), Problem.BAD_EVENT),
        (calendar(event(TEN[0], "DTEND 20260302T110000Z")), Problem.BAD_EVENT),
        (calendar(event("DTSTART:20200302T090000Z", "RRULE:FREQ=OFTEN")), Problem.BAD_EVENT),
        (calendar(ONE_OF_TWO_LEFT), Problem.BAD_EVENT),
        (calendar(at_five_in("Mars")), Problem.UNKNOWN_ZONE),
        (calendar("X-WR-TIMEZONE:Asia/Tokyo", at_five_in("Mars")), Problem.UNKNOWN_ZONE),
        (calendar(event(*TEN, "RRULE:FREQ=SECONDLY")), Problem.TOO_FREQUENT),
    ],
)
def test_what_cannot_be_read_is_never_free(data, problem):
    assert read(data).problem is problem


def test_a_fault_names_the_day_of_its_event():
    assert read(calendar(at_five_in("Mars"))).detail == "2026-03-02"


def test_occurrences_are_limited(monkeypatch):
    monkeypatch.setattr(parsing, "MOST_OCCURRENCES", 3)
    assert read(calendar(event(*THRICE))) == mornings(2, 9, 16)
    assert read(calendar(event(*TEN, "RRULE:FREQ=WEEKLY"))) == Fault(Problem.TOO_HEAVY)


@pytest.mark.parametrize(
    ("parts", "count"),
    [(SHAPES["until a day"][0], 2), (SHAPES["one uid twice"][0], 2), ([ONE_OF_TWO_LEFT], 1)],
)
def test_the_library_still_loses_the_events_that_we_work_around(parts, count):
    assert len(recurring_ical_events.of(calendar(*parts)).between(MARCH.start, MARCH.end)) < count

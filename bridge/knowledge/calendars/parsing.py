"""From an iCalendar file to busy times. It runs in a child process, and only times leave that.

Whatever is in doubt is busy, or makes the whole calendar unknown. It is never free.
"""

import re
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, tzinfo
from typing import Any

import recurring_ical_events
from icalendar import Calendar, Component, Event
from icalendar.parser import Contentlines

from bridge.core.limits import DAY
from bridge.knowledge.calendars.faults import Fault, Problem
from bridge.knowledge.calendars.intervals import Interval, in_utc, merged

MOST_OCCURRENCES = 20_000
_ON_TIME = re.compile(
    r"(?:BEGIN|END) *:|DTSTART|DTEND|DURATION|RRULE|RDATE|EXDATE|RECURRENCE-ID|UID|SEQUENCE|STATUS"
    r"|TRANSP|FREEBUSY|CALSCALE|TZ|X-WR-TIMEZONE|X-MICROSOFT-CDO-BUSYSTATUS",
    re.I,
)
"""The lines that bear on time. Parsing the others would take twice as long again."""
_OUTLOOKS_UTC = b"tzone://Microsoft/Utc"
_FREE = {"TRANSP": "TRANSPARENT", "STATUS": "CANCELLED", "X-MICROSOFT-CDO-BUSYSTATUS": "FREE"}
_TIMES = ("DTSTART", "DTEND", "RECURRENCE-ID", "RDATE", "EXDATE")


class _Unreadable(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem


def busy_times(data: bytes, window: Interval, zone: tzinfo) -> list[Interval] | Fault:
    """Those that touch the window, merged. `zone` is for whole days, and times without one."""
    # A fold may split a character, so lines are unfolded byte by byte, which Latin-1 does.
    folded = data.removeprefix(BOM_UTF8).strip().decode("latin-1")
    unfolded = Contentlines.from_ical(folded)  # type: ignore[no-untyped-call]
    if unfolded[0].strip().upper() != "BEGIN:VCALENDAR":
        return Fault(Problem.NO_CALENDAR)
    kept = [line.encode("latin-1").strip() for line in unfolded if _ON_TIME.match(line)]
    busy: list[Interval] = []
    try:
        text = b"\r\n".join(kept).replace(_OUTLOOKS_UTC, b"UTC")
        calendars = Calendar.from_ical(text, multiple=True)
        if not _is_whole(calendars, kept):
            return Fault(Problem.DAMAGED)
        for calendar in calendars:
            busy += filter(window.overlaps, _published_as_busy(calendar, zone))
            for series in _series_in(calendar):
                found = _read_series(calendar, series, window, zone)
                if isinstance(found, Fault):
                    return found
                busy += found
                if len(busy) > MOST_OCCURRENCES:
                    return Fault(Problem.TOO_HEAVY)
    except MemoryError:
        return Fault(Problem.TOO_HEAVY)
    except Exception:  # The libraries raise all kinds, and their messages quote the file.
        return Fault(Problem.DAMAGED)
    return merged(busy)


def _is_whole(calendars: Sequence[Component], lines: Sequence[bytes]) -> bool:
    """The library drops what is never closed, and lets any `END` close any `BEGIN`."""
    written = Counter(line.upper() for line in lines)
    return all(
        written[f"BEGIN:{name}".encode()]
        == written[f"END:{name}".encode()]
        == sum(len(each.walk(name)) for each in calendars)
        for name in ("VCALENDAR", "VEVENT")
    )


def _published_as_busy(calendar: Component, zone: tzinfo) -> Iterator[Interval]:
    """Some servers publish bare periods in place of events."""
    for component in calendar.walk("VFREEBUSY"):
        for period in _all(component, "FREEBUSY"):
            if period.params.get("FBTYPE", "").upper() != "FREE":
                yield Interval(in_utc(period.start, zone), in_utc(period.end, zone))


def _series_in(calendar: Component) -> Iterator[list[Event]]:
    """Each event with its exceptions. Of several with one UID, the library would keep only one."""
    by_uid = defaultdict(list)
    for event in calendar.walk("VEVENT"):
        assert isinstance(event, Event)
        by_uid[str(event.get("UID", "")) or id(event)].append(event)
    for events in by_uid.values():
        exceptions = [each for each in events if "RECURRENCE-ID" in each]
        versions = [each for each in events if "RECURRENCE-ID" not in each]
        newest = max((each.sequence for each in versions), default=0)
        yield from ([each, *exceptions] for each in versions if each.sequence == newest)
        if not versions:  # The owner was invited to single occurrences.
            yield exceptions


def _read_series(
    calendar: Component, series: list[Event], window: Interval, zone: tzinfo
) -> list[Interval] | Fault:
    if all(map(_is_free, series)):
        return []
    try:
        return _occurrences(calendar, series, window, zone)
    except MemoryError:
        raise
    except Exception as error:
        if not any(_could_matter(each, window, zone) for each in series):
            return []
        problem = error.problem if isinstance(error, _Unreadable) else Problem.BAD_EVENT
        return Fault(problem, f"{_moment(series[0], 'DTSTART'):%Y-%m-%d}")


def _occurrences(
    calendar: Component, series: list[Event], window: Interval, zone: tzinfo
) -> list[Interval]:
    alone = calendar.copy()  # It has the calendar's own zone, and no events.
    for event in series:
        if event.errors:
            raise _Unreadable(Problem.BAD_EVENT)
        for rule in _all(event, "RRULE"):
            if {"SECONDLY", "MINUTELY"} & set(rule["FREQ"]):
                raise _Unreadable(Problem.TOO_FREQUENT)
            # The library matches an exception by UTC or local time, so it may hit two in one day.
            is_within_a_day = "HOURLY" in rule["FREQ"] or rule.get("BYHOUR", [])[1:]
            if is_within_a_day and (series[1:] or "EXDATE" in event):
                raise _Unreadable(Problem.BAD_EVENT)
            _include_last_day(rule, event.start)
        alone.add_component(event)
    # The margin covers whichever zone a time turns out to be in.
    nearby = recurring_ical_events.of(alone).between(window.start - DAY, window.end + DAY)
    busy = [_interval(each, zone) for each in nearby if not _is_free(each)]
    if busy and any(map(_has_unknown_zone, series)):
        raise _Unreadable(Problem.UNKNOWN_ZONE)
    return [each for each in busy if each.overlaps(window)]


def _include_last_day(rule: Any, start: date) -> None:
    """The library ends a series as the day of `UNTIL=20260112` begins, and loses its last event."""
    for until in rule.get("UNTIL", []):
        if isinstance(start, datetime) and not isinstance(until, datetime):
            end = datetime.combine(until, time(23, 59, 59), start.tzinfo)
            rule["UNTIL"] = [end.astimezone(UTC) if start.tzinfo else end]


def _interval(occurrence: Component, zone: tzinfo) -> Interval:
    start, end = _moment(occurrence, "DTSTART"), _moment(occurrence, "DTEND")
    if not isinstance(end, datetime):  # Some programs end a whole day on that same day.
        end = max(end, start + DAY)
    return Interval(in_utc(start, zone), in_utc(end, zone))


def _is_free(event: Component) -> bool:
    return any(str(event.get(name)).upper() == value for name, value in _FREE.items())


def _has_unknown_zone(event: Event) -> bool:
    """The library reads such a time as if it named no zone."""
    named = (each for name in _TIMES for each in _all(event, name) if "TZID" in each.params)
    moments = (moment.dt for each in named for moment in getattr(each, "dts", [each]))
    return any(isinstance(moment, datetime) and not moment.tzinfo for moment in moments)


def _could_matter(event: Event, window: Interval, zone: tzinfo) -> bool:
    """False only if what can be read of a faulty event puts it well outside the window."""
    try:
        if "RDATE" in event or any(name is None for name, _ in event.errors):
            return True
        start = in_utc(event.start, zone)
        if start > window.end + DAY:
            return False
        last = max([start, *(in_utc(rule["UNTIL"][0], zone) for rule in _all(event, "RRULE"))])
        return last + abs(in_utc(event.end, zone) - start) + 2 * DAY > window.start
    except Exception:
        return True


def _moment(event: Component, name: str) -> date:
    """`Event.start` would also refuse an event for a fault in its end."""
    moment: date = _all(event, name)[0].dt
    return moment


def _all(component: Component, name: str) -> list[Any]:
    """A property may be absent, single or repeated."""
    values = component.get(name, [])
    return values if isinstance(values, list) else [values]

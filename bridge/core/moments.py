"""Moments, as people name them in the words of `time_words.py`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from bridge.core.clock_times import MINUTES_PER_DAY, PARTS_OF_DAY, QUALIFIERS, times_meant
from bridge.core.time_words import MONTH, MONTHS, WEEKDAY, WEEKDAYS, in_time_words

FOREVER = datetime(9000, 1, 1, tzinfo=UTC)
LONGEST_TIME_TEXT = 160
_MOST_WORDS = 10
_FURTHEST = timedelta(days=3650)
# A date without a year that has only just passed is a slip, and not one of next year.
_YEARLESS_DAYS = range(-90, 335)
_SMALL_HOURS_END = 4
_DATES = (
    re.compile(rf"(?P<day>\d\d?)(?:th)?(?: (?P<month>{MONTH})(?: (?P<year>\d{{4}}))?|(?<=th))"),
    re.compile(rf"(?P<month>{MONTH}) (?P<day>\d\d?)(?:th)?(?: (?P<year>\d{{4}}))?"),
    re.compile(r"(?P<day>\d\d?)[/.](?P<month>\d\d?)(?:[/.](?P<year>\d{4}))?"),
    re.compile(r"(?P<month>\d\d?)[/.](?P<day>\d\d?)(?:[/.](?P<year>\d{4}))?"),
)


@dataclass(frozen=True, slots=True)
class Mention:
    """One meaning of `friday`, `3/1 9am` or `18:00`, before it is known which Friday."""

    days: tuple[date, ...]
    """The days that fit, in order."""
    clock: str = ""
    length: int = 1
    """In days. A weekend has two."""
    has_day: bool = True

    def spans(self, zone: tzinfo) -> list[list[tuple[datetime, datetime]]]:
        """For each meaning of its clock time, its start and end on each of the days."""
        if not self.clock:
            ranges = [(0, self.length * MINUTES_PER_DAY)]
        elif self.clock in PARTS_OF_DAY:
            ranges = [PARTS_OF_DAY[self.clock]]
        else:
            ranges = [(minutes, minutes) for minutes in times_meant(self.clock)]
        return [self.between(start, end, zone) for start, end in ranges]

    def between(self, start: int, end: int, zone: tzinfo) -> list[tuple[datetime, datetime]]:
        return [
            (at_wall_clock(day, start, zone), at_wall_clock(day, end, zone)) for day in self.days
        ]


def mentions(text: str, local: datetime) -> list[Mention]:
    """All that it may mean, with the day before the time or after it."""
    words = [word for word in text.split() if word != ","]
    if not 0 < len(words) <= _MOST_WORDS:
        return []
    halves = [word for word in words if word in QUALIFIERS]
    words = [word for word in words if word not in QUALIFIERS]
    splits: list[tuple[list[str], list[str]]] = [(words, [])]
    if words:
        splits.append((words[:-1], words[-1:]))
    if words[1:] and (halves or not words[0].isdigit()):
        splits.append((words[1:], words[:1]))
    found = []
    for day_words, figures in splits:
        day, clock = " ".join(day_words), " ".join(figures + halves)
        if clock and not times_meant(clock):
            continue
        meanings = list(_days_meant(day, local.date()))
        if clock and local.hour < _SMALL_HOURS_END and day in ("day0", "day1"):
            # Whoever is still up may say "tomorrow morning" for the one that is about to come.
            meanings += _days_meant(day, local.date() - timedelta(1))
        length = 2 if "weekend" in day else 7 if re.fullmatch(r"week\d", day) else 1
        found += [Mention(tuple(days), clock, length, bool(day)) for days in meanings]
    return found


def past_moments_meant(text: str, now: datetime, zone: tzinfo) -> list[datetime]:
    """From `since monday`, `yesterday` or `从昨晚开始`."""
    if len(text) > LONGEST_TIME_TEXT:
        return []
    words = re.sub(r"^(?:(?:since|from|last) )+| ?以来$| onward$", "", in_time_words(text))
    found = mentions(words, now.astimezone(zone))
    past = ([at for at, _ in spans if at < now] for each in found for spans in each.spans(zone))
    return sorted({moments[-1] for moments in past if moments})


def daily_times_meant(text: str) -> list[int]:
    """From `08:00`, `every day at 8am` or `每天晚上九点`."""
    if len(text) > LONGEST_TIME_TEXT:
        return []
    words = in_time_words(text).replace("daily", "")
    return [minutes % MINUTES_PER_DAY for minutes in times_meant(words)]


def next_daily(minutes: int, now: datetime, zone: tzinfo) -> datetime:
    today = now.astimezone(zone).date()
    moments = (at_wall_clock(today + timedelta(days), minutes, zone) for days in range(3))
    return next(moment for moment in moments if moment > now)


def at_wall_clock(day: date, minutes: int, zone: tzinfo) -> datetime:
    """Of a time that a clock change repeats, the first; for one that it skips, an hour later."""
    return (datetime.combine(day, time(), zone) + timedelta(minutes=minutes)).astimezone(UTC)


def _days_meant(text: str, today: date) -> Iterator[list[date]]:
    """For each meaning, the days that fit it."""
    text = re.sub(r"^(\S+) (week\d)$", r"\2 \1", text.replace("weekend", "sat"))
    if not text:
        yield [today + timedelta(step) for step in range(-1, 3)]
    elif text == "yesterday":
        yield [today - timedelta(1)]
    elif re.fullmatch("day[0-3]", text):
        yield [today + timedelta(int(text[-1]))]
    elif found := re.fullmatch(rf"week([0-2])(?: ({WEEKDAY}))?", text):
        ahead = 7 * int(found[1]) + WEEKDAYS.index(found[2] or "mon") - today.weekday()
        yield [today + timedelta(ahead)]
    elif found := re.fullmatch(rf"(next )?({WEEKDAY})", text):
        weekday = WEEKDAYS.index(found[2])
        coming = today + timedelta((weekday - today.weekday() - 1) % 7 + 1)
        yield [coming + timedelta(7 * week) for week in ([0] if found[1] else range(-1, 4))]
        # People differ on a "next Friday" that is in this week, and on when a week begins.
        if found[1] and (weekday > today.weekday() or weekday < today.weekday() == 6):
            yield [coming + timedelta(7)]
    else:
        yield from _dates_meant(text, today)


def _dates_meant(text: str, today: date) -> Iterator[list[date]]:
    """A weekday beside the date must agree with it."""
    weekdays = {WEEKDAYS.index(word) for word in text.split() if word in WEEKDAYS}
    text = " ".join(word for word in text.split() if word not in WEEKDAYS)
    for found in filter(None, (pattern.fullmatch(text) for pattern in _DATES)):
        month, year = found["month"], found["year"]
        months = (
            [MONTHS.index(month) + 1 if month in MONTHS else int(month)] if month else range(1, 13)
        )
        days = []
        for each_year in [int(year)] if year else range(today.year - 1, today.year + 2):
            for each_month in months:
                with suppress(ValueError):
                    days.append(date(each_year, each_month, int(found["day"])))
        if year:
            days = [day for day in days if abs(day - today) < _FURTHEST]
        else:
            days = [day for day in days if (day - today).days in _YEARLESS_DAYS]
        yield [day for day in days if weekdays <= {day.weekday()}]

"""Moments, durations and weekly hours, in words."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta, tzinfo
from functools import reduce
from itertools import groupby

from bridge.core.clock_times import MINUTES_PER_DAY
from bridge.core.durations import terms_of
from bridge.core.hours import EVERY_DAY, Span, format_time
from bridge.core.moments import FOREVER
from bridge.core.periods import Period
from bridge.core.zones import zone_name
from bridge.texts import Phrase


def moment_phrase(moment: datetime, zone: tzinfo) -> Phrase:
    local = moment.astimezone(zone)
    day, written = _day(local.weekday()), f"{local:%Y-%m-%d %H:%M}"
    return Phrase("time.moment", day=day, time=written, zone=zone_name(zone))


def end_phrase(end: datetime, zone: tzinfo) -> Phrase:
    if end >= FOREVER:
        return Phrase("time.until_resumed")
    return Phrase("time.until", moment=moment_phrase(end, zone))


def period_phrase(period: Period, zone: tzinfo) -> Phrase:
    """In each language, it can be typed back as an argument."""
    if period.start is None:
        return end_phrase(period.end, zone)
    start, end = period.start.astimezone(zone), period.end.astimezone(zone)
    until = f"{end:%Y-%m-%d %H:%M}"
    if end.time() == time():  # Who says "to 3 Jan" looks for that day in the answer.
        end -= timedelta(days=1)
        until = f"{end:%Y-%m-%d} 24:00"
    return Phrase(
        "time.between",
        first=_day(start.weekday()),
        start=f"{start:%Y-%m-%d %H:%M}",
        end=Phrase("time.moment", day=_day(end.weekday()), time=until, zone=zone_name(zone)),
    )


def duration_phrase(duration: timedelta) -> Phrase:
    """In each language, it can be typed back as an argument."""
    terms = (Phrase(f"duration.{unit}", amount=amount) for amount, unit in terms_of(duration))
    return reduce(lambda first, second: Phrase("duration.and", first=first, second=second), terms)


def hours_phrase(hours: Sequence[Span]) -> Phrase:
    spans = map(_span, hours)
    return reduce(lambda first, second: Phrase("time.and", first=first, second=second), spans)


def _span(span: Span) -> Phrase:
    days, start, end = _days(span.days), format_time(span.start), format_time(span.end)
    if (span.start, span.end) == (0, MINUTES_PER_DAY):
        return Phrase("time.all_day", days=days)
    if span.start < span.end:
        return Phrase("time.span", days=days, start=start, end=end)
    return Phrase("time.overnight", days=days, start=start, end=end)


def _days(days: frozenset[int]) -> Phrase:
    if days == EVERY_DAY:
        return Phrase("time.every_day")
    numbered = enumerate(sorted(days))
    runs = [[day for _, day in run] for _, run in groupby(numbered, lambda p: p[1] - p[0])]
    named = (
        Phrase("time.days", first=_day(run[0]), last=_day(run[-1])) if run[1:] else _day(run[0])
        for run in runs
    )
    return reduce(lambda first, second: Phrase("time.and_day", first=first, second=second), named)


def _day(number: int) -> Phrase:
    return Phrase(f"day.{number}")

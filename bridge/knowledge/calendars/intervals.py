"""Stretches of time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo

from bridge.core.limits import DAY


@dataclass(frozen=True, slots=True, order=True)
class Interval:
    """Both ends are in UTC: Python compares two times of any other zone by the wall clock."""

    start: datetime
    end: datetime

    def overlaps(self, other: "Interval") -> bool:
        return self.start < other.end and other.start < self.end


def in_utc(moment: date, zone: tzinfo) -> datetime:
    """A day stands for its start. It is read in the zone, as is a time that has none."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


def whole_days(first: date, last: date, zone: tzinfo) -> Interval:
    return Interval(in_utc(first, zone), in_utc(last + DAY, zone))


def merged(intervals: Iterable[Interval]) -> list[Interval]:
    """In order, with those that touch made one."""
    result: list[Interval] = []
    for each in sorted(intervals):
        if result and each.start <= result[-1].end:
            result[-1] = Interval(result[-1].start, max(result[-1].end, each.end))
        elif each.start < each.end:
            result.append(each)
    return result

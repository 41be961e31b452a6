"""The weekly hours in which a companion answers. They are read off the owner's wall clock, which
makes daylight saving right by construction."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

MINUTES_PER_DAY = 24 * 60
_NOON = 12 * 60
MAX_SPANS = 20
EVERY_DAY = frozenset(range(7))
_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS = {
    **dict.fromkeys(("daily", "everyday", "每天"), EVERY_DAY),
    **dict.fromkeys(("weekdays", "weekday", "工作日"), frozenset(range(5))),
    **dict.fromkeys(("weekends", "weekend", "周末"), frozenset((5, 6))),
}
_TIME = re.compile(r"(\d{1,2})(?:[:.点](\d{2})?)?(am|pm)?", re.ASCII)
_LISTED_DAY = re.compile(r"(?<![-\w])([^\W\d]++) ?[,、] ?(?=([^\W\d]++)(?!-))")


@dataclass(frozen=True, slots=True)
class Span:
    days: frozenset[int]
    """The days on which it begins; Monday is 0."""
    start: int = 0
    end: int = MINUTES_PER_DAY
    """Minutes after midnight. At or before `start`, it is on the next day."""

    def covers(self, local: datetime) -> bool:
        day, minute = local.weekday(), local.hour * 60 + local.minute
        if self.start < self.end:
            return day in self.days and self.start <= minute < self.end
        began_yesterday = (day - 1) % 7 in self.days and minute < self.end
        return began_yesterday or (day in self.days and minute >= self.start)


def is_within(hours: Sequence[Span], moment: datetime, zone: tzinfo) -> bool:
    """No hours at all means always."""
    local = moment.astimezone(zone)
    return not hours or any(span.covers(local) for span in hours)


def next_change(hours: Sequence[Span], now: datetime, zone: tzinfo) -> datetime | None:
    """When the hours next begin or end. Two weeks, since a clock change can swallow a span."""
    state, start = is_within(hours, now, zone), now.astimezone(UTC).replace(second=0, microsecond=0)
    moments = (start + timedelta(minutes=step) for step in range(1, 15 * MINUTES_PER_DAY))
    return next((each for each in moments if is_within(hours, each, zone) != state), None)


def parse_hours(text: str) -> tuple[Span, ...] | None:
    """`mon-fri 18:00-09:00, sat-sun`: between commas stand days, times, or days and then times.

    Days alone mean all day, but `mon, wed 18-22` is one list. Times alone keep the days before
    them. None if it is not that.
    """
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    text = re.sub(r" ?(?:[-–—~至到]| to ) ?", "-", text)
    text = re.sub(r"(?<=\d) (?=[ap]m)", "", text).replace("every day", "daily")
    text = _LISTED_DAY.sub(_joined_if_days, text)
    spans: list[Span] = []
    for clause in filter(None, map(str.strip, re.split(r"[,;、]", text))):
        named = re.split(r"\d", clause, maxsplit=1)[0]
        times = clause.removeprefix(named)
        days = _parse_days(named) if named else spans[-1].days if spans else EVERY_DAY
        ranges = [_parse_range(each) for each in times.split()] or [(0, MINUTES_PER_DAY)]
        if not days or None in ranges:
            return None
        spans += [Span(days, *each) for each in ranges if each]
    return tuple(spans) if 0 < len(spans) <= MAX_SPANS else None


def parse_day(word: str) -> int | None:
    if chinese := re.fullmatch(r"(?:周|星期|礼拜)?([一二三四五六日天])", word):
        return min("一二三四五六日天".index(chinese[1]), 6)
    known = (day for day, name in enumerate(_NAMES) if f"{name}s".startswith(word))
    return next(known, None) if len(word) >= 2 else None


def parse_time(word: str) -> int | None:
    """Minutes after midnight, from `9`, `09:30`, `6pm` or `24:00`."""
    found = _TIME.fullmatch(word)
    if found is None:
        return None
    hour, minute = int(found[1]), int(found[2] or 0)
    if found[3]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if found[3] == "pm" else 0)
    total = hour * 60 + minute
    return total if minute < 60 and total <= MINUTES_PER_DAY else None


def format_time(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def _joined_if_days(found: re.Match[str]) -> str:
    return found[0] if None in map(parse_day, found.groups()) else f"{found[1]}/"


def _parse_days(text: str) -> frozenset[int] | None:
    days: set[int] = set()
    for word in re.findall(r"[^ /+&]+", text):
        first, dash, last = word.partition("-")
        begin, end = parse_day(first), parse_day(last if dash else first)
        if word in _GROUPS:
            days |= _GROUPS[word]
        elif begin is None or end is None:
            return None
        else:
            days |= {(begin + step) % 7 for step in range((end - begin) % 7 + 1)}
    return frozenset(days)


def _parse_range(word: str) -> tuple[int, int] | None:
    first, _, last = word.partition("-")
    start, end = parse_time(first), parse_time(last)
    if start is None or end is None or start == MINUTES_PER_DAY:
        return None
    if last.endswith("pm") and re.fullmatch(r"[1-9][\d:.]*", first) and start + _NOON < end:
        start += _NOON  # In `6-11pm`, one `pm` serves both.
    return start, end or MINUTES_PER_DAY

"""Moments, as people name them."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from bridge.core.durations import parse_duration
from bridge.core.hours import parse_day, parse_time

FOREVER = datetime(9000, 1, 1, tzinfo=UTC)
_DAYS_AHEAD = {"today": 0, "今天": 0, "tomorrow": 1, "明天": 1, "后天": 2}
_FURTHEST = timedelta(days=3650)


def parse_end(text: str, now: datetime, zone: tzinfo) -> datetime | None:
    """A moment to come, from `for 2h`, `until friday`, `until 18:00` or `until 2027-01-03 9am`.

    A day without a time means its beginning.
    """
    text = _bare(text)
    if (duration := parse_duration(text)) is not None:
        return now + duration if duration else None
    words = re.sub(r"(?<=\d) (?=[ap]m)", "", text).replace(" at ", " ").split()
    minutes = parse_time(words[-1]) if words and not words[-1].isdigit() else None
    named = words if minutes is None else words[:-1]
    days = _days_meant(" ".join(named), now.astimezone(zone).date()) if words else []
    moments = (at_wall_clock(day, minutes or 0, zone) for day in days)
    return next((moment for moment in moments if now < moment < now + _FURTHEST), None)


def needs_zone(text: str, now: datetime) -> bool:
    """Whether it is an end by the clock or the calendar, which a length of time is not."""
    # What is over in UTC may be yet to come elsewhere.
    yesterday = datetime.combine(now.date() - timedelta(days=1), time(), UTC)
    is_an_end = parse_end(text, yesterday, UTC)
    return bool(is_an_end) and parse_duration(_bare(text)) is None


def names_an_end(text: str) -> bool:
    """Whether it is meant as one, whatever the present moment."""
    any_moment = datetime(2000, 1, 1, tzinfo=UTC)
    return bool(
        re.match(r"(?:until|till?) |直?到", text.lower()) or parse_end(text, any_moment, UTC)
    )


def next_daily(minutes: int, now: datetime, zone: tzinfo) -> datetime:
    today = now.astimezone(zone).date()
    moments = (at_wall_clock(today + timedelta(days), minutes, zone) for days in range(3))
    return next(moment for moment in moments if moment > now)


def at_wall_clock(day: date, minutes: int, zone: tzinfo) -> datetime:
    """Of a time that a clock change repeats, the first; for one that it skips, an hour later."""
    return (datetime.combine(day, time(), zone) + timedelta(minutes=minutes)).astimezone(UTC)


def _bare(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    return re.sub(r"^(?:(?:until|till|til|for|next) |直?到 ?)+", "", text)


def _days_meant(word: str, today: date) -> list[date]:
    if not word:
        return [today, today + timedelta(1)]
    if word in _DAYS_AHEAD:
        return [today + timedelta(_DAYS_AHEAD[word])]
    if (weekday := parse_day(word)) is not None:
        coming = today + timedelta((weekday - today.weekday()) % 7)
        return [coming, coming + timedelta(7)]
    with suppress(ValueError):
        day = date.fromisoformat(word.replace("/", "-"))
        return [day] if abs(day - today) < _FURTHEST else []
    return []

"""Stretches of time, as people name them: `for 2h`, `到下周一`, `28 Dec to 3 Jan`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import product

from bridge.core.clock_times import ranges_meant
from bridge.core.durations import parse_duration
from bridge.core.moments import LONGEST_TIME_TEXT, mentions
from bridge.core.numerals import plain, without_filler
from bridge.core.time_words import MONTH, in_time_words
from bridge.core.zones import zone_name

_Span = tuple[datetime, datetime]
_AROUND_A_LENGTH = re.compile(r"^(?:until )?in |^直?到|[之以]?[后内]$")
# Without their small words, `in 2h`, `every weekend` and `3 nights` would be read as `for 2h`,
# `this weekend` and `3 at night`.
_NOT_ONE_PERIOD = re.compile(
    r"^in |^(?!直?到).*后$|\bevery\b|每|\bweekends\b"
    r"|^(?:for )?(?:(?:1|one) night|\w+ (?:night|morning|afternoon|evening)s)\b"
)


@dataclass(frozen=True, slots=True)
class Period:
    end: datetime
    start: datetime | None = None
    """None for at once."""

    def covers(self, moment: datetime) -> bool:
        return (self.start is None or self.start <= moment) and moment < self.end


def periods_meant(text: str, now: datetime, zone: tzinfo) -> list[Period]:
    """Every meaning that is not over yet: none if it is not understood, two for `until 8`.

    `until friday` ends as Friday begins, and `monday to friday` as it ends.
    """
    if len(text) > LONGEST_TIME_TEXT or len(text := plain(text)) > LONGEST_TIME_TEXT:
        return []
    if _NOT_ONE_PERIOD.search(without_filler(text)):
        return []
    if (length := _length(text)) is not None:
        return [Period(now + length)] if length else []
    # The bot's own answers name the zone, and people copy them.
    text = re.sub("^till? ", "until ", text.replace(f"({zone_name(zone).lower()})", " "))
    found = {each for each in _periods(text, now.astimezone(zone), zone) if each.end > now}
    if length := _length(text.removeprefix("until ")):  # `until 18h` may be either.
        found.add(Period(now + length))
    return sorted(found, key=lambda each: (each.end, each.start or now))


def needs_zone(text: str, now: datetime) -> bool:
    """Whether it goes by the clock or the calendar, which a length of time does not."""
    # What is over in UTC may be yet to come elsewhere.
    yesterday = datetime.combine(now.date() - timedelta(days=1), time(), UTC)
    return _length(text) is None and any(periods_meant(text, at, UTC) for at in (now, yesterday))


def is_plainly_a_time(text: str) -> bool:
    """A length, or what opens with `until`, is no name, whatever a visitor calls themselves."""
    return _length(text) is not None or bool(re.match(r"(?:until|till?) |直?到", plain(text)))


def names_a_period(text: str) -> bool:
    """Whether it is meant as one, whatever the present moment."""
    any_moments = (datetime(2000, month, 3, 6, tzinfo=UTC) for month in (1, 7))
    text = text[: LONGEST_TIME_TEXT + 1]
    return is_plainly_a_time(text) or any(periods_meant(text, at, UTC) for at in any_moments)


def _length(text: str) -> timedelta | None:
    return parse_duration(_AROUND_A_LENGTH.sub("", plain(text)))


def _periods(text: str, now: datetime, zone: tzinfo) -> Iterator[Period]:
    if found := re.fullmatch(r"(.+?) ?(?: for |开始|起)(.+)", text):
        first, length = in_time_words(found[1]).removeprefix("from "), parse_duration(found[2])
        if length:
            for spans in _spans(first, now, zone):
                starts = (at for at, _ in spans if at.astimezone(zone).date() >= now.date())
                yield from _next([(start, start + length) for start in starts], now)
            return
    words = re.sub(r"^(?:from )?now (?=-)|^before ", "- ", in_time_words(text))
    words = re.sub(r"^(?:- )?(.+) prior$", r"- \1", words).replace("- -", "-")
    words = re.sub(r"^(from .+) & ", r"\1 - ", words)  # "between 2 and 4"
    # In `28-30 dec` and `dec 28-30`, one month serves both.
    words = re.sub(rf"^((?:from )?\d+)(?:th)? - (\d+(?:th)? {MONTH})", r"\1th - \2", words)
    words = re.sub(rf"({MONTH} \d+(?:th)? - \d+)$", r"\1th", words)
    if found := re.fullmatch("(-|through) (.+)", words):
        yield from _until(found[2], now, zone, is_included=found[1] == "through")
    elif found := re.fullmatch("(?:from )?(.+?) (?:-|through) (.+)", words):
        yield from _between(found[1], found[2], now, zone)
    elif not re.fullmatch(r"\d*(?:\.\d)?", words):  # A bare number is more likely a length.
        yield from _alone(words, now, zone)


def _until(words: str, now: datetime, zone: tzinfo, *, is_included: bool) -> Iterator[Period]:
    for spans in _spans(words, now, zone):
        ends = (end if is_included else start for start, end in spans)
        yield from [Period(end) for end in ends if end > now][:1]
    # Once that hour of the day has passed, `10:30` may mean tonight's.
    if re.fullmatch(r"1[0-2]:[0-5]\d", words) and f"{now:%H:%M}" > words:
        yield from _until(f"day0 {words} night", now, zone, is_included=is_included)


def _between(first: str, last: str, now: datetime, zone: tzinfo) -> Iterator[Period]:
    last = last.replace("nextday", "")
    for opening, closing in product(mentions(first, now), mentions(last, now)):
        if opening.clock and not closing.has_day:
            for start, end in ranges_meant(opening.clock, closing.clock):
                yield from _next(opening.between(start, end, zone), now)
            continue
        for openings, closings in product(opening.spans(zone), closing.spans(zone)):
            # A last day counts in full, but `to monday morning` ends as the morning begins.
            ends = [start if closing.clock else end for start, end in closings]
            by_end = {
                end: start
                for start, _ in openings
                for end in [each for each in ends if each > start][:1]
            }
            yield from _next([(start, end) for end, start in by_end.items()], now)


def _alone(words: str, now: datetime, zone: tzinfo) -> Iterator[Period]:
    """`6pm` is an end. `friday` may be an end too, or that whole day."""
    words = words.removeprefix("for ")
    bare = re.sub(r"^(?:all|整个) | ?\ballday\b ?", "", words)
    is_whole = bare != words or "weekend" in words or re.fullmatch(r"week\d", words)
    if not is_whole:
        yield from _until(bare, now, zone, is_included=False)
    for spans in _spans(bare or "day0", now, zone):
        yield from [Period(end, start) for start, end in spans if start < end > now][:1]


def _spans(words: str, now: datetime, zone: tzinfo) -> list[list[_Span]]:
    return [spans for mention in mentions(words, now) for spans in mention.spans(zone)]


def _next(spans: Sequence[_Span], now: datetime) -> list[Period]:
    """The first that is not over; also the next, if that one is well under way.

    `mon-fri` on a Thursday may mean either week.
    """
    coming = [(start, end) for start, end in spans if start < end > now]
    is_under_way = any(now - start > min(end - now, timedelta(days=1)) for start, end in coming)
    return [Period(end, start) for start, end in coming[: 2 if is_under_way else 1]]

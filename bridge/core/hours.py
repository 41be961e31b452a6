"""The weekly hours in which a companion answers. They are read off the owner's wall clock, which
makes daylight saving right by construction."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import groupby, product

from bridge.core.clock_times import (
    MINUTES_PER_DAY,
    PARTS_OF_DAY,
    QUALIFIERS,
    ranges_meant,
    times_meant,
)
from bridge.core.time_words import WEEKDAY, WEEKDAYS, in_time_words

MAX_SPANS = 20
_MAX_TEXT_LENGTH = 2000
EVERY_DAY = frozenset(range(7))
_GROUPS = {"daily": EVERY_DAY, "weekdays": frozenset(range(5)), "weekend": frozenset((5, 6))}
_DAYS = rf"(?:{'|'.join(_GROUPS)}|{WEEKDAY}(?: - {WEEKDAY})?)"
_HALF = f"(?:{'|'.join(QUALIFIERS)})"
_CLOCK = rf"(?:(?:{_HALF} ){{0,2}}\d[\d:.oc]*(?: [ap]m)?(?: {_HALF}(?! \d))?|{_HALF})"
_PIECE = re.compile(
    rf"(?:(?P<days>{_DAYS})"
    rf"|(?:from )?(?P<first>{_CLOCK}) - (?:nextday )?(?P<last>{_CLOCK})(?: nextday)?"
    rf"|(?:after|from) (?P<after>{_CLOCK})(?: onward)?|(?P<onward>{_CLOCK}) onward"
    rf"|(?:before|-) (?P<before>{_CLOCK})|(?P<prior>{_CLOCK}) prior"
    rf"|(?P<part>allday|{'|'.join(PARTS_OF_DAY)}))(?: /)?(?: |$)"
)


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


def hours_meant(text: str) -> list[tuple[Span, ...]]:
    """Every meaning: none if it is not understood, two for `9-5`."""
    found = (
        parse_hours(text, other_half=half, other_grouping=grouping)
        for grouping, half in product((False, True), repeat=2)
    )
    return list(dict.fromkeys(filter(None, found)))


def parse_hours(
    text: str, *, other_half: bool = False, other_grouping: bool = False
) -> tuple[Span, ...] | None:
    """`mon-fri 18:00-09:00, sat-sun`: between commas stand days, times, or both.

    Days alone mean all day, but `mon, wed 18-22` is one list. Times alone keep the days of the
    times before them. None if it is not that. The flags choose among meanings: the half of the
    day in `9-5`, and whether the days have those times in `18-22, sat-sun`.
    """
    if len(text) > _MAX_TEXT_LENGTH:
        return None
    spans: list[Span] = []
    days = EVERY_DAY
    for clause in _clauses(in_time_words(text), other_grouping):
        pieces = list(_PIECE.finditer(clause))
        if "".join(piece[0] for piece in pieces) != clause:
            return None
        runs = [list(run) for _, run in groupby(pieces, lambda piece: bool(piece["days"]))]
        for index in range(0, len(runs), 2):
            pair = [piece for run in runs[index : index + 2] for piece in run]
            named = [_days(piece["days"]) for piece in pair if piece["days"]]
            days = frozenset[int]().union(*named) or days
            found = [_span(days, piece, other_half) for piece in pair if not piece["days"]]
            if None in found:
                return None
            spans += list(filter(None, found)) or [Span(days)]
            days = EVERY_DAY if spans[-1] == Span(days) else days
    return tuple(spans) if 0 < len(spans) <= MAX_SPANS else None


def format_time(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def _clauses(text: str, other_grouping: bool) -> list[str]:
    text = re.sub(r"from (\S+(?: \S+)?) & (?=\d)", r"\1 - ", text)  # "between 9 and 5"
    text = re.sub(rf"from (?={WEEKDAY})", "", text.replace("through", "-"))
    text = re.sub(rf"(?<!- )({WEEKDAY})(?: [,&])+ (?={WEEKDAY}(?! -))", r"\1 / ", text)
    text = re.sub(
        rf"(^|[,&] )({_DAYS}(?:(?: /)? {_DAYS}){{0,6}}) , (?=(?:{_HALF} )?\d)", r"\1\2 ", text
    )
    if other_grouping:  # In "weekends and weekdays after 6pm", the time may hold for both.
        text = re.sub(rf"(^|, )({_DAYS}) & (?={_DAYS} [^,&-])", r"\1\2 / ", text)
        if found := re.fullmatch(rf"((?:(?!{_DAYS}).)+) , ((?:{_DAYS}|[ /])+)", text):
            text = f"{re.sub(' [,&]', '', found[1])} {found[2]}"  # "9am-5pm, mon-fri"
    return list(filter(None, map(str.strip, re.split("[,&]", text))))


def _days(text: str) -> frozenset[int]:
    if text in _GROUPS:
        return _GROUPS[text]
    first, last = WEEKDAYS.index(text[:3]), WEEKDAYS.index(text[-3:])
    return frozenset((first + step) % 7 for step in range((last - first) % 7 + 1))


def _span(days: frozenset[int], piece: re.Match[str], other_half: bool) -> Span | None:
    ranges = _ranges(piece)
    if not ranges:
        return None
    start, end = ranges[-1 if other_half else 0]
    if start >= MINUTES_PER_DAY and not piece[0].removeprefix("from ").startswith("midnight"):
        days = frozenset((day + 1) % 7 for day in days)  # One o'clock on Friday night.
    return Span(days, start % MINUTES_PER_DAY, end % MINUTES_PER_DAY or MINUTES_PER_DAY)


def _ranges(piece: re.Match[str]) -> list[tuple[int, int]]:
    if piece["part"]:
        return [PARTS_OF_DAY.get(piece["part"], (0, MINUTES_PER_DAY))]
    if after := piece["after"] or piece["onward"]:
        return [(start, MINUTES_PER_DAY) for start in times_meant(after) if start < MINUTES_PER_DAY]
    if before := piece["before"] or piece["prior"]:
        return [(0, end) for end in times_meant(before) if 0 < end <= MINUTES_PER_DAY]
    if piece["first"].startswith("24"):
        return []
    ranges = ranges_meant(piece["first"], piece["last"])
    # Nobody means the evening by `9-12`, but `1-5` may be in either half of the day.
    is_as_written = len(ranges) > 1 and ranges[0][1] == times_meant(piece["last"])[0] >= 12 * 60
    return ranges[:1] if is_as_written else ranges

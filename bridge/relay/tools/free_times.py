"""The companion learns when its owner is free or busy, and nothing else of their calendar."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, tzinfo

from bridge.companions.protocol import Tool
from bridge.core.limits import DAY, MINUTE
from bridge.core.turns import ToolResult
from bridge.knowledge.calendars.intervals import Interval, merged, whole_days
from bridge.relay.calendars import HORIZON, may_learn_free_times, today
from bridge.relay.tools.definition import LONGEST_RESULT, ToolDefinition, ToolRequest, parameters
from bridge.relay.tools.times import UNKNOWN, clock_time, day_in, day_name, zone_sentence

NAME = "free_times"
MOST_DAYS = 14
_MEANING = "Free means only that nothing is booked, so offer usual hours."
_CUT = ", and the rest of this day is too crowded to show: treat it as busy"
_ROOM_FOR_THE_LAST_LINE = 100


async def free_times(request: ToolRequest) -> ToolResult:
    owner, arguments = request.conversation.owner, request.arguments
    assert owner, "the tool is offered for an owner"
    zone = owner.rules.zone
    earliest = today(request.now, zone)
    latest = earliest + HORIZON
    first = day_in(arguments.get("first_day"))
    last = day_in(arguments.get("last_day") or arguments.get("first_day"))
    if not (first and last and max(first, earliest) <= min(last, latest)):
        return ToolResult(
            ok=False,
            text=f"Give first_day and last_day as YYYY-MM-DD, in that order. Today is "
            f"{day_name(earliest)}, and the calendar is known from then to {latest}.",
        )
    busy = await request.knowledge.calendars.busy_times(owner)
    if busy is None:
        return UNKNOWN
    busy = merged(Interval(_round_down(each.start), _round_up(each.end)) for each in busy)
    text, day = f"{zone_sentence(owner.rules)} {_MEANING}", max(first, earliest)
    room = LONGEST_RESULT - _ROOM_FOR_THE_LAST_LINE
    longest_line = room - len(text) - 1
    for _ in range(MOST_DAYS):
        line = _line(day, busy, request.now, zone, longest_line)
        if day > min(last, latest) or len(text) + 1 + len(line) > room:
            break
        text, day = f"{text}\n{line}", day + DAY
    if day <= min(last, latest):
        text += f"\nThe days from {day} on are not shown. Call again for those."
    elif day <= last:
        text += f"\nThe days after {latest} are unknown."
    return ToolResult(ok=True, text=text)


def _line(day: date, busy: Sequence[Interval], now: datetime, zone: tzinfo, longest: int) -> str:
    whole = whole_days(day, day, zone)
    rest = Interval(max(whole.start, _round_up(now)), whole.end)

    def written(moment: datetime) -> str:
        return "24:00" if moment == whole.end else clock_time(moment, zone)

    parts = [f"{state} {written(start)}-{written(end)}" for state, start, end in _parts(rest, busy)]
    line = f"{day_name(day)}: {', '.join(parts) or 'over'}"
    return line if len(line) <= longest else line[: longest - len(_CUT)].rpartition(",")[0] + _CUT


def _parts(day: Interval, busy: Sequence[Interval]) -> Iterator[tuple[str, datetime, datetime]]:
    reached = day.start
    for each in filter(day.overlaps, busy):
        if reached < each.start:
            yield "free", reached, each.start
        yield "busy", max(reached, each.start), (reached := min(each.end, day.end))
    if reached < day.end:
        yield "free", reached, day.end


def _round_down(moment: datetime) -> datetime:
    return moment.replace(second=0, microsecond=0)


def _round_up(moment: datetime) -> datetime:
    return moment if moment == _round_down(moment) else _round_down(moment) + MINUTE


TOOL = ToolDefinition(
    Tool(
        NAME,
        "See when the person you represent is free or busy. Use it before you name any time.",
        parameters(
            first_day="As YYYY-MM-DD.",
            last_day=f"As YYYY-MM-DD. Up to {MOST_DAYS} days are shown.",
        ),
    ),
    may_learn_free_times,
    read=free_times,
)

"""What the calendar's tools share: days and times as a model writes them, and as it reads them."""

import re
import unicodedata
from datetime import UTC, date, datetime, tzinfo

from bridge.core.rules import Rules
from bridge.core.turns import ToolResult
from bridge.core.zones import zone_name

UNKNOWN = ToolResult(
    ok=False,
    text="The calendar cannot be read just now, so you do not know when the owner is free. Say "
    "so, and do not guess. You may ask the owner.",
)
_DAY = r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?"
_CLOCK = r"(\d\d?):(\d\d)(?::\d\d(?:\.\d+)?)? ?(Z|[+-]\d\d(?::?\d\d)?)?"
_A_DAY = re.compile(rf"{_DAY}(?:[T ].*)?", re.ASCII)
_A_MOMENT = re.compile(rf"(?:{_DAY}[T ]?)?{_CLOCK}", re.ASCII)
_LONGEST_ARGUMENT = 60


def day_in(argument: object) -> date | None:
    found = _A_DAY.fullmatch(_tidy(argument))
    try:
        return date(*map(int, found.groups())) if found else None
    except ValueError:
        return None


def moment_in(argument: object, zone: tzinfo, default_day: date | None = None) -> datetime | None:
    """In UTC. None also for a time that a change of the clocks skips or repeats."""
    if not (found := _A_MOMENT.fullmatch(_tidy(argument))):
        return None
    hour, minute, offset = found.group(4, 5, 6)
    try:
        day = date(*map(int, found.group(1, 2, 3))) if found[1] else default_day
        if day and (hour, minute) == ("24", "00"):  # As `free_times` writes a day's end.
            day, hour = date.fromordinal(day.toordinal() + 1), "0"
        moment = datetime.fromisoformat(f"{day}T{hour:0>2}:{minute}{offset or ''}")
        moment = moment.replace(tzinfo=moment.tzinfo or zone)
        moment.astimezone(zone)  # The first and last days of all cannot be shown in every zone.
        return None if _is_ambiguous(moment) else moment.astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def clock_time(moment: datetime, zone: tzinfo) -> str:
    """With its offset, in the hour that a change of the clocks repeats."""
    local = moment.astimezone(zone)
    return f"{local:%H:%M%z}" if _is_ambiguous(local) else f"{local:%H:%M}"


def day_name(day: date) -> str:
    return f"{day:%A} {day:%Y-%m-%d}"


def zone_sentence(rules: Rules) -> str:
    if rules.timezone is None:
        return "Times are in UTC, which may not be the owner's zone, so name it."
    return f"Times are in {zone_name(rules.zone)}."


def _is_ambiguous(moment: datetime) -> bool:
    return moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()


def _tidy(argument: object) -> str:
    if not isinstance(argument, str) or len(argument) > _LONGEST_ARGUMENT:
        return ""
    return " ".join(unicodedata.normalize("NFKC", argument).upper().split())

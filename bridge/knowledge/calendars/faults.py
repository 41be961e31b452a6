"""Why a calendar cannot be read."""

from dataclasses import dataclass
from enum import StrEnum


class Problem(StrEnum):
    NOT_PUBLIC = "not_public"
    UNREACHABLE = "unreachable"
    DENIED = "denied"
    GONE = "gone"
    TOO_LARGE = "too_large"
    NO_CALENDAR = "no_calendar"
    DAMAGED = "damaged"
    BAD_EVENT = "bad_event"
    UNKNOWN_ZONE = "unknown_zone"
    TOO_FREQUENT = "too_frequent"
    TOO_HEAVY = "too_heavy"


@dataclass(frozen=True, slots=True)
class Fault:
    problem: Problem
    detail: str = ""
    """A status, a limit or an event's first day. It never quotes the address or the calendar."""

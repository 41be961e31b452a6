"""How long to wait before trying again."""

import math
import random
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

LONGEST_REQUESTED_WAIT = 3600.0


def backoff(failures: int, *, first: float = 0.5, longest: float = 30.0) -> float:
    """Seconds to wait after so many failures in a row; jittered, so that clients spread out."""
    ceiling = min(longest, first * 2.0 ** min(failures - 1, 30))
    return random.uniform(ceiling / 2, ceiling)


def requested_wait(seconds: object, header: str | None, now: datetime) -> float | None:
    """The wait that a 429 asks for: its body's figure, else `Retry-After` in seconds or as a date.

    A negative or endless figure counts as absent, and none is believed beyond an hour.
    """
    for wait in (seconds, _parse_retry_after(header, now) if header else None):
        if isinstance(wait, int | float) and not isinstance(wait, bool) and 0 <= wait < math.inf:
            return float(min(wait, LONGEST_REQUESTED_WAIT))
    return None


def _parse_retry_after(header: str, now: datetime) -> float | None:
    try:
        return float(header)
    except ValueError:
        pass
    try:
        date = parsedate_to_datetime(header)
    except ValueError:
        return None
    return (date.replace(tzinfo=date.tzinfo or UTC) - now).total_seconds()

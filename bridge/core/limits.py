"""How much a companion may be asked, and how much it has been."""

import sys
from dataclasses import dataclass
from datetime import datetime, timedelta

from bridge.core.reasons import Reason

MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
LOOP_WINDOW = 4 * MINUTE
"""One minute to fill the per-minute limit, and three of keeping it full."""

BURST_WAIT = timedelta(seconds=15)
"""The longest that a message waits for a visitor who is still typing."""
LAST_WORD_WAIT = timedelta(seconds=1)
"""A client may say that typing has stopped just before it sends what was typed."""

MAX_REPLY_LENGTH = 64_000
"""In characters: some thirty pages, and far more than a chat should get in someone's name."""

MAX_BILLS = 3
"""How many attempts at one turn may be billed."""

MOST_STARTING_AT_ONCE = 100
"""More turns than can start at one moment, on all replicas together."""

MAX_MESSAGES_PER_TURN = 100
"""Each reply lists the events that it answers, and that list has to fit in the event."""


@dataclass(frozen=True, slots=True)
class Limits:
    visitor_per_minute: int
    visitor_per_day: int
    owner_per_day: int
    max_age: timedelta
    draft_lifetime: timedelta = 12 * HOUR
    max_length: int = sys.maxsize
    """Of one turn's text, in UTF-16 code units. Each backend has its own."""


@dataclass(frozen=True, slots=True)
class Usage:
    """Turns begun in rolling windows that end now. In a day's, each billed attempt counts."""

    owner_day: int = 0
    visitor_day: int = 0
    visitor_loop_window: int = 0
    visitor_minute: int = 0
    oldest_in_minute: datetime | None = None
    monthly_limit: Reason | None = None
    """The one that has been reached, if any."""


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"

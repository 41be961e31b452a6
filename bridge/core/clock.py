"""The clock, as a value that tests can replace."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], datetime]

CLOCK_SLACK = timedelta(seconds=10)
"""How far two clocks may differ, such as those of two replicas, and still count as one."""


def system_clock() -> datetime:
    return datetime.now(UTC)

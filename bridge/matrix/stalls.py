"""Noticing that this process has stood still: it was frozen, or its machine was suspended.

An answer that waited in a socket meanwhile looks new. The state is the module's, since a process
stands still as a whole.
"""

import asyncio
import math
import time

_SHORTEST_SECONDS = 1.0
_TICK_SECONDS = 0.25
_ticked_at: float | None = None
"""By the wall clock, since the monotonic one stops in a suspension. None while nobody watches."""
_ended_at = -math.inf


async def watch_for_stalls() -> None:
    global _ticked_at
    try:
        while True:
            last_stall()
            _ticked_at = time.time()
            await asyncio.sleep(_TICK_SECONDS)
    finally:
        _ticked_at = None


def last_stall() -> float:
    """When this process last came back from standing still, by the monotonic clock."""
    global _ticked_at, _ended_at
    if _ticked_at is not None:
        _ticked_at, before = time.time(), _ticked_at
        if abs(_ticked_at - before) > _SHORTEST_SECONDS:
            _ended_at = time.monotonic()
    return _ended_at

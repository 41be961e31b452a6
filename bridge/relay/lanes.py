"""One worker for each queue that has work, so that order holds and none delays another.

    wake(lane) ──► step ──► None: done, unless woken meanwhile
                    ▲ ├───► a moment: sleep until then, or until woken
                    │ └───► an exception: back off
                    └─┘

All that a step needs is in the store, so any step may be repeated, or cut short by a crash.
"""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime

import structlog

from bridge.core.backoff import backoff
from bridge.core.clock import Clock
from bridge.core.failures import innermost
from bridge.core.lanes import Lane
from bridge.matrix.errors import MatrixError, Unreachable
from bridge.store import StoreUnavailable

log = structlog.get_logger()

Step = Callable[[Lane, asyncio.Event], Awaitable[datetime | None]]
"""Do one thing, and say when to step again. The event is set if more work comes meanwhile."""

_REST_SECONDS = 0.25


class Lanes:
    def __init__(self, step: Step, clock: Clock) -> None:
        self._step = step
        self._clock = clock
        self._woken: dict[Lane, asyncio.Event] = {}
        self._tasks: asyncio.TaskGroup | None = None

    def wake(self, lane: Lane) -> None:
        if lane not in self._woken:
            self._woken[lane] = asyncio.Event()
            self._start(lane)
        self._woken[lane].set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._tasks:
            try:
                for lane in self._woken:
                    self._start(lane)
                await asyncio.Future()
            finally:
                self._tasks = None

    def _start(self, lane: Lane) -> None:
        if self._tasks:
            self._tasks.create_task(self._drive(lane), context=contextvars.Context())

    async def _drive(self, lane: Lane) -> None:
        structlog.contextvars.bind_contextvars(lane=str(lane))
        woken, failures, due = self._woken[lane], 0, None
        while True:
            woken.clear()
            was_due = due
            try:
                due = await self._step(lane, woken)
            except Exception as error:
                if self._tasks is None:  # The error has taken the place of our cancellation.
                    return
                failures += 1
                await asyncio.sleep(_pause_after(innermost(error), failures))
                continue
            failures = 0
            if due is None and not woken.is_set():
                del self._woken[lane]
                return
            if due is not None and (delay := (due - self._clock()).total_seconds()) > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        if due == was_due:  # Woken in vain, as by many messages that are held.
                            await asyncio.sleep(_REST_SECONDS)
                        await woken.wait()
            await asyncio.sleep(0)  # A step that only reads never lets the other lanes run.


def _pause_after(error: BaseException, failures: int) -> float:
    if isinstance(error, MatrixError):
        log.warning("homeserver request failed", cause=str(error), failures=failures)
    elif isinstance(error, StoreUnavailable):
        log.warning("the database is unavailable", cause=str(error), failures=failures)
    else:
        log.error("step failed", failures=failures, exc_info=error)
    requested = error.wait if isinstance(error, Unreachable) else None
    return requested or backoff(failures)

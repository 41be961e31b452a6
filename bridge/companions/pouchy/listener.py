"""Keeps one session's event stream open, across its windows, drops and stalls."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable

import structlog

from bridge import metrics
from bridge.companions.errors import CompanionError, Forbidden, Refused, Unavailable
from bridge.companions.pouchy.api import Api
from bridge.companions.pouchy.background import Background
from bridge.companions.pouchy.failures import NotFound, describe, retry_pause
from bridge.companions.pouchy.position import StreamPosition
from bridge.companions.pouchy.wire import Ack, Frame

log = structlog.get_logger()


class Listener:
    def __init__(
        self,
        api: Api,
        position: StreamPosition,
        background: Background,
        on_frame: Callable[[Frame], Awaitable[None]],
        on_refusal: Callable[[Refused], Awaitable[None]],
    ) -> None:
        self._api = api
        self._timing = api.timing
        self._position = position
        self._background = background
        self._on_frame = on_frame
        self._on_refusal = on_refusal
        self._task: asyncio.Task[None] | None = None
        self._failure: CompanionError | None = None
        self._changed = asyncio.Event()
        self._changes = 0
        self._is_awaiting_frame = False
        self.is_current = False
        """The backlog has been read, and nothing has been missed since."""

    @property
    def is_running(self) -> bool:
        return self._task is not None and self._failure is None

    def start(self) -> None:
        self.stop()
        self._task = self._background.start(self._listen())

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = self._failure = None
        self.is_current = self._is_awaiting_frame = False

    async def wait_for(self, condition: Callable[[], bool], seconds: float | None = None) -> bool:
        """Whether the stream made the condition true in time. Raises what ended the stream."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    if self._failure:
                        raise self._failure
                    self._changed.clear()
                    await self._changed.wait()
        return condition()

    def wake(self) -> None:
        """A condition may have come true by other means than the stream."""
        self._changed.set()

    async def catch_up(self, ack: Ack, has_enough: Callable[[], bool]) -> None:
        """Read all that the log held at the handshake, or until `has_enough`."""
        deadline = time.monotonic() + self._timing.backlog
        while self._position.cursor < ack.resume_cursor:
            if has_enough():
                return
            if time.monotonic() > deadline:
                raise Unavailable("the backlog could not be read")
            # An old server's frames carry no cursor, so only silence shows the backlog's end.
            if await self._goes_quiet() and not ack.labels_replies:
                self._advance(ack.resume_cursor)
        self.is_current = True

    async def _goes_quiet(self) -> bool:
        changes = self._changes
        has_changed = await self.wait_for(lambda: self._changes != changes, self._timing.quiet)
        return self._is_awaiting_frame and not has_changed

    async def _listen(self) -> None:
        failures = 0
        while True:
            opened = time.monotonic()
            try:
                await self._read_window()
                if self._was_brief(opened):
                    raise Unavailable("the stream closed at once")
                failures = 0
            except (Refused, Forbidden, NotFound) as error:
                await self._give_up(error)
                return
            except Exception as error:
                # This covers the host's failures too. The cursor stays, so the event comes again.
                log.info("stream broke", cause=describe(error))
                has_worked = self._is_awaiting_frame and not self._was_brief(opened)
                failures = 1 if has_worked else failures + 1
                self.is_current = self._is_awaiting_frame = False
                await asyncio.sleep(retry_pause(error, failures, self._timing.first_retry))
                metrics.RECONNECTS.labels("pouchy").inc()

    async def _read_window(self) -> None:
        window = self._api.read_window(self._position.session, self._position.cursor)
        async with contextlib.aclosing(window):
            async for frame in window:
                self._is_awaiting_frame = False
                await self._on_frame(frame)
                self._advance(frame.cursor or 0)
                if frame.ends_window:
                    await self._position.save()
                    await self._let_end(window)
                    return
                self._is_awaiting_frame = True
        raise Unavailable("the stream ended without a reconnect")

    async def _let_end(self, window: AsyncIterator[Frame]) -> None:
        """A response that is read to its end leaves its connection open for the next window."""
        with contextlib.suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(self._timing.window_end):
                await anext(window, None)

    async def _give_up(self, error: CompanionError) -> None:
        """Stop listening until the next turn makes a new handshake."""
        log.info("stream ended", cause=describe(error))
        self._failure = error
        self._changed.set()
        if isinstance(error, Refused):
            try:
                await self._on_refusal(error)
            except Exception as host_error:
                log.warning("refusal not reported", cause=describe(host_error))

    def _advance(self, cursor: int) -> None:
        self._position.cursor = max(self._position.cursor, cursor)
        self._changes += 1
        self._changed.set()

    def _was_brief(self, opened: float) -> bool:
        return time.monotonic() - opened < self._timing.shortest_window

"""One WebSocket, from its opening to its first fault. It is never reopened.

A task reads it all the time, since the server drops a client that leaves its pings unanswered.
"""

import asyncio
import contextlib
from collections.abc import Callable

import aiohttp

from bridge import metrics
from bridge.companions.errors import CompanionError, Unavailable, network_errors
from bridge.companions.neko import wire
from bridge.companions.neko.api import Api
from bridge.core.wire import Json


class Displaced(Unavailable):
    """The server closed the socket on purpose, as when another client has taken the character."""


class SessionFailed(Unavailable):
    """The server could not start a session, as when it has no provider for that mode."""


class Connection:
    def __init__(self, api: Api, character: str, start: Json, tasks: asyncio.TaskGroup) -> None:
        self.taker: Callable[[wire.TurnFrame], None] | None = None
        """Takes the frames of a turn or a call. Between those they are dropped."""
        self._websocket: aiohttp.ClientWebSocketResponse | None = None
        self._has_started = False
        self._has_heard_an_ending = False
        self._owes_pong = False
        self._fault: CompanionError | None = None
        self._changed = asyncio.Event()
        self._reader = tasks.create_task(self._read(api, character, start))

    @property
    def is_open(self) -> bool:
        return self._fault is None

    async def wait_for_start(self, seconds: float) -> None:
        """Text that is sent any sooner is lost."""
        if not await self.until(lambda: self._has_started, seconds):
            raise Unavailable("the session did not start in time")

    async def wait_for_a_late_ending(self, seconds: float) -> None:
        """The server labels it with the latest request, whose reply it would cut in two."""
        await self.until(lambda: self._has_heard_an_ending, seconds)

    async def prove_alive(self, seconds: float) -> None:
        self._owes_pong = True
        await self.send(wire.PING)
        if not await self.until(lambda: not self._owes_pong, seconds):
            raise Unavailable("no answer to a ping")

    async def send(self, frame: Json) -> None:
        if self._fault:
            raise self._fault
        assert self._websocket
        with network_errors():
            await self._websocket.send_json(frame)

    async def until(self, condition: Callable[[], bool], seconds: float) -> bool:
        """Whether the frames of the next `seconds` make it true. Raises at a fault."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    if self._fault:
                        raise self._fault
                    self._changed.clear()
                    await self._changed.wait()
        return condition()

    def abort(self, fault: CompanionError | None = None) -> None:
        # After a fault the reader is already closing the socket, and is left to finish.
        if self.is_open:
            self._fail(fault or Unavailable("the session was closed"))
            self._reader.cancel()

    async def close(self) -> None:
        self.abort()
        await asyncio.wait([self._reader])

    async def _read(self, api: Api, character: str, start: Json) -> None:
        try:
            async with api.connect(character) as self._websocket:
                with metrics.STREAMS.track_inprogress():
                    await self.send(start)
                    self._fail(await self._listen(self._websocket))
        except CompanionError as error:
            self._fail(error)
        except Exception as error:
            # One socket's unexpected error must not end the task group that all of them share.
            self._fail(Unavailable(type(error).__name__))

    async def _listen(self, websocket: aiohttp.ClientWebSocketResponse) -> CompanionError:
        try:
            async for message in websocket:
                if message.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                    break
                if frame := wire.parse_frame(message.data):
                    self._take(frame)
                    self._changed.set()
        except CompanionError as error:
            return error
        kind = Displaced if websocket.close_code == aiohttp.WSCloseCode.OK else Unavailable
        return kind(f"the socket closed with {websocket.close_code}")

    def _take(self, frame: wire.Frame) -> None:
        match frame:
            case wire.Started():
                self._has_started = True
            case wire.Pong():
                self._owes_pong = False
            case wire.Stopped(cause):
                raise (SessionFailed if cause == wire.SESSION_FAILED else Unavailable)(cause)
            case _ if self.taker:
                self.taker(frame)
            case wire.End():
                self._has_heard_an_ending = True

    def _fail(self, fault: CompanionError) -> None:
        self._fault = self._fault or fault
        self._changed.set()

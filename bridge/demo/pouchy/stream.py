"""One window of a session's event stream."""

import asyncio
import contextlib
import time

from aiohttp import web

from bridge.demo.pouchy import wire
from bridge.demo.pouchy.session import Session


class Stream:
    def __init__(self, request: web.Request, session: Session, cursor: int) -> None:
        self.session = session
        self._request = request
        self._settings = session.settings
        self._cursor = min(cursor, len(session.log))
        self._wake = asyncio.Event()
        self._is_stalled = False

    def cut(self) -> None:
        wire.cut(self._request)

    def stall(self) -> None:
        self._is_stalled = True

    def rewind(self) -> None:
        self._cursor = 0
        self._wake.set()

    async def serve(self) -> web.StreamResponse:
        response = await wire.begin_events(self._request, self._settings)
        self.session.readers.add(self._wake)
        try:
            await self._fill_window(response)
        finally:
            self.session.readers.discard(self._wake)
        return response

    async def _fill_window(self, response: web.StreamResponse) -> None:
        opened = time.monotonic()
        await response.write(wire.frame("open", self._greeting()))
        while (left := opened + self._settings.window - time.monotonic()) > 0:
            await self._wait_for_news(min(left, self._settings.ping_interval))
            if self._is_stalled:
                await asyncio.Future()
            news = self._news()
            self.session.pings += not news
            await response.write(news or b": ping\n\n")
        await response.write(wire.frame("reconnect", {"cursor": self._cursor}))

    def _greeting(self) -> wire.Json:
        payload: wire.Json = {"resumeCursor": self._cursor}
        if self.session.owed:
            payload |= self.session.pending_calls()
        greeting = {"type": "hello.ack", "payload": payload, "session": self.session.id}
        if self._settings.old_format:
            return greeting
        return {"v": 1, "id": f"hello_{self._cursor}", "ts": int(time.time() * 1000), **greeting}

    async def _wait_for_news(self, seconds: float) -> None:
        if self._cursor == len(self.session.log):
            self._wake.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._wake.wait()
        if self._cursor < len(self.session.log):
            await asyncio.sleep(self._settings.poll_latency)

    def _news(self) -> bytes:
        start, self._cursor = self._cursor, len(self.session.log)
        return b"".join(
            wire.frame("companion", envelope, None if self._settings.old_format else cursor)
            for cursor, envelope in enumerate(self.session.log[start:], start + 1)
        )

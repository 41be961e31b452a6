"""The simulator as a test or the demo holds it: start it, issue tokens, make things go wrong."""

import json
import secrets
from collections.abc import Iterable, Mapping
from typing import Self

from aiohttp import web

from bridge.demo.ports import ReservedPort
from bridge.demo.pouchy import faults, wire
from bridge.demo.pouchy.faults import Fault
from bridge.demo.pouchy.routes import ROUTES, build_app
from bridge.demo.pouchy.service import Service
from bridge.demo.pouchy.settings import ALL_SCOPES

_BACKLOG = 4096
"""Thousands of streams may open at once; aiohttp's default queue holds 128."""


class Simulator(Service):
    """Serves on a free loopback port inside `async with`."""

    url: str

    async def __aenter__(self) -> Self:
        self._runner = web.AppRunner(
            build_app(self), access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        await self._runner.setup()
        self._port = ReservedPort()
        await web.TCPSite(self._runner, "127.0.0.1", self._port.number, backlog=_BACKLOG).start()
        self.url = f"http://127.0.0.1:{self._port.number}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self.cut_streams()
        await self._runner.cleanup()
        await self.abort_turns()

    def issue_token(self, scopes: Iterable[str] = ALL_SCOPES, token: str | None = None) -> str:
        token = token or f"pchy_{secrets.token_hex(20)}"
        self.scopes[token] = tuple(scopes)
        return token

    def publish(self, data: bytes, mime: str) -> str:
        """Serve a file, and return its address."""
        file_id = secrets.token_hex(12)
        self.files[file_id] = (data, mime)
        return f"{self.url}/files/{file_id}"

    def revoke(self, token: str) -> None:
        """An open stream lasts until its window ends."""
        del self.scopes[token]

    def expire_sessions(self) -> None:
        """Forget every session, with its log and its turn ids."""
        self.sessions.clear()
        self.cut_streams()

    def emit(self, kind: str, payload: wire.Json, *, surface: str | None = None) -> None:
        """Add an envelope of any type to every session's log, or to those on one surface."""
        for session in self.sessions.values():
            if surface in (None, session.surface):
                session.emit(kind, payload)

    def cut_streams(self) -> None:
        """Drop each open stream's connection, without a `reconnect`."""
        for stream in self.streams:
            stream.cut()

    def stall_streams(self) -> None:
        """Leave each open stream connected, but silent for ever."""
        for stream in self.streams:
            stream.stall()

    def replay_streams(self) -> None:
        """Make each open stream send its whole log again."""
        for stream in self.streams:
            stream.rewind()

    def fail(
        self,
        route: str,
        status: int = 503,
        code: str | None = None,
        *,
        times: float = 1,
        retry_after: float | None = None,
        after_effect: bool = False,
        html: bool = False,
        in_done_frame: bool = False,
        headers: Mapping[str, str] | None = None,
        token: str | None = None,
    ) -> None:
        """Answer the route's next calls (of one token, if given) with an error.

        `times=math.inf` lasts until `heal`.
        """
        body = wire.ApiError(status, code or faults.USUAL_CODES.get(status, "unavailable")).body
        headers = {**wire.version_header(self.settings), **(headers or {})}
        if retry_after is not None:
            body["retryAfterSec"] = retry_after
            headers["Retry-After"] = f"{retry_after:g}"
        if html:
            respond = faults.answer(status, f"<h1>Error {status}</h1>", "text/html", headers)
        elif in_done_frame:
            done = wire.frame("done", {**body, "status": status}).decode()
            respond = faults.answer(200, done, "text/event-stream", headers)
        else:
            respond = faults.answer(status, json.dumps(body), "application/json", headers)
        self._inject(Fault(route, respond, times, after_effect, token))

    def garble(self, route: str, body: str, content_type: str, *, times: float = 1) -> None:
        """Answer with status 200 and any body at all."""
        respond = faults.answer(200, body, content_type, wire.version_header(self.settings))
        self._inject(Fault(route, respond, times, after_effect=False, token=None))

    def disconnect(
        self, route: str, *, times: float = 1, after_effect: bool = False, token: str | None = None
    ) -> None:
        """Drop the connection instead of answering."""
        self._inject(Fault(route, faults.disconnect, times, after_effect, token))

    def hang(
        self, route: str, *, times: float = 1, after_effect: bool = False, token: str | None = None
    ) -> None:
        """Never answer."""
        self._inject(Fault(route, faults.hang, times, after_effect, token))

    def heal(self) -> None:
        self.faults.clear()

    def _inject(self, fault: Fault) -> None:
        if fault.route not in ROUTES:
            raise ValueError(f"no route {fault.route!r}; there are {', '.join(ROUTES)}")
        self.faults.append(fault)

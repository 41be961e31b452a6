"""Pouchy's routes, as one owner's token may call them."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

import httpx

from bridge import http, metrics
from bridge.companions.errors import MissingScopes, NotRepresentative, Unavailable
from bridge.companions.pictures import data_url
from bridge.companions.pouchy import briefings, calls, wire
from bridge.companions.pouchy.failures import (
    PAIR_SCOPE,
    REQUIRED_SCOPES,
    Conflict,
    NotFound,
    failure,
)
from bridge.companions.pouchy.timing import Timing
from bridge.companions.pouchy.transport import MAX_BYTES, Transport, read_object
from bridge.companions.pouchy.wire import Ack, Avatar, Done, Frame
from bridge.companions.protocol import ChatInfo, Question, Tool
from bridge.core.ids import UserId, visitor_id
from bridge.core.media import MAX_FILE_BYTES
from bridge.core.turns import ToolResult
from bridge.core.wire import Json, parse_object, text_at

_APP_CONTEXT = {"name": "dailiao", "description": "Matrix direct message"}


@dataclass(frozen=True, slots=True)
class Api:
    transport: Transport
    timing: Timing
    token: str = field(repr=False)

    async def open_session(self, chat: ChatInfo) -> Ack:
        return await self.handshake(
            f"matrix:{chat.room}",
            chat.visitor,
            chat.visitor_name,
            (briefings.TOOL, *chat.tools),
            voice=chat.wants_speech,
        )

    async def handshake(
        self,
        surface: str,
        visitor: UserId,
        name: str,
        tools: Sequence[Tool] = (),
        *,
        voice: bool = False,
    ) -> Ack:
        """Start or resume a session. There is no way to ask for one without a visitor."""
        request = {
            "surface": surface,
            "visitor": {"id": visitor_id(visitor), **({"displayName": name} if name else {})},
            "appContext": _APP_CONTEXT,
            "modalities": ["text", "voice"] if voice else ["text"],
            "tools": [
                {"name": t.name, "description": t.description, "parameters": dict(t.parameters)}
                for t in tools
            ],
        }
        body, headers = await self._call("/session", request, "represent")
        ack = wire.parse_ack(body, headers.get("X-Pouchy-Api-Version", ""))
        if ack.scopes is not None and (missing := set(REQUIRED_SCOPES) - ack.scopes):
            raise MissingScopes(sorted(missing))
        if not ack.is_representative:
            raise NotRepresentative("the handshake was not acknowledged as representative")
        return ack

    async def send_input(
        self, session: str, turn_id: str, question: Question, instructions: str = ""
    ) -> Done:
        request: dict[str, object] = {"text": question.text, "turnId": turn_id, "stream": True}
        if instructions:
            request["instructions"] = instructions
        if question.pictures:
            request["images"] = [data_url(picture) for picture in question.pictures]
        async with self.transport.request(
            self.token, _path(session, "input"), request, silence=self.timing.turn
        ) as response:
            try:
                if http.has_events(response):
                    body = await _done_frame(response, question.on_progress)
                else:
                    body = await read_object(response)
            except http.TooLarge:
                return Done(is_oversized=True)
        return wire.parse_done(_checked(response, body, "chat"))

    async def read_window(self, session: str, cursor: int) -> AsyncGenerator[Frame, None]:
        async with self.transport.request(
            self.token, _path(session, f"stream?cursor={cursor}"), None, silence=self.timing.stall
        ) as response:
            if not http.has_events(response):
                raise failure(response, await read_object(response), "events.subscribe")
            with metrics.STREAMS.track_inprogress():
                async with contextlib.aclosing(
                    http.read_small_events(response, MAX_BYTES)
                ) as events:
                    async for event in events:
                        if frame := wire.parse_frame(event):
                            yield frame

    async def send_tool_result(self, session: str, call_id: str, result: ToolResult) -> None:
        request = {"callId": call_id, "ok": result.ok, "result": result.text}
        # Either means that the call is owed no more: an earlier try arrived, or the session went.
        with contextlib.suppress(NotFound, Conflict):
            await self._call(_path(session, "tool-result"), request, "chat", self.timing.turn)

    async def start_call(self, session: str, language: str) -> Json:
        body, _ = await self._call(_path(session, "call"), {"locale": language}, calls.SCOPE)
        return body

    async def end(self, session: str, request: Json) -> None:
        await self._call(_path(session, "end"), request, "chat")

    async def pair(self, visitor: UserId, visitor_token: str) -> None:
        request = {"visitorToken": visitor_token, "visitorId": visitor_id(visitor)}
        await self._call("/pair", request, PAIR_SCOPE)

    async def avatar(self) -> Avatar:
        body, _ = await self._call("/avatar", None, "chat")
        return wire.parse_avatar(body)

    async def download(self, link: str) -> http.Response:
        return await http.download(
            link,
            base_url=self.transport.base_url,
            seconds=self.timing.download,
            limit=MAX_FILE_BYTES,
        )

    async def _call(
        self, path: str, request: Json | None, scope: str, seconds: float | None = None
    ) -> tuple[Json, httpx.Headers]:
        seconds = seconds or self.timing.request
        # Inside the request, so that running out of time is reported like any network fault.
        async with (
            self.transport.request(self.token, path, request, silence=seconds) as response,
            asyncio.timeout(seconds),
        ):
            body = await read_object(response)
        return _checked(response, body, scope), response.headers


def _path(session: str, route: str) -> str:
    return f"/session/{quote(session, safe='')}/{route}"


def _checked(response: httpx.Response, body: Json, scope: str) -> Json:
    # `/end` says `ok: false` with `skipped` when there was nothing to remember.
    is_ok = body.get("ok") is not False or "skipped" in body
    if response.is_success and body and is_ok:
        return body
    raise failure(response, body, scope)


async def _done_frame(response: httpx.Response, on_progress: Callable[[str], None] | None) -> Json:
    """Deltas only show progress: `done` has all of the reply."""
    so_far = ""
    async with contextlib.aclosing(http.read_small_events(response, MAX_BYTES)) as events:
        async for event in events:
            if event.event == "done":
                if event.data == http.OVERSIZED:
                    raise http.TooLarge
                return parse_object(event.data)
            if on_progress and event.event in ("delta", "reset"):
                delta = text_at(parse_object(event.data), "text")
                so_far = "" if event.event == "reset" else (so_far + delta)[:MAX_BYTES]
                on_progress(so_far)
    raise Unavailable("the answer ended before its done frame")

"""Failures that wait for a request to happen to."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from aiohttp import web

from bridge.demo.pouchy import wire

Respond = Callable[[web.Request], Awaitable[web.StreamResponse]]

USUAL_CODES = {
    400: "invalid_request",
    401: "invalid_token",
    402: "quota_exhausted",
    403: "forbidden",
    404: "session_not_found",
    409: "turn_pending",
    413: "payload_too_large",
    429: "rate_limited",
}


@dataclass(eq=False, slots=True)
class Fault:
    route: str
    respond: Respond
    times: float
    after_effect: bool
    """The server does what was asked, and only the answer goes wrong."""
    token: str | None = field(repr=False)

    def applies_to(self, route: str, token: str) -> bool:
        return self.times > 0 and self.route == route and self.token in (None, token)


def answer(status: int, body: str, content_type: str, headers: Mapping[str, str]) -> Respond:
    async def respond(_: web.Request) -> web.StreamResponse:
        return web.Response(status=status, text=body, content_type=content_type, headers=headers)

    return respond


async def disconnect(request: web.Request) -> web.StreamResponse:
    wire.cut(request)
    return web.Response()


async def hang(_: web.Request) -> web.StreamResponse:
    return await asyncio.Future[web.StreamResponse]()

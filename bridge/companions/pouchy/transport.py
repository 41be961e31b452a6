"""HTTP with a limit on every size, and with errors that are safe to log."""

import contextlib
import json
import re
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator

import aiohttp
import httpx
from httpx_sse import EventSource, ServerSentEvent

from bridge.companions.errors import BadToken, Misconfigured, Unavailable
from bridge.companions.wire import Json, parse_object
from bridge.network import PlainHttpRefused, httpx_transport

MAX_BYTES = 1024 * 1024
"""Of one body or one event."""

_EVENT_STREAM = "text/event-stream"
_END_OF_EVENT = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_PING = b": ping\n\n"
_FITS_IN_A_HEADER = re.compile(r"[!-~]{1,4096}")

# httpx-aiohttp translates only some of aiohttp's errors; a malformed response is not among them.
_NETWORK_ERRORS = (httpx.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class Transport:
    """Talks to httpx's transport layer directly.

    An `AsyncClient` would add only what is unwanted here: one cookie jar for all owners, and a
    log line with each URL.
    """

    def __init__(self, base_url: str, connect_seconds: float) -> None:
        self._root = f"{base_url.rstrip('/')}/api/companion"
        self._connect_seconds = connect_seconds
        self._http = httpx_transport()
        self._is_closed = False

    async def close(self) -> None:
        self._is_closed = True
        await self._http.aclose()

    @contextlib.asynccontextmanager
    async def request(
        self, token: str, path: str, body: Json | None, *, silence: float
    ) -> AsyncIterator[httpx.Response]:
        """POST the body, or GET without one. Fails after `silence` seconds without a byte."""
        if self._is_closed:
            raise Unavailable("shutting down")
        if not _FITS_IN_A_HEADER.fullmatch(token):
            raise BadToken("a malformed token")
        headers = {
            "Authorization": f"Bearer {token}",
            "Accept": f"application/json, {_EVENT_STREAM}",
            "User-Agent": "dailiao",
        }
        request = httpx.Request(
            "GET" if body is None else "POST",
            self._root + path,
            headers=headers if body is None else {**headers, "Content-Type": "application/json"},
            content=None if body is None else json.dumps(body),
            extensions={"timeout": {"connect": self._connect_seconds, "read": silence}},
        )
        try:
            response = await self._http.handle_async_request(request)
            async with contextlib.aclosing(response):
                response.request = request
                yield response
        except PlainHttpRefused as refusal:
            raise Misconfigured(refusal.advice("base_url")) from None
        except _NETWORK_ERRORS as error:
            # Not chained, since aiohttp's errors carry the request's headers.
            raise Unavailable(type(error).__name__) from None


def has_events(response: httpx.Response) -> bool:
    return response.is_success and _EVENT_STREAM in response.headers.get("Content-Type", "")


async def read_object(response: httpx.Response) -> Json:
    """Empty if the body is too large, or no JSON object. The status may still say enough."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            return {}
    return parse_object(bytes(body))


def read_events(response: httpx.Response) -> AsyncGenerator[ServerSentEvent, None]:
    """Nearly all that an idle stream carries is pings, so they pass through as little as can be."""
    assert isinstance(response.stream, httpx.AsyncByteStream)
    chunks = response.aiter_bytes() if "Content-Encoding" in response.headers else response.stream
    capped = httpx.Response(
        200, headers={"Content-Type": _EVENT_STREAM}, content=_whole_events(chunks)
    )
    return EventSource(capped).aiter_sse()


async def _whole_events(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Cap the size of an event, which httpx-sse does not.

    One that is too large is skipped. To fail instead would meet it again at every reconnect.
    """
    pending, is_skipping = b"", False
    async for chunk in chunks:
        if chunk == _PING and not pending:
            continue
        *events, pending = _END_OF_EVENT.split(pending + chunk)
        for event in events:
            if not is_skipping and len(event) <= MAX_BYTES:
                yield event + b"\n\n"
            is_skipping = False
        if len(pending) > MAX_BYTES:
            # The tail may be the first part of the blank line that ends the event.
            pending, is_skipping = pending[-3:], True

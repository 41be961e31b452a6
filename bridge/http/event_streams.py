"""Server-sent events. httpx-sse has no size limit, so one is put on the response's byte stream."""

import re
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable
from dataclasses import dataclass

import httpx
from httpx_sse import EventSource, ServerSentEvent

from bridge.http.clients import capped

_END_OF_EVENT = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_PING = b": ping\n\n"
_NAME_OR_ID = re.compile(rb"(?<![^\r\n])(?:event|id):[^\r\n]*")
_EDGE_BYTES = 256

Events = AsyncGenerator[ServerSentEvent, None]

OVERSIZED = "(oversized)"
"""Stands in for the data of an event that has passed its limit."""


def has_events(response: httpx.Response) -> bool:
    return response.is_success and "text/event-stream" in response.headers.get("Content-Type", "")


def read_events(response: httpx.Response, limit: int) -> Events:
    """Raises `TooLarge` once the whole stream has passed the limit."""
    return _events(response, lambda chunks: capped(chunks, limit))


def read_small_events(response: httpx.Response, limit: int) -> Events:
    """An event over the limit comes as `OVERSIZED`. A failure would recur at each reconnect."""
    return _events(response, lambda chunks: _small_events(chunks, limit))


_Filter = Callable[[AsyncIterable[bytes]], AsyncIterator[bytes]]


def _events(response: httpx.Response, through: _Filter) -> Events:
    if response.headers.get("Content-Encoding", "identity") != "identity":
        raise httpx.DecodingError("a compressed event stream")
    assert isinstance(response.stream, httpx.AsyncByteStream)
    response.stream = _FilteredStream(response.stream, through)
    return EventSource(response).aiter_sse()


@dataclass(slots=True)
class _FilteredStream(httpx.AsyncByteStream):
    stream: httpx.AsyncByteStream
    through: _Filter

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self.through(self.stream)

    async def aclose(self) -> None:
        await self.stream.aclose()


async def _small_events(chunks: AsyncIterable[bytes], limit: int) -> AsyncIterator[bytes]:
    pending, is_cut = b"", False
    async for chunk in chunks:
        if chunk == _PING and not pending:
            continue  # Pings are nearly all that an idle stream carries, and decoding them costs.
        *events, pending = _END_OF_EVENT.split(pending + chunk)
        for event in events:
            yield (_without_data(event) if is_cut or len(event) > limit else event) + b"\n\n"
            is_cut = False
        if len(pending) > limit:
            pending, is_cut = _edges(pending), True


def _without_data(event: bytes) -> bytes:
    return b"\n".join([*_NAME_OR_ID.findall(_edges(event)), f"data: {OVERSIZED}".encode()])


def _edges(event: bytes) -> bytes:
    """An event's name and id come before or after its data."""
    return event[:_EDGE_BYTES] + b" " + event[-_EDGE_BYTES:]

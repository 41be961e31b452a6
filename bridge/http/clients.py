"""The HTTP clients, and requests within a deadline and a size limit."""

import functools
import re
import ssl
from collections.abc import AsyncIterable, AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.request import getproxies

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from yarl import URL

from bridge.core.tokens import scrub
from bridge.http.routes import make_socket, route
from bridge.http.tls import lean_context

_CONNECT_SECONDS = 20.0
_KEEPALIVE_SECONDS = 15.0
_USER_AGENT = {"User-Agent": "dailiao"}
_PRINTABLE = re.compile(r"[!-~]*")

NETWORK_ERRORS = (httpx.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
"""Failures that a retry may fix, timeouts included. They can quote the request's address and
headers, so report only their type."""


class TooLarge(Exception):
    """A body has passed its limit."""


# Clients


def session(
    *,
    public_only: bool = False,
    is_listed: Callable[[URL], bool] = lambda url: False,
    middlewares: Sequence[aiohttp.ClientMiddlewareType] = (),
) -> aiohttp.ClientSession:
    """A pool of connections. Its requests may raise `AddressRefused`.

    `public_only` is for addresses that others give, and spares those that the operator has listed.
    It keeps no cookies, since owners share it. It has no cap on connections, since open streams
    would use that up and stall every other request.
    """
    connector = aiohttp.TCPConnector(
        limit=0,
        keepalive_timeout=_KEEPALIVE_SECONDS,
        socket_factory=make_socket,
        ssl=_system_cas(),
    )
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        headers=_USER_AGENT,
        middlewares=[*middlewares, functools.partial(route, getproxies(), public_only, is_listed)],
    )


def streaming_client() -> httpx.AsyncClient:
    """A client for `stream`. It runs on a `session`: httpx's own pool slows with each stream."""
    return httpx.AsyncClient(
        transport=AiohttpTransport(verify=_system_cas(), client=session),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        # Events are measured before httpx decodes them, so they must not be compressed.
        headers={**_USER_AGENT, "Accept-Encoding": "identity"},
    )


@asynccontextmanager
async def stream(
    client: httpx.AsyncClient, method: str, url: str, *, silence: float | None, **options: Any
) -> AsyncIterator[httpx.Response]:
    """Fails after `silence` seconds without a byte. Without that, the caller needs a deadline."""
    timeout = httpx.Timeout(silence, connect=_CONNECT_SECONDS)
    request = client.build_request(method, url, timeout=timeout, **options)
    response = await client.send(request, stream=True)
    try:
        yield response
    finally:
        await response.aclose()
        # httpx ties a response and its stream into a cycle, which only a full collection frees.
        response.stream = httpx.ByteStream(b"")


def fits_in_a_header(token: str) -> bool:
    return len(token) <= 4096 and _PRINTABLE.fullmatch(token) is not None


@functools.cache
def _system_cas() -> ssl.SSLContext:
    """OpenSSL also reads `SSL_CERT_FILE` and `SSL_CERT_DIR`. Loading blocks the event loop."""
    return lean_context()


# Whole responses


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str] = field(repr=False)
    content_type: str
    body: bytes = field(repr=False)


async def fetch(
    pool: aiohttp.ClientSession,
    method: str,
    url: URL | str,
    *,
    seconds: float,
    limit: int,
    follow_redirects: bool = False,
    **options: Any,
) -> Response:
    """One request, within a deadline and a size limit. The `options` are aiohttp's."""
    deadline = aiohttp.ClientTimeout(total=seconds)
    async with pool.request(
        method, url, timeout=deadline, allow_redirects=follow_redirects, **options
    ) as response:
        body = await read(response.content.iter_any(), limit)
        return Response(response.status, response.headers, response.content_type, body)


async def read(chunks: AsyncIterable[bytes], limit: int) -> bytes:
    return b"".join([chunk async for chunk in capped(chunks, limit)])


async def capped(chunks: AsyncIterable[bytes], limit: int) -> AsyncIterator[bytes]:
    async for chunk in chunks:
        if (limit := limit - len(chunk)) < 0:
            raise TooLarge
        yield chunk


def redirect_target(url: str, headers: Mapping[str, str]) -> str:
    """The origin that a redirect leads to. The rest of its address may hold a secret."""
    try:
        return scrub(str(URL(url).join(URL(headers.get("Location", ""))).origin()))
    except ValueError:
        return "a malformed address"

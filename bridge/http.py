"""Every outgoing connection: its proxy, its CAs, the addresses that it may reach, and its limits.

    stream (httpx) ───────────┐
    fetch, WebSockets ────────┼─► session (aiohttp) ─► choose the proxy ─► check the address
    download ─► fetch ────────┘

The operator's addresses may be anywhere, but plain http reaches only those that are not global.
Anyone else's must be public, and https. An address is checked as its socket is made, so neither its
spelling nor a second DNS answer gets past. Behind a proxy the socket leads to the proxy, so the
name is looked up here first, and all of its addresses must pass.
"""

import asyncio
import errno
import functools
import re
import socket
import ssl
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Mapping,
    Sequence,
)
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from http.cookiejar import CookieJar, DefaultCookiePolicy
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any
from urllib.request import getproxies

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from httpx_sse import EventSource, ServerSentEvent
from yarl import URL

from bridge.core.tokens import scrub

_CONNECT_SECONDS = 20.0
_KEEPALIVE_SECONDS = 15.0
_MOST_REDIRECTS = 5
_USER_AGENT = {"User-Agent": "dailiao"}
_PRINTABLE = re.compile(r"[!-~]*")
_END_OF_EVENT = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_PING = b": ping\n\n"
_NAME_OR_ID = re.compile(rb"(?<![^\r\n])(?:event|id):[^\r\n]*")
_EDGE_BYTES = 256

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_ANY_NAT64 = ip_network("64:ff9b::/47")
_DOCUMENTATION = ip_network("2001:db8::/32")
"""This range is often copied from a guide into a container network."""
_GKE_SERVICES = ip_network("34.118.224.0/20")
"""Google's Kubernetes gives these to a cluster's own services."""
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
"""Python before 3.11.10 takes most of these for global."""

NETWORK_ERRORS = (httpx.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
"""Failures that a retry may fix, timeouts included. They can quote the request's address and
headers, so report only their type."""


class AddressRefused(Exception):
    """Nothing was sent. The message goes after the name of the address, and gives the mend."""


class TooLarge(Exception):
    """A body has passed its limit."""


class DownloadFailed(Exception):
    """The link could not, or may not, be fetched. The message never quotes it."""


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
        socket_factory=_make_socket,
        ssl=_system_cas(),
    )
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        headers=_USER_AGENT,
        middlewares=[*middlewares, functools.partial(_route, getproxies(), public_only, is_listed)],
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
    return ssl.create_default_context()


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
    return b"".join([chunk async for chunk in _capped(chunks, limit)])


async def _capped(chunks: AsyncIterable[bytes], limit: int) -> AsyncIterator[bytes]:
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


async def download(link: str, *, base_url: str, seconds: float, limit: int) -> Response:
    """Fetch a link that the server at `base_url` gave, with no credentials.

    The link and each of its redirects must stay at that server, or be public and https.
    """
    try:
        async with asyncio.timeout(seconds):
            url = base = URL(base_url)
            is_listed = True
            for _ in range(1 + _MOST_REDIRECTS):
                # A signed link works only as it was spelled, so it is escaped only if it must be.
                url = url.join(URL(link, encoded=_PRINTABLE.fullmatch(link) is not None))
                # Another server must not redirect us back into the operator's network.
                is_listed = is_listed and _origin(url) == _origin(base)
                if url.raw_user is not None or url.raw_password is not None:
                    raise DownloadFailed("the link holds a login")
                if not is_listed and url.scheme != "https":
                    raise DownloadFailed("neither the backend nor https")
                async with session(public_only=not is_listed) as pool:
                    response = await fetch(pool, "GET", url, seconds=seconds, limit=limit)
                if response.status == 200:
                    return response
                if not (300 <= response.status < 400 and "Location" in response.headers):
                    raise DownloadFailed(f"status {response.status}")
                link = response.headers["Location"]
    except AddressRefused as refusal:
        raise DownloadFailed(f"the link {refusal}") from None
    except (*NETWORK_ERRORS, TooLarge, ValueError) as error:
        raise DownloadFailed(type(error).__name__) from None
    raise DownloadFailed("too many redirects")


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.raw_host, url.port


# Server-sent events. httpx-sse has no size limit, so one is put on the response's byte stream.

Events = AsyncGenerator[ServerSentEvent, None]

OVERSIZED = "(oversized)"
"""Stands in for the data of an event that has passed its limit."""


def has_events(response: httpx.Response) -> bool:
    return response.is_success and "text/event-stream" in response.headers.get("Content-Type", "")


def read_events(response: httpx.Response, limit: int) -> Events:
    """Raises `TooLarge` once the whole stream has passed the limit."""
    return _events(response, lambda chunks: _capped(chunks, limit))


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


# Proxies, and the guard on addresses


def is_global(address: IPv4Address | IPv6Address) -> bool:
    """Whether packets to it may cross the internet, as those of a 6to4 or Teredo tunnel do."""
    if isinstance(address, IPv4Address):
        return address.is_global and address not in _GKE_SERVICES
    if address.ipv4_mapped or address in _ANY_NAT64:
        return is_global(IPv4Address(address.packed[-4:]))
    return address in _GLOBAL_UNICAST and address not in _DOCUMENTATION


def is_public(address: IPv4Address | IPv6Address) -> bool:
    """Whether it cannot lead into a private network. A tunnel is global, but not public."""
    if isinstance(address, IPv4Address):
        return is_global(address) and not (address.is_multicast or address in _PROTOCOL_ASSIGNMENTS)
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    return address in _GLOBAL_UNICAST and address.is_global and address.sixtofour is None


@dataclass(slots=True)
class _Guard:
    """The rule for one request's addresses, and its verdict on each so far."""

    public_only: bool
    verdicts: list[bool] = field(default_factory=list)

    def allows(self, host: str) -> bool:
        try:
            address = ip_address(host)
        except ValueError:  # aiohttp passes on whatever looks like an address, a mistyped one too.
            raise OSError(errno.EINVAL, "a malformed address") from None
        self.verdicts.append(is_public(address) if self.public_only else not is_global(address))
        return self.verdicts[-1]

    def refusal(self) -> AddressRefused:
        if self.public_only:
            return AddressRefused("does not lead to a public address")
        return AddressRefused(
            "leads to a public address over plain http, where anyone on the way could read keys "
            "and messages; give an https address that does not redirect to http, or a private one"
        )


_guard: ContextVar[_Guard | None] = ContextVar("guard", default=None)
"""The current request's guard. aiohttp tells a socket factory nothing of the request."""


async def _route(
    proxies: Mapping[str, str],
    public_only: bool,
    is_listed: Callable[[URL], bool],
    request: aiohttp.ClientRequest,
    send: aiohttp.ClientHandlerType,
) -> aiohttp.ClientResponse:
    """A middleware, which aiohttp calls anew for each redirect."""
    public_only = public_only and not is_listed(request.url)
    if public_only and not request.is_ssl():
        raise AddressRefused("is not https")
    request.proxy = _proxy_for(request, proxies)
    guard = _Guard(public_only) if public_only or not request.is_ssl() else None
    if guard and request.proxy:
        loop, host = asyncio.get_running_loop(), request.url.raw_host
        targets = await loop.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        if not all(guard.allows(str(address)) for *_, (address, *_) in targets):
            raise guard.refusal()
        # The proxy may be private, but plain http must not cross the internet to reach it either.
        guard = None if request.is_ssl() else _Guard(public_only=False)
    previous = _guard.set(guard)
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        # If an allowed address was tried as well, this is an outage and no mistake.
        if guard and guard.verdicts and not any(guard.verdicts):
            raise guard.refusal() from None
        raise
    finally:
        _guard.reset(previous)


def _make_socket(target: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, (host, *_) = target
    if (guard := _guard.get()) and not guard.allows(host):
        # After an OSError, aiohttp goes on to the name's next address.
        raise OSError(errno.EACCES, "a refused address")
    return socket.socket(family, kind, protocol)


def _proxy_for(request: aiohttp.ClientRequest, proxies: Mapping[str, str]) -> URL | None:
    """The proxy that httpx would choose. httpx ignores the environment once it has a transport."""
    proxy = proxies.get("https" if request.is_ssl() else "http") or proxies.get("all")
    exempt = proxies.get("no", "").lower().replace(",", " ").split()
    if not proxy or any(_is_exempt(request.url, entry) for entry in exempt):
        return None
    try:
        url = URL(proxy if "://" in proxy else f"http://{proxy}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise AddressRefused(
            "would go through a proxy whose address is not http or https; "
            "mend HTTP_PROXY, HTTPS_PROXY or ALL_PROXY, or list the host in NO_PROXY"
        )
    return url


def _is_exempt(url: URL, entry: str) -> bool:
    """Whether an entry of `NO_PROXY` names the host or a domain above it, with or without port."""
    scheme, _, wanted = entry.rpartition("://")
    if scheme not in ("", "all", url.scheme):
        return False
    if not scheme and wanted not in ("*", "localhost"):
        wanted = f"*{wanted}"
    domain = wanted.removeprefix("*")
    return wanted == "*" or any(
        name == domain or (domain != wanted and name.endswith(f".{domain.removeprefix('.')}"))
        for name in (str(url.host), f"{url.host_subcomponent}:{url.port}")
    )

"""Reaching a JWT service and a LiveKit server, whose addresses a caller chooses.

    media process ── ws, on loopback ──► tunnel ── the guard ──► LiveKit server

The livekit library looks names up, and follows redirects, by itself. So it is never told the
server's address, and its signalling passes through a tunnel in the bridge. There,
`rtc_filter.py` checks the addresses that the server names in its turn.
"""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import Any

import aiohttp
from aiohttp import web
from yarl import URL

from bridge import http
from bridge.calls.media.allowance import Allowance
from bridge.calls.protocol import CallEnded
from bridge.core.calls import Ending
from bridge.core.wire import Json, parse_object, text_at
from bridge.tasks import stop

SECONDS = 10.0
MOST_BYTES = 256 * 1024
"""Of the service's answer, and of each message of the server's."""
_MOST_CONNECTIONS = 20
"""In one call. The library makes a new one each time it has lost the last."""
_LONGEST_ADDRESS = 2000
_SCHEMES = {"http": "http", "ws": "http", "https": "https", "wss": "https"}
_SERVICE, _SERVER = "the call's JWT service", "the call's LiveKit server"

_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse
_Check = Callable[[bytes], Awaitable[bytes | None]]


@dataclass(frozen=True, slots=True)
class Access:
    url: str = field(repr=False)
    token: str = field(repr=False)


async def ask_for_access(service: str, request: Json, private_networks: Sequence[str]) -> Access:
    async with _reaching(_SERVICE, service, private_networks) as (pool, url, options):
        response = await http.fetch(
            pool,
            "POST",
            url / "sfu/get",
            seconds=SECONDS,
            limit=MOST_BYTES,
            json=request,
            **options,
        )
    if response.status != 200:
        raise _failure(f"{_SERVICE} answers {response.status}")
    answer = parse_object(response.body)
    access = Access(text_at(answer, "url"), text_at(answer, "jwt"))
    if not (access.url and access.token and http.fits_in_a_header(access.token)):
        raise _failure(f"{_SERVICE} gives no usable token")
    return access


class Tunnel:
    """`url` stands for the server's. `failure` says why the last connection failed, if it did."""

    def __init__(self, server: str, private_networks: Sequence[str]) -> None:
        self.url = ""
        self.failure: CallEnded | None = None
        self._server, self._private_networks = server, private_networks
        self._connections = 0
        self._allowance = Allowance(per_second=100_000, burst=2_000_000)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        secret, app = secrets.token_urlsafe(), web.Application()
        app.router.add_get(f"/{secret}/rtc", self._connect)
        runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.2, handler_cancellation=True
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"ws://127.0.0.1:{runner.addresses[0][1]}/{secret}"
            yield
        finally:
            await runner.cleanup()

    async def _connect(self, request: web.Request) -> web.StreamResponse:
        near = web.WebSocketResponse(max_msg_size=MOST_BYTES)
        self._connections += 1
        try:
            if self._connections > _MOST_CONNECTIONS:
                raise self.failure or _failure(f"{_SERVER} keeps dropping the connection")
            await self._pass_on(request, near)
        except CallEnded as failure:
            self.failure = failure
        return near if near.prepared else web.Response(status=403)

    async def _pass_on(self, request: web.Request, near: web.WebSocketResponse) -> None:
        from bridge.calls.lines.rtc_filter import SignalFilter  # It needs the extra `calls`.

        checked = SignalFilter(self._private_networks).checked
        async with _reaching(_SERVER, self._server, self._private_networks) as (pool, url, options):
            options["headers"]["Authorization"] = request.headers.get("Authorization", "")
            async with asyncio.timeout(SECONDS):
                far = await pool.ws_connect(
                    url / "rtc", params=request.query, max_msg_size=MOST_BYTES, **options
                )
            self.failure = None
            await near.prepare(request)
            copies = [
                asyncio.create_task(self._copy(near, far)),
                asyncio.create_task(self._copy(far, near, checked)),
            ]
            try:
                await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
            finally:
                await stop(*copies)

    async def _copy(self, source: _Socket, target: _Socket, checked: _Check | None = None) -> None:
        async for message in source:
            if message.type is not aiohttp.WSMsgType.BINARY:
                self.failure = _failure(f"{_SERVER} sends what cannot be read")
                return
            if not self._allowance.covers(len(message.data) + 1000):  # Small ones cost time too.
                self.failure = _failure(f"{_SERVER} sends far too much")
                return
            try:
                data = await checked(message.data) if checked else message.data
            except ValueError:
                self.failure = _failure(f"{_SERVER} sends what cannot be read")
                return
            if data:
                await target.send_bytes(data)


@asynccontextmanager
async def _reaching(
    subject: str, address: str, private_networks: Sequence[str]
) -> AsyncIterator[tuple[aiohttp.ClientSession, URL, dict[str, Any]]]:
    """A guarded pool, and the URL and options for its request. Any failure becomes a `CallEnded`.

    A name in a listed network is replaced by its address, so that no second answer can move it.
    """
    try:
        url = _parse(address)
        options: dict[str, Any] = {"headers": {}}
        if listed := await _listed_address(url, private_networks):
            options["headers"]["Host"] = url.host_port_subcomponent
            if url.scheme == "https":
                options["server_hostname"] = url.raw_host
            url = url.with_host(listed)
        async with http.session(public_only=not listed, middlewares=[_refuse_redirect]) as pool:
            yield pool, url, options
    except http.AddressRefused:
        raise _failure(
            f"{subject} is neither public and encrypted, nor in calls.private_networks"
        ) from None
    except _Redirected:
        raise _failure(f"{subject} redirects") from None
    except http.TooLarge:
        raise _failure(f"{subject} sends far too much") from None
    except aiohttp.WSServerHandshakeError as refusal:
        raise _failure(f"{subject} answers {refusal.status}") from None
    except http.NETWORK_ERRORS as error:
        raise _failure(f"{subject} cannot be reached: {type(error).__name__}") from None
    except ValueError:
        raise _failure(f"{subject} has a malformed address") from None


def _parse(address: str) -> URL:
    url = URL(address.strip())
    has_login = url.raw_user is not None or url.raw_password is not None
    if len(address) > _LONGEST_ADDRESS or url.scheme not in _SCHEMES or not url.host or has_login:
        raise ValueError("no plain web address")
    return url.with_scheme(_SCHEMES[url.scheme]).with_query(None).with_fragment(None)


async def _listed_address(url: URL, private_networks: Sequence[str]) -> str | None:
    if networks := list(map(ip_network, private_networks)):
        with suppress(OSError):  # It may be a name that only a proxy knows.
            async with asyncio.timeout(SECONDS):
                loop = asyncio.get_running_loop()
                found = await loop.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
            for address in (ip_address(host) for *_, (host, *_) in found):
                if any(address in network for network in networks):
                    return str(address)
    return None


class _Redirected(Exception):
    pass


async def _refuse_redirect(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp has no other way to keep a WebSocket from following one."""
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise _Redirected
    return response


def _failure(cause: str) -> CallEnded:
    return CallEnded(Ending.LINE_FAILED, cause)

"""HTTP clients that send nothing unencrypted across the internet.

Plain http and ws reach only addresses that are not global. The address is judged as its socket is
made, so it does not matter how it was spelled, what a name resolved to before, or which redirect
led there. Of a name's several addresses, the global ones are skipped.
"""

import errno
import functools
import socket
import ssl
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import aiohttp
import httpx
from aiohttp.abc import AbstractResolver
from httpx_aiohttp import AiohttpTransport

_GLOBAL_UNICAST = ip_network("2000::/3")
_DOCUMENTATION = ip_network("2001:db8::/32")
"""Often copied from a guide into a container network."""
_NAT64 = ip_network("64:ff9b::/47")
_GKE_SERVICES = ip_network("34.118.224.0/20")
"""Google's Kubernetes gives these to a cluster's own services."""

_verdicts: ContextVar[list[bool] | None] = ContextVar("verdicts", default=None)
"""During an unencrypted request, whether each address so far was refused. aiohttp tells a socket
factory nothing of the request."""


class PlainHttpRefused(Exception):
    """Every address was global, and nothing was sent. No `OSError`, which aiohttp would wrap."""

    def advice(self, key: str) -> str:
        """The cause and the mend, for the config key that holds the address."""
        return (
            f"{key} leads to a public address over plain http, where anyone on the way could read "
            "keys and messages; give an https address that does not redirect to http, or a "
            "private one"
        )


def client_session(
    *,
    headers: Mapping[str, str] | None = None,
    middlewares: Sequence[aiohttp.ClientMiddlewareType] = (),
    resolver: AbstractResolver | None = None,
    trust: ssl.SSLContext | None = None,
    keepalive_seconds: float = 15.0,
) -> aiohttp.ClientSession:
    """Its requests may raise `PlainHttpRefused`.

    It keeps no cookies, since owners share it. It has no cap on connections, since open streams
    would use that up and stall every other request.
    """
    connector = aiohttp.TCPConnector(
        limit=0,
        keepalive_timeout=keepalive_seconds,
        resolver=resolver,
        socket_factory=_make_socket,
        ssl=trust or True,
    )
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        headers=headers,
        middlewares=[*middlewares, _guard],
    )


def httpx_transport() -> httpx.AsyncBaseTransport:
    """The same for httpx. Some of aiohttp's errors pass through it untranslated."""
    trust = _httpx_trust()
    return AiohttpTransport(
        verify=trust, client=lambda: client_session(trust=trust, keepalive_seconds=30)
    )


def is_global(address: IPv4Address | IPv6Address) -> bool:
    """Whether packets to it may cross the internet, as those of a 6to4 or Teredo tunnel do."""
    if isinstance(address, IPv4Address):
        return address.is_global and address not in _GKE_SERVICES
    if address.ipv4_mapped or address in _NAT64:
        return is_global(IPv4Address(address.packed[-4:]))
    return address in _GLOBAL_UNICAST and address not in _DOCUMENTATION


async def _guard(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp calls a middleware anew for each redirect."""
    refusals: list[bool] = []
    previous = _verdicts.set(None if request.url.scheme in ("https", "wss") else refusals)
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        # If an allowed address was tried as well, this is an outage and no mistake.
        if refusals and all(refusals):
            raise PlainHttpRefused from None
        raise
    finally:
        _verdicts.reset(previous)


def _make_socket(target: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, (host, *_) = target
    if (refusals := _verdicts.get()) is not None:
        refusals.append(is_global(_parse(host)))
        if refusals[-1]:
            # After an OSError, aiohttp goes on to the name's next address.
            raise OSError(errno.EACCES, "plain http to a global address")
    return socket.socket(family, kind, protocol)


def _parse(host: str) -> IPv4Address | IPv6Address:
    """aiohttp passes on unresolved whatever looks like an address, a mistyped one too."""
    try:
        return ip_address(host)
    except ValueError:
        raise OSError(errno.EINVAL, "a malformed address") from None


@functools.cache
def _httpx_trust() -> ssl.SSLContext:
    """Loading the certificates blocks the event loop."""
    return httpx.create_ssl_context()

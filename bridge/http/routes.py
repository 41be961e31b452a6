"""The way that a request takes: its proxy, and the addresses that it may reach.

The operator's addresses may be anywhere, but plain http reaches only those that are not global.
Anyone else's must be public, and https. An address is checked as its socket is made, so neither its
spelling nor a second DNS answer gets past. Behind a proxy the socket leads to the proxy, so the
name is looked up here first, and all of its addresses must pass.
"""

import asyncio
import errno
import socket
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import aiohttp
from yarl import URL

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_ANY_NAT64 = ip_network("64:ff9b::/47")
_DOCUMENTATION = ip_network("2001:db8::/32")
"""This range is often copied from a guide into a container network."""
_GKE_SERVICES = ip_network("34.118.224.0/20")
"""Google's Kubernetes gives these to a cluster's own services."""
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
"""Python before 3.11.10 takes most of these for global."""


class AddressRefused(Exception):
    """Nothing was sent. The message goes after the name of the address, and gives the mend."""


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


async def route(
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


def make_socket(target: aiohttp.AddrInfoType) -> socket.socket:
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

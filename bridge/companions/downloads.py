"""Fetches what a backend links to, without letting the link reach into the operator's network.

    link ─► the backend's own origin? ── yes ─► GET ─► a redirect starts again from the left
                       │ no                      ▲
                       └─► https? ─► is the address that the socket connects to public?

No request carries a credential or a cookie. No error quotes a link, which may be signed.
"""

import asyncio
import re
import socket
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import aiohttp
from aiohttp.abc import AbstractResolver
from yarl import URL

from bridge.core.media import MAX_FILE_BYTES, File
from bridge.network import PlainHttpRefused, client_session

_MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_CHUNK_BYTES = 64 * 1024
_ESCAPED = re.compile(r"[!-~]*")

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
"""Python before 3.11.10 takes most of these for global."""

_FAULTS = (
    aiohttp.ClientError,
    aiohttp.http.HttpProcessingError,
    OSError,
    ValueError,
    PlainHttpRefused,
)


class DownloadFailed(Exception):
    """The link could not, or may not, be fetched. The message is safe to log."""


@dataclass(frozen=True, slots=True)
class Downloader:
    base_url: str
    seconds: float = 30.0
    """For one download, with all its redirects."""
    max_bytes: int = MAX_FILE_BYTES
    resolver: AbstractResolver | None = None

    async def fetch(self, link: str, name: str) -> File:
        """The link may be relative to the backend's address."""
        try:
            async with asyncio.timeout(self.seconds):
                return await self._follow(link, name)
        except _FAULTS as error:
            # Not chained, since aiohttp's errors quote the link.
            raise DownloadFailed(type(error).__name__) from None

    async def _follow(self, link: str, name: str) -> File:
        url = home = URL(self.base_url)
        is_home = True
        for _ in range(1 + _MOST_REDIRECTS):
            # A signed link works only as it was spelled, so it is escaped only where it must be.
            url = url.join(URL(link, encoded=_ESCAPED.fullmatch(link) is not None))
            # Once away, always away: a stranger must not steer us back into a private backend.
            is_home = is_home and _origin(url) == _origin(home)
            _check(url, is_home)
            async with (
                self._client(is_home) as client,
                client.get(url, allow_redirects=False) as response,
            ):
                if response.status not in _REDIRECTS or "Location" not in response.headers:
                    return File(name, response.content_type, await self._read(response))
                link = response.headers["Location"]
        raise DownloadFailed("too many redirects")

    def _client(self, is_home: bool) -> aiohttp.ClientSession:
        """One for each request, so that no cookie or connection passes to the next."""
        headers = {"User-Agent": "dailiao"}
        if is_home:
            return client_session(headers=headers, resolver=self.resolver)
        connector = aiohttp.TCPConnector(resolver=self.resolver, socket_factory=_public_socket)
        return aiohttp.ClientSession(connector=connector, headers=headers)

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        if response.status != 200:
            raise DownloadFailed(f"status {response.status}")
        body = bytearray()
        # These chunks are decompressed, so a small body that swells meets the cap too.
        async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
            body += chunk
            if len(body) > self.max_bytes:
                raise DownloadFailed("too large")
        return bytes(body)


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not (address.is_multicast or address in _PROTOCOL_ASSIGNMENTS)
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    return address in _GLOBAL_UNICAST and address.is_global and address.sixtofour is None


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.raw_host, url.port


def _check(url: URL, is_home: bool) -> None:
    if url.raw_user is not None or url.raw_password is not None:
        raise DownloadFailed("the link holds a login")
    if not is_home and url.scheme != "https":
        raise DownloadFailed("neither the backend nor https")


def _public_socket(target: aiohttp.AddrInfoType) -> socket.socket:
    """Judges the very address to be connected to: a name may resolve otherwise a second time."""
    family, kind, protocol, _, (host, *_) = target
    if not is_public(ip_address(host)):
        raise DownloadFailed("not a public address")
    return socket.socket(family, kind, protocol)

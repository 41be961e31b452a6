"""Every outgoing connection: its proxy, its CAs, the addresses that it may reach, and its limits.

stream (httpx) ───────────┐
fetch, WebSockets ────────┼─► session (aiohttp) ─► choose the proxy ─► check the address
download ─► fetch ────────┘
"""

from bridge.http.clients import (
    NETWORK_ERRORS,
    Response,
    TooLarge,
    fetch,
    fits_in_a_header,
    read,
    redirect_target,
    session,
    stream,
    streaming_client,
)
from bridge.http.downloads import BadStatus, DownloadFailed, FileTooLarge, LinkRefused, download
from bridge.http.event_streams import OVERSIZED, has_events, read_events, read_small_events
from bridge.http.routes import AddressRefused

__all__ = [
    "NETWORK_ERRORS",
    "OVERSIZED",
    "AddressRefused",
    "BadStatus",
    "DownloadFailed",
    "FileTooLarge",
    "LinkRefused",
    "Response",
    "TooLarge",
    "download",
    "fetch",
    "fits_in_a_header",
    "has_events",
    "read",
    "read_events",
    "read_small_events",
    "redirect_target",
    "session",
    "stream",
    "streaming_client",
]

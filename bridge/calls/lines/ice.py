"""The addresses that a call may reach: the caller's candidates, and the TURN servers.

Each is parsed here and written anew, so the media process never reads what was not checked.
"""

import asyncio
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from bridge.calls.protocol import CallEnded
from bridge.core.calls import Ending
from bridge.core.wire import Json, text_at, texts_at
from bridge.http.routes import is_public

MOST_CANDIDATES = 32
MOST_TURN_SERVERS = 3
"""That are tried, one after the other. A dead one takes five seconds."""
MOST_URIS = 16

_CANDIDATE = re.compile(
    r"(?:a=)?candidate:(?P<foundation>[\w+/]{1,32}) 1 (?P<protocol>udp|tcp) (?P<priority>\d{1,10}) "
    r"(?P<host>[\da-f.:]{2,45}) (?P<port>\d{1,5}) typ (?P<type>host|srflx|relay)(?: |$)",
    re.ASCII | re.IGNORECASE,
)
SERVER_URI = re.compile(
    r"(?P<scheme>stun|turns?):(?P<host>[a-z\d.-]{1,253})"
    r"(?P<rest>(?::\d{1,5})?(?:\?transport=(?:udp|tcp))?)",
    re.ASCII,
)


def is_allowed(address: IPv4Address | IPv6Address, private_networks: Sequence[str]) -> bool:
    return is_public(address) or any(address in ip_network(each) for each in private_networks)


@dataclass(frozen=True, slots=True)
class Candidate:
    foundation: str
    protocol: str
    priority: int
    ip: str
    port: int
    type: str


def allowed_candidate(line: str, private_networks: Sequence[str]) -> Candidate | None:
    """A name is dropped, unresolved."""
    if not (found := _CANDIDATE.match(line.strip())):
        return None
    try:
        address, port = ip_address(found["host"]), int(found["port"])
    except ValueError:
        return None
    if not (0 < port < 2**16 and is_allowed(address, private_networks)):
        return None
    protocol, kind = found["protocol"].lower(), found["type"].lower()
    priority = min(int(found["priority"]), 2**31 - 1)
    return Candidate(found["foundation"], protocol, priority, str(address), port, kind)


class Candidates:
    """Those of a legacy caller's that are UDP, allowed and new."""

    def __init__(self, private_networks: Sequence[str]) -> None:
        self._private_networks = private_networks
        self._seen: set[tuple[str, int]] = set()
        self.accepted: asyncio.Queue[Json] = asyncio.Queue(MOST_CANDIDATES)

    def add(self, line: str) -> None:
        if len(self._seen) >= MOST_CANDIDATES:
            return
        found = allowed_candidate(line, self._private_networks)
        if found and found.protocol == "udp" and (found.ip, found.port) not in self._seen:
            self._seen.add((found.ip, found.port))
            keys = ("foundation", "priority", "ip", "port", "type")
            self.accepted.put_nowait({key: getattr(found, key) for key in keys})

    def take_from(self, sdp: str) -> str:
        """The description without its candidates.

        Their end goes too, so that a caller with no usable one can still reach us.
        """
        kept = []
        for line in sdp.splitlines():
            if "candidate" in line.lower():
                self.add(line)
            else:
                kept.append(f"{line}\r\n")
        return "".join(kept)


async def turn_servers(
    offered: Json, private_networks: Sequence[str], *, is_operators: bool
) -> list[Json]:
    """From a homeserver's answer, in its order. Empty if it has none.

    An owner's own homeserver is not trusted to name any address. Its servers are looked up here and
    then reached by number, which rules out those that need TLS.
    """
    uris = [uri.lower() for uri in texts_at(offered, "uris") if uri.lower().startswith("turn")]
    usable: list[str] = []
    for found in filter(None, map(SERVER_URI.fullmatch, uris[:MOST_URIS])):
        if is_operators:
            usable.append(found[0])
        elif found["scheme"] == "turn" and (uri := await by_number(found, private_networks)):
            usable.append(uri)
        if len(usable) == MOST_TURN_SERVERS:
            break
    if uris and not usable:
        raise CallEnded(Ending.LINE_FAILED, "none of the homeserver's TURN servers may be used")
    login = {key: text_at(offered, key) for key in ("username", "password")}
    return [{"uri": uri, **login} for uri in usable]


async def by_number(uri: re.Match[str], private_networks: Sequence[str]) -> str | None:
    """A `SERVER_URI` with an allowed address for its name. aiortc cannot read one of IPv6."""
    for address in await look_up(uri["host"], socket.AF_INET):
        if is_allowed(address, private_networks):
            return f"{uri['scheme']}:{address}{uri['rest']}"
    return None


async def look_up(host: str, family: int = socket.AF_UNSPEC) -> list[IPv4Address | IPv6Address]:
    with suppress(OSError, UnicodeError):
        found = await asyncio.get_running_loop().getaddrinfo(host, None, family=family)
        return [ip_address(address) for *_, (address, *_) in found]
    return []

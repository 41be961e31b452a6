"""The addresses that a legacy call may reach: the caller's candidates, and the TURN servers.

Each is parsed here and written anew, so the media process never reads what was not checked.
"""

import asyncio
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from bridge.calls.protocol import CallEnded
from bridge.core.calls import Ending
from bridge.core.wire import Json, text_at, texts_at
from bridge.http.routes import is_public

MOST_CANDIDATES = 32
MOST_TURN_SERVERS = 3
"""That are tried, one after the other. A dead one takes five seconds."""

_MOST_URIS = 16
_CANDIDATE = re.compile(
    r"(?:a=)?candidate:(?P<foundation>[\w+/]{1,32}) 1 udp (?P<priority>\d{1,10}) "
    r"(?P<host>[\da-f.:]{2,45}) (?P<port>\d{1,5}) typ (?P<type>host|srflx|relay)(?: |$)",
    re.ASCII | re.IGNORECASE,
)
_TURN = re.compile(
    r"(?P<scheme>turns?):(?P<host>[a-z\d.-]{1,253})(?P<rest>(?::\d{1,5})?(?:\?transport=(?:udp|tcp))?)",
    re.ASCII,
)


def is_allowed(address: IPv4Address | IPv6Address, private_networks: Sequence[str]) -> bool:
    return is_public(address) or any(address in ip_network(each) for each in private_networks)


class Candidates:
    """Those of a caller's that are UDP, allowed and new. A name is dropped, unresolved."""

    def __init__(self, private_networks: Sequence[str]) -> None:
        self._private_networks = private_networks
        self._seen: set[tuple[IPv4Address | IPv6Address, int]] = set()
        self.accepted: asyncio.Queue[Json] = asyncio.Queue(MOST_CANDIDATES)

    def add(self, line: str) -> None:
        if len(self._seen) >= MOST_CANDIDATES or not (found := _CANDIDATE.match(line.strip())):
            return
        try:
            address, port = ip_address(found["host"]), int(found["port"])
        except ValueError:
            return
        is_new = (address, port) not in self._seen
        if is_new and 0 < port < 2**16 and is_allowed(address, self._private_networks):
            self._seen.add((address, port))
            self.accepted.put_nowait(
                {
                    "foundation": found["foundation"],
                    "priority": min(int(found["priority"]), 2**31 - 1),
                    "ip": str(address),
                    "port": port,
                    "type": found["type"].lower(),
                }
            )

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
    for found in filter(None, map(_TURN.fullmatch, uris[:_MOST_URIS])):
        if is_operators:
            usable.append(found[0])
        elif found["scheme"] == "turn":
            addresses = await _look_up(found["host"])
            allowed = [each for each in addresses if is_allowed(each, private_networks)]
            usable += [f"turn:{each}{found['rest']}" for each in allowed[:1]]
        if len(usable) == MOST_TURN_SERVERS:
            break
    if uris and not usable:
        raise CallEnded(Ending.LINE_FAILED, "none of the homeserver's TURN servers may be used")
    login = {key: text_at(offered, key) for key in ("username", "password")}
    return [{"uri": uri, **login} for uri in usable]


async def _look_up(host: str) -> list[IPv4Address]:
    """aiortc cannot read a TURN address with an IPv6 number in it."""
    with suppress(OSError, UnicodeError):
        found = await asyncio.get_running_loop().getaddrinfo(host, None, family=socket.AF_INET)
        return [IPv4Address(address) for *_, (address, *_) in found]
    return []

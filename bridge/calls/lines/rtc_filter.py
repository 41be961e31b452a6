"""The addresses that a LiveKit server names, held to the rule of `ice.py`.

libwebrtc probes whatever it is told of. So each message is parsed here and written anew, without
what is not allowed, and without the fields that we do not know.
"""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress

from google.protobuf.message import DecodeError
from livekit.protocol import rtc

from bridge.calls.lines import ice
from bridge.core.wire import count_at, parse_object, text_at

LOOKUP_SECONDS = 2.0
"""For all the names in a message, which waits for them."""


class SignalFilter:
    """For what the server says in one connection."""

    def __init__(self, private_networks: Sequence[str]) -> None:
        self._private_networks = private_networks
        self._seen: set[tuple[str, int]] = set()
        self._has_named_servers = False

    async def checked(self, data: bytes) -> bytes | None:
        """None if nothing of it may pass. Raises `ValueError` if it is no message."""
        try:
            message = rtc.SignalResponse.FromString(data)
        except DecodeError:
            raise ValueError("no signalling message") from None
        message.DiscardUnknownFields()
        match message.WhichOneof("message"):
            case None:
                return None
            case "join":
                message.join.ClearField("alternative_url")  # It would lead around the tunnel.
                await self._check_servers(message.join)
            case "reconnect":
                await self._check_servers(message.reconnect)
            case "leave":
                message.leave.ClearField("regions")  # So would these.
            case "offer":
                message.offer.sdp = self._description(message.offer.sdp)
            case "answer":
                message.answer.sdp = self._description(message.answer.sdp)
            case "trickle":
                init = parse_object(message.trickle.candidateInit.encode())
                if not (candidate := self._candidate(text_at(init, "candidate"))):
                    return None
                mid, index = text_at(init, "sdpMid"), count_at(init, "sdpMLineIndex") or 0
                message.trickle.candidateInit = json.dumps(
                    {"candidate": candidate, "sdpMid": mid, "sdpMLineIndex": index}
                )
        return bytes(message.SerializeToString())

    def _description(self, sdp: str) -> str:
        kept = []
        for line in sdp.splitlines():
            if "candidate" not in line.lower():
                kept.append(f"{line}\r\n")
            elif candidate := self._candidate(line):
                kept.append(f"a={candidate}\r\n")
        return "".join(kept)

    def _candidate(self, line: str) -> str | None:
        """TCP is the way in where UDP is blocked. Only a passive candidate can be connected to."""
        found = ice.allowed_candidate(line, self._private_networks)
        if not found or (found.protocol == "tcp" and " tcptype passive" not in line):
            return None
        if len(self._seen) < ice.MOST_CANDIDATES:
            self._seen.add((found.ip, found.port))
        if (found.ip, found.port) not in self._seen:
            return None
        return (
            f"candidate:{found.foundation} 1 {found.protocol} {found.priority} {found.ip} "
            f"{found.port} typ {found.type}{' tcptype passive' if found.protocol == 'tcp' else ''}"
        )

    async def _check_servers(self, message: rtc.JoinResponse | rtc.ReconnectResponse) -> None:
        """A connection names them once. More would let slow names occupy the resolver's threads."""
        named = [(server, uri) for server in message.ice_servers for uri in server.urls]
        most = 0 if self._has_named_servers else ice.MOST_URIS
        self._has_named_servers, kept = True, []
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOKUP_SECONDS):
                for server, uri in named[:most]:
                    if allowed := await self._server(uri):
                        name, password = server.username, server.credential
                        kept.append(
                            rtc.ICEServer(urls=[allowed], username=name, credential=password)
                        )
        message.ClearField("ice_servers")
        message.ice_servers.extend(kept)

    async def _server(self, uri: str) -> str | None:
        """TLS needs the name, so `turns:` keeps it if all of its addresses are allowed."""
        if not (found := ice.SERVER_URI.fullmatch(uri.lower())):
            return None
        if found["scheme"] != "turns":
            return await ice.by_number(found, self._private_networks)
        addresses = await ice.look_up(found["host"])
        verdicts = [ice.is_allowed(each, self._private_networks) for each in addresses]
        return found[0] if verdicts and all(verdicts) else None

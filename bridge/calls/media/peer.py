"""The endpoint of a legacy call: one WebRTC connection, straight to the caller or through TURN.

It reaches whatever address it is given. `lines/ice.py` has checked each.
"""

import asyncio
import time
from contextlib import suppress
from fractions import Fraction

import av
from aiortc import (
    MediaStreamTrack,
    RTCConfiguration,
    RTCIceCandidate,
    RTCIceServer,
    RTCIceTransportPolicy,
    RTCPeerConnection,
    RTCRtpTransceiver,
    RTCSessionDescription,
)
from aiortc.mediastreams import MediaStreamError

from bridge.calls.media.endpoint import FRAME_SAMPLES, RATE, Endpoint, Host, MediaFailed
from bridge.calls.media.sounds import Converter, frame_of
from bridge.core.wire import Json

CONNECT_SECONDS = 20.0
VANISHED_SECONDS = 10.0
"""Without a packet. A caller who hangs up stops sending too, and their hangup comes sooner."""

_MOST_SECTIONS = 6
_POLL_SECONDS = 0.02
_BAD_OFFER = "the caller's offer could not be used"


def create(host: Host) -> Endpoint:
    return Peer(host)


class _Voice(MediaStreamTrack):
    kind = "audio"

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host, self._samples = host, 0

    async def recv(self) -> av.AudioFrame:
        frame = frame_of(await self._host.next_frame(), RATE)
        frame.pts, frame.time_base = self._samples, Fraction(1, RATE)
        self._samples += FRAME_SAMPLES
        return frame


class Peer:
    _audio: RTCRtpTransceiver

    def __init__(self, host: Host) -> None:
        self._host = host
        self._connection: RTCPeerConnection | None = None
        self._heard_at = time.monotonic()

    async def request(self, name: str, data: Json) -> Json:
        if name == "answer":
            return await self._answer(data["sdp"], data["servers"])
        assert self._connection, "the answer comes first"
        if name == "renegotiate":
            return await self._describe(self._connection, data["sdp"])
        if name == "candidate":
            candidate = RTCIceCandidate(component=1, protocol="udp", **data)
            await self._audio.receiver.transport.transport.addRemoteCandidate(candidate)
        elif name == "connected":
            await self._connect(self._connection)
        return {}

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def _answer(self, offer: str, servers: list[Json]) -> Json:
        """aiortc uses one TURN server, and a dead one shows only in a lack of candidates."""
        for configuration in map(_through, servers) if servers else [_directly()]:
            self._connection = RTCPeerConnection(configuration)
            answer = await self._describe(self._connection, offer)
            if "a=candidate:" in answer["sdp"]:
                return answer
            await self._connection.close()
        if servers:
            raise MediaFailed("the homeserver's TURN server did not answer, or refused us")
        raise MediaFailed("the homeserver has no TURN server, and the bridge has no address")

    async def _describe(self, connection: RTCPeerConnection, offer: str) -> Json:
        if offer.count("\nm=") > _MOST_SECTIONS:  # Each can take a socket.
            raise MediaFailed(_BAD_OFFER)
        try:
            await connection.setRemoteDescription(RTCSessionDescription(offer, "offer"))
        except Exception:  # aiortc's parser raises whatever it stumbles on.
            raise MediaFailed(_BAD_OFFER) from None
        transceivers = connection.getTransceivers()
        if not (audio := next((each for each in transceivers if each.kind == "audio"), None)):
            raise MediaFailed(_BAD_OFFER)
        self._audio = audio
        if not audio.sender.track:
            connection.addTrack(_Voice(self._host))
        for other in (each for each in transceivers if each is not audio):
            other.direction = "inactive"  # Or else each picture would be decoded.
        await connection.setLocalDescription(await connection.createAnswer())
        return {"sdp": connection.localDescription.sdp}

    async def _connect(self, connection: RTCPeerConnection) -> None:
        deadline = time.monotonic() + CONNECT_SECONDS
        while self._audio.receiver.transport.state != "connected":
            if time.monotonic() > deadline or connection.connectionState in ("failed", "closed"):
                raise MediaFailed("no path to the caller was found")
            await asyncio.sleep(_POLL_SECONDS)
        self._heard_at = time.monotonic()
        self._host.start(self._listen())
        self._host.start(self._watch())

    async def _listen(self) -> None:
        converter = Converter(RATE)
        with suppress(MediaStreamError):
            while track := self._audio.receiver.track:
                frame = await track.recv()
                assert isinstance(frame, av.AudioFrame), "it is an audio track"
                self._heard_at = time.monotonic()
                self._host.hear(converter.convert(frame))

    async def _watch(self) -> None:
        """A caller who vanishes sends no hangup, and aiortc would wait for half a minute."""
        while time.monotonic() - self._heard_at < VANISHED_SECONDS:
            await asyncio.sleep(1)
            if self._audio.currentDirection != "sendrecv":  # On hold, nothing need come.
                self._heard_at = time.monotonic()
        raise MediaFailed("nothing more came from the caller")


def _through(server: Json) -> RTCConfiguration:
    """With the relay policy, the caller learns no address of ours."""
    turn = RTCIceServer(server["uri"], server["username"], server["password"])
    return RTCConfiguration(iceServers=[turn], iceTransportPolicy=RTCIceTransportPolicy.RELAY)


def _directly() -> RTCConfiguration:
    return RTCConfiguration(iceServers=[])  # Without a list, aiortc asks Google's STUN server.

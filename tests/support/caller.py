"""Someone who places a legacy call: aiortc, through the homeserver's TURN server alone."""

import asyncio
import subprocess
import time
from contextlib import suppress
from fractions import Fraction
from functools import cache
from uuid import uuid4

from aiortc import (
    MediaStreamTrack,
    RTCConfiguration,
    RTCIceServer,
    RTCIceTransportPolicy,
    RTCPeerConnection,
    RTCSessionDescription,
)
from aiortc.mediastreams import MediaStreamError

from bridge.calls.media.endpoint import FRAME_BYTES, FRAME_SAMPLES, RATE
from bridge.calls.media.sounds import Converter, decode, frame_of, peak
from tests.support.waiting import PATIENCE, eventually

_AUDIBLE = 500
_PAUSE_FRAMES = 10
"""Of silence, after which a sound has stopped."""


@cache
def spoken(words):
    """Mono PCM16 at 48 kHz, with no silence around it. A tone would not pass for speech."""
    command = ["espeak-ng", "--stdout", "-v", "en-us", words]
    pcm = decode(subprocess.run(command, capture_output=True, check=True).stdout)
    starts = range(0, len(pcm), FRAME_BYTES)
    loud = [at for at in starts if peak(pcm[at : at + FRAME_BYTES]) > _AUDIBLE]
    return pcm[loud[0] : loud[-1] + FRAME_BYTES]


class Microphone(MediaStreamTrack):
    kind = "audio"

    def __init__(self):
        super().__init__()
        self.unsaid = bytearray()
        self.began_at = self.ended_at = None
        self._frames = 0
        self.started_at = None
        """Moving it on holds frames back, and moving it back sends them as fast as can be."""

    async def recv(self):
        self.started_at = self.started_at or time.monotonic()
        await asyncio.sleep(
            self.started_at + self._frames * FRAME_SAMPLES / RATE - time.monotonic()
        )
        if pcm := bytes(self.unsaid[:FRAME_BYTES]):
            del self.unsaid[:FRAME_BYTES]
            self.began_at, self.ended_at = self.began_at or time.monotonic(), time.monotonic()
        frame = frame_of(pcm.ljust(FRAME_BYTES, b"\0"), RATE)
        frame.pts, frame.time_base = self._frames * FRAME_SAMPLES, Fraction(1, RATE)
        self._frames += 1
        return frame


class Caller:
    """One call of a `Person` or an `Element`, within `async with`. Times are `time.monotonic`."""

    def __init__(self, person, room, *, version="1"):
        self.person, self.room = person, room
        self.heard = bytearray()
        """All that came, as mono PCM16 at 48 kHz."""
        self.starts, self.stops = [], []
        """When each of the far side's sounds began, and when each was last heard."""
        self.microphone = Microphone()
        self._ours = {"call_id": uuid4().hex, "version": version}
        self._ours |= {"party_id": "CALLER"} if version else {}
        self._listening = None

    async def __aenter__(self):
        turn = await self.person.call("GET", "/voip/turnServer")
        server = RTCIceServer(turn["uris"], turn["username"], turn["password"])
        self.connection = RTCPeerConnection(
            RTCConfiguration([server], iceTransportPolicy=RTCIceTransportPolicy.RELAY)
        )
        self.connection.addTrack(self.microphone)
        return self

    async def __aexit__(self, *_):
        await self.connection.close()
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])

    async def call(self):
        """Ring, and return once the call is connected."""
        await self.ring()
        await self.connect()

    async def ring(self, **fields):
        await self.send("m.call.invite", offer=await self._offer(), lifetime=60_000, **fields)

    async def connect(self):
        answer = (await self.gets("m.call.answer"))["content"]
        if self._ours["version"]:
            await self.send("m.call.select_answer", selected_party_id=answer["party_id"])
        await self.connection.setRemoteDescription(RTCSessionDescription(**answer["answer"]))
        self._listening = asyncio.create_task(self._listen())
        await eventually(lambda: self.connection.connectionState == "connected")

    async def hang_up(self):
        await self.send("m.call.hangup", reason="user_hangup")
        await self.connection.close()

    async def say(self, sound):
        """Words, or PCM as `spoken` gives it. Returns when it began and when it ended."""
        pcm = await asyncio.to_thread(spoken, sound) if isinstance(sound, str) else sound
        self.microphone.began_at = None
        self.microphone.unsaid += pcm
        await eventually(lambda: not self.microphone.unsaid)
        return self.microphone.began_at, self.microphone.ended_at

    async def hears_sound(self, after=0):
        """When the first sound after that time began."""
        return await eventually(lambda: next((at for at in self.starts if at > after), None))

    async def hears_silence(self):
        """When the latest sound stopped, once there has been one and it has."""
        await eventually(lambda: self.starts and len(self.stops) == len(self.starts))
        return self.stops[-1]

    async def send(self, kind, **fields):
        await self.person.send(self.room, kind, self._ours | fields)

    def got(self, kind=None):
        """The others' events of this call."""
        return [
            event
            for event in self.person.timelines[self.room]
            if event["content"].get("call_id") == self._ours["call_id"]
            and event["sender"] != self.person.id
            and kind in (None, event["type"])
        ]

    async def gets(self, kind):
        return (await self.person.until(lambda: self.got(kind), PATIENCE))[0]

    async def _offer(self):
        await self.connection.setLocalDescription(await self.connection.createOffer())
        return {"type": "offer", "sdp": self.connection.localDescription.sdp}

    async def _listen(self):
        track, converter = self.connection.getReceivers()[0].track, Converter(RATE)
        quiet_frames, loud_at = _PAUSE_FRAMES, None
        with suppress(MediaStreamError):
            while True:
                self.heard += (pcm := converter.convert(await track.recv()))
                if peak(pcm) > _AUDIBLE:
                    loud_at = time.monotonic()
                    if quiet_frames >= _PAUSE_FRAMES:
                        self.starts.append(loud_at)
                    quiet_frames = 0
                elif (quiet_frames := quiet_frames + 1) == _PAUSE_FRAMES:
                    self.stops.append(loud_at)

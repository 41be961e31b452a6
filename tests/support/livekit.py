"""A stand-in for a LiveKit server, and for the JWT service that MatrixRTC puts in front of one.

    client ─ publisher connection ─► stand-in ─ subscriber connection ─► client

It speaks LiveKit's signalling, and forwards Opus frames unread, so that frame encryption runs from
client to client. It forwards data packets too. It lists a video track, but takes no video, and it
cannot resume a connection.

Its HTTP side is on loopback. It takes a participant only under `tests/support/isolated`, since
the clients bind and probe every interface that they find.
"""

import asyncio
import json
import secrets
import time
from base64 import urlsafe_b64encode
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count
from socket import if_nameindex
from unittest import mock

import aiohttp
import av
from aiohttp import web
from aiortc import (
    MediaStreamTrack,
    RTCBundlePolicy,
    RTCConfiguration,
    RTCPeerConnection,
    RTCSessionDescription,
)
from aiortc.codecs import get_decoder
from aiortc.mediastreams import MediaStreamError
from livekit.protocol import models, rtc

from tests.support.waiting import eventually

NETWORKS = ["127.0.0.1/32", "10.99.0.1/32"]
"""For `calls.private_networks`: the stand-in's HTTP side, and its media."""

_VERSION = "1.9.0"
_LIBWEBRTC_OPUS = 111
_numbers = count(1)


class _Undecoded:
    def decode(self, frame):
        packet = av.Packet(frame.data)
        packet.pts, packet.time_base = frame.timestamp, Fraction(1, 48000)
        return [packet]


def _decoder_for(codec):
    """aiortc can send encoded frames, but not receive them. Its own calls use another number."""
    return _Undecoded() if codec.payloadType == _LIBWEBRTC_OPUS else get_decoder(codec)


class _Forwarded(MediaStreamTrack):
    kind = "audio"

    def __init__(self):
        super().__init__()
        self.packets = asyncio.Queue(25)

    async def recv(self):
        return await self.packets.get()


@dataclass(eq=False)
class Track:
    info: models.TrackInfo
    frames: list[bytes] = field(default_factory=list)
    """As the server sees them."""
    listeners: dict[str, _Forwarded] = field(default_factory=dict)
    """By identity."""


def _connection():
    return RTCPeerConnection(RTCConfiguration([], bundlePolicy=RTCBundlePolicy.MAX_BUNDLE))


class Participant:
    """The clients' ICE candidates are ignored: their checks reach us, and show their address."""

    def __init__(self, identity, room, socket, *, subscribes_to_all):
        self.identity, self.tracks = identity, []
        self._room, self._socket, self._subscribes_to_all = room, socket, subscribes_to_all
        self._sid, self._state = f"PA_{next(_numbers)}", models.ParticipantInfo.ACTIVE
        self._publisher, self._subscriber = _connection(), _connection()
        self._incoming = asyncio.Queue()
        self._publisher.on("track", lambda t: t.kind == "audio" and self._incoming.put_nowait(t))
        self._publisher.on("datachannel", lambda channel: channel.on("message", self._pass_on))
        self._subscriber.createDataChannel("_lossy")
        self._data, self._unsent = self._subscriber.createDataChannel("_reliable"), []
        self._data.on("open", self._send_data)
        self._negotiating, self._answers = asyncio.Lock(), asyncio.Queue()
        self._stream_names, self._tasks = {}, set()

    @property
    def info(self):
        return models.ParticipantInfo(
            sid=self._sid,
            identity=self.identity,
            state=self._state,
            version=next(_numbers),
            tracks=[track.info for track in self.tracks],
            permission={"can_publish": True, "can_subscribe": True, "can_publish_data": True},
        )

    @property
    def _others(self):
        return [each for each in self._room.values() if each is not self]

    async def serve(self, room_name):
        self._room[self.identity] = self
        try:
            await self._join(room_name)
            async for message in self._socket:
                await self._handle(rtc.SignalRequest.FromString(message.data))
        finally:
            if self._room.get(self.identity) is self:
                del self._room[self.identity]
            self._state = models.ParticipantInfo.DISCONNECTED
            await self._announce()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(self._publisher.close(), self._subscriber.close())

    async def remove(self):
        """As a server's admin would."""
        reason, action = models.PARTICIPANT_REMOVED, rtc.LeaveRequest.DISCONNECT
        await self._say(leave={"reason": reason, "action": action})
        await self._socket.close()

    async def _join(self, room_name):
        await self._say(
            join=rtc.JoinResponse(
                room={"sid": "RM_1", "name": room_name},
                participant=self.info,
                other_participants=[each.info for each in self._others],
                subscriber_primary=True,
                fast_publish=True,
                ping_interval=5,
                ping_timeout=60,
                server_version=_VERSION,
                server_info={"version": _VERSION, "protocol": 16},
                enabled_publish_codecs=[{"mime": "audio/opus"}, {"mime": "video/VP8"}],
            )
        )
        await self._announce()
        self._spawn(self._offer())
        if self._subscribes_to_all:
            self._subscribe([track.info.sid for each in self._others for track in each.tracks])

    async def _handle(self, request):
        match request.WhichOneof("message"):
            case "offer":
                await self._answer(request.offer)
            case "answer":
                self._answers.put_nowait(RTCSessionDescription(request.answer.sdp, "answer"))
            case "add_track":
                await self._publish(request.add_track)
            case "subscription" if request.subscription.subscribe:
                wanted = [request.subscription, *request.subscription.participant_tracks]
                self._subscribe([sid for each in wanted for sid in each.track_sids])
            case "mute":
                for track in (each for each in self.tracks if each.info.sid == request.mute.sid):
                    track.info.muted = request.mute.muted
                await self._announce()
            case "ping_req":
                sent, now = request.ping_req.timestamp, round(time.time() * 1000)
                await self._say(pong_resp={"last_ping_timestamp": sent, "timestamp": now})
            case "ping":
                await self._say(pong=request.ping)
            case "leave":
                await self._socket.close()

    async def _answer(self, offer):
        await self._publisher.setRemoteDescription(RTCSessionDescription(offer.sdp, "offer"))
        for transceiver in self._publisher.getTransceivers():
            transceiver.direction = "recvonly" if transceiver.kind == "audio" else "inactive"
        await self._publisher.setLocalDescription()
        sdp = self._publisher.localDescription.sdp
        await self._say(answer={"type": "answer", "sdp": sdp, "id": offer.id})

    async def _publish(self, request):
        copied = ("type", "name", "source", "muted", "encryption")
        info = models.TrackInfo(
            sid=f"TR_{next(_numbers)}",
            mime_type="audio/opus" if request.type == models.AUDIO else "video/VP8",
            **{name: getattr(request, name) for name in copied},
        )
        self.tracks.append(track := Track(info))
        if info.type == models.AUDIO:
            self._spawn(self._forward(track))
        await self._say(track_published={"cid": request.cid, "track": info})
        await self._announce()
        for each in self._others:
            if each._subscribes_to_all:
                each._subscribe([info.sid])

    async def _forward(self, track):
        """Audio tracks are negotiated in the order in which they were announced."""
        incoming = await self._incoming.get()
        with suppress(MediaStreamError):
            while True:
                packet = await incoming.recv()
                track.frames.append(bytes(packet))
                for listener in track.listeners.values():
                    if listener.packets.full():
                        listener.packets.get_nowait()
                    listener.packets.put_nowait(packet)

    def _subscribe(self, sids):
        for sender in self._others:
            for track in sender.tracks:
                if track.info.sid in sids and self.identity not in track.listeners:
                    track.listeners[self.identity] = _Forwarded()
                    if track.info.type == models.AUDIO:
                        self._spawn(self._offer(sender, track))

    async def _offer(self, sender=None, track=None):
        async with self._negotiating:
            if track:
                # aiortc never starts a track that is negotiated during the DTLS handshake.
                await eventually(lambda: self._subscriber.sctp.transport.state == "connected")
                forwarded, sid = track.listeners[self.identity], track.info.sid
                self._subscriber.addTransceiver(forwarded, "sendonly")
                self._stream_names[forwarded.id] = f"msid:{sender._sid}|{sid} {sid}"
            await self._subscriber.setLocalDescription()
            sdp = "\r\n".join(
                map(self._renamed, self._subscriber.localDescription.sdp.split("\r\n"))
            )
            await self._say(offer={"type": "offer", "sdp": sdp, "id": next(_numbers)})
            await self._subscriber.setRemoteDescription(await self._answers.get())
        if track:
            await sender._say(track_subscribed={"track_sid": track.info.sid})

    def _renamed(self, line):
        """A client learns whose a track is from the name of its stream."""
        start, _, names = line.partition("msid:")
        return start + self._stream_names[names.split()[1]] if names else line

    def _pass_on(self, data):
        packet = models.DataPacket.FromString(data)
        packet.participant_identity, packet.participant_sid = self.identity, self._sid
        for each in self._others:
            if each.identity in (packet.destination_identities or [each.identity]):
                each._unsent.append(packet.SerializeToString())
                each._send_data()

    def _send_data(self):
        while self._unsent and self._data.readyState == "open":
            self._data.send(self._unsent.pop(0))

    async def _announce(self):
        for each in self._others:
            await each._say(update={"participants": [self.info]})

    async def _say(self, **message):
        with suppress(ConnectionError):
            await self._socket.send_bytes(rtc.SignalResponse(**message).SerializeToString())

    def _spawn(self, work):
        self._tasks.add(asyncio.create_task(work))


class LiveKit:
    """`url` is the server's address, and `service_url` that of the JWT service.

    The service asks `homeserver` whose an OpenID token is, as the real one does.
    """

    def __init__(self, homeserver=None, port=0):
        self._port = port
        self.rooms = {}
        """Who is in each room, by identity."""
        self._homeserver, self._grants, self._stack = homeserver, {}, AsyncExitStack()

    async def __aenter__(self):
        app = web.Application()
        app.on_response_prepare.append(_allow_any_origin)
        app.add_routes([web.get("/rtc", self._connect), web.route("*", "/sfu/get", self._grant)])
        app.router.add_get("/rtc/validate", self._validate)
        self._stack.enter_context(mock.patch("aiortc.rtcrtpreceiver.get_decoder", _decoder_for))
        await (runner := web.AppRunner(app, shutdown_timeout=2)).setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", self._port).start()
        port = runner.addresses[0][1]
        self.url, self.service_url = f"ws://127.0.0.1:{port}", f"http://127.0.0.1:{port}"
        return self

    async def __aexit__(self, *_):
        for participant in [each for room in self.rooms.values() for each in room.values()]:
            await participant.remove()
        await self._stack.aclose()

    def token(self, identity, room="room"):
        """Clients read its claims. Only the tokens that were made here are taken."""
        video = {"room": room, "roomJoin": True}
        claims = {"sub": identity, "exp": round(time.time()) + 3600, "video": video}
        parts = (json.dumps(each).encode() for each in ({"alg": "HS256", "typ": "JWT"}, claims))
        encoded = (urlsafe_b64encode(each).decode().rstrip("=") for each in parts)
        token = ".".join([*encoded, secrets.token_urlsafe()])
        self._grants[token] = identity, room
        return token

    def _granted(self, request):
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if grant := self._grants.get(request.query.get("access_token", bearer)):
            return grant
        raise web.HTTPUnauthorized

    async def _validate(self, request):
        self._granted(request)
        return web.Response(text="success")

    async def _connect(self, request):
        assert "isolated0" in dict(if_nameindex()).values(), "run under tests/support/isolated"
        identity, name = self._granted(request)
        await (socket := web.WebSocketResponse()).prepare(request)
        to_all = request.query.get("auto_subscribe", "1") in ("1", "true")
        room = self.rooms.setdefault(name, {})
        await Participant(identity, room, socket, subscribes_to_all=to_all).serve(name)
        return socket

    async def _grant(self, request):
        if request.method == "OPTIONS":
            return web.Response()
        body = await request.json()
        url = f"{self._homeserver}/_matrix/federation/v1/openid/userinfo"
        query = {"access_token": body["openid_token"]["access_token"]}
        async with aiohttp.request("GET", url, params=query) as answer:
            if answer.status != 200:
                raise web.HTTPUnauthorized
            identity = f"{(await answer.json())['sub']}:{body['device_id']}"
        return web.json_response({"url": self.url, "jwt": self.token(identity, body["room"])})


async def _allow_any_origin(_, response):
    response.headers.update(
        {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
    )

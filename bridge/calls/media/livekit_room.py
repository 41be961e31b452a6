"""The endpoint for LiveKit: it publishes our voice, and hears one participant's microphone.

| Request   | Data                                                                                |
|-----------|-------------------------------------------------------------------------------------|
| `connect` | `url`, `token`, and what to do on that server: `publishes`, and `hears` (an         |
|           | identity) or `hears_containing` (a part of one). `key`, our own in base64, turns on |
|           | frame encryption. `takes_data` turns on the event `data`. Repeat it for a second    |
|           | server.                                                                             |
| `key`     | `key` and `index`, of the participant whom we hear                                  |
| `send`    | a JSON object, to go out as a data packet                                           |

| Event     | When                                                                                |
|-----------|-------------------------------------------------------------------------------------|
| `present` | that participant is there                                                           |
| `hearing` | their sound has begun to come                                                       |
| `heard`   | someone has subscribed to ours                                                      |
| `data`    | they, or the server, have sent this JSON object                                     |
| `left`    | they have left, or the server has closed the room                                   |
"""

import json
from base64 import b64decode

from livekit import rtc

from bridge.calls.media.endpoint import FRAME_SAMPLES, RATE, Endpoint, Host, MediaFailed
from bridge.core.wire import Json, parse_object

KEY_RING = 255
"""The library's largest, so it cannot hold a key of index 255."""
_QUEUE_MILLIS = 60
"""What is in this queue still goes out after an interruption."""
_UNDECRYPTED_FRAMES = 25
"""The library decodes a track's first frames before it begins to decrypt, which is loud noise."""
_LONGEST_PACKET = 32_000
_NO_FAILURE = (rtc.DisconnectReason.ROOM_DELETED, rtc.DisconnectReason.ROOM_CLOSED)


def create(host: Host) -> Endpoint:
    return _LiveKit(host)


class _LiveKit:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._rooms: list[rtc.Room] = []
        self._listener: _Listener | None = None

    async def request(self, name: str, data: Json) -> Json:
        match name:
            case "connect":
                await self._connect(data)
            case "key" if self._listener:
                self._listener.add_key(b64decode(data["key"]), data["index"])
            case "send":
                packet = json.dumps(data, ensure_ascii=False)  # Escapes would double Chinese.
                await self._rooms[0].local_participant.publish_data(packet)
            case _:
                raise ValueError("no such request")
        return {}

    async def close(self) -> None:
        for room in self._rooms:
            await room.disconnect()

    async def _connect(self, wanted: Json) -> None:
        room, key = rtc.Room(), b64decode(wanted.get("key") or "")
        room.on("disconnected", self._disconnected)
        room.on("local_track_subscribed", lambda _: self._host.emit("heard"))
        options = rtc.RoomOptions(
            auto_subscribe=False,
            encryption=_encryption() if key else None,
            single_peer_connection=False,
        )
        try:
            await room.connect(wanted["url"], wanted["token"], options)
        except rtc.ConnectError:
            raise MediaFailed("no connection to the LiveKit server") from None
        self._rooms.append(room)
        if wanted.get("hears") or wanted.get("hears_containing"):
            self._listener = _Listener(self._host, room, wanted)
        if wanted.get("publishes"):
            await self._publish(room, key)

    async def _publish(self, room: rtc.Room, key: bytes) -> None:
        if key:
            _set_key(room, room.local_participant.identity, key, 0)
        source = rtc.AudioSource(RATE, 1, _QUEUE_MILLIS)
        track = rtc.LocalAudioTrack.create_audio_track("voice", source)
        options = rtc.TrackPublishOptions(
            source=rtc.TrackSource.SOURCE_MICROPHONE, red=False, dtx=False
        )
        sid = (await room.local_participant.publish_track(track, options)).sid
        if key and not _is_encrypted(room, sid):
            raise MediaFailed("our sound could not be encrypted")
        self._host.start(self._speak(source))

    async def _speak(self, source: rtc.AudioSource) -> None:
        while True:
            pcm = await self._host.next_frame()
            await source.capture_frame(rtc.AudioFrame(pcm, RATE, 1, FRAME_SAMPLES))

    def _disconnected(self, reason: int) -> None:
        if reason in _NO_FAILURE:
            self._host.emit("left")
        else:
            self._host.fail("the LiveKit server ended the connection")


class _Listener:
    def __init__(self, host: Host, room: rtc.Room, wanted: Json) -> None:
        self._host, self._room, self._needs_encryption = host, room, bool(wanted.get("key"))
        self._identity: str = wanted.get("hears") or ""
        self._part: str = wanted.get("hears_containing", "")
        self._asked_for = ""
        self._track: rtc.Track | None = None
        room.on("participant_connected", self._arrived)
        room.on("participant_disconnected", self._left)
        room.on("track_published", lambda _, participant: self._subscribe(participant))
        room.on("track_unpublished", lambda _, participant: self._subscribe(participant))
        room.on("track_subscribed", self._subscribed)
        if wanted.get("takes_data"):
            room.on("data_received", self._take_data)
        for participant in room.remote_participants.values():
            self._arrived(participant)

    def add_key(self, key: bytes, index: int) -> None:
        if index < KEY_RING:
            _set_key(self._room, self._identity, key, index)

    def _arrived(self, participant: rtc.RemoteParticipant) -> None:
        if not self._identity and self._part in participant.identity:
            self._identity = participant.identity
        if participant.identity == self._identity:
            self._host.emit("present")
            self._subscribe(participant)

    def _left(self, participant: rtc.RemoteParticipant) -> None:
        if participant.identity == self._identity:
            self._asked_for = ""
            self._host.emit("left")

    def _subscribe(self, participant: rtc.RemoteParticipant) -> None:
        tracks = participant.track_publications
        if participant.identity != self._identity or self._asked_for in tracks:
            return
        if publication := next(filter(self._is_voice, tracks.values()), None):
            self._asked_for = publication.sid
            publication.set_subscribed(True)

    def _is_voice(self, publication: rtc.RemoteTrackPublication) -> bool:
        """The library plays a track that is not encrypted, which the server could have made up."""
        is_plain = publication.encryption_type == rtc.EncryptionType.NONE
        return (
            publication.kind == rtc.TrackKind.KIND_AUDIO
            and publication.source != rtc.TrackSource.SOURCE_SCREENSHARE_AUDIO
            and is_plain != self._needs_encryption
        )

    def _subscribed(
        self,
        track: rtc.Track,
        publication: rtc.RemoteTrackPublication,
        participant: rtc.RemoteParticipant,
    ) -> None:
        """A server can send a track that nobody has asked for."""
        if participant.identity == self._identity and self._is_voice(publication):
            self._track = track
            self._host.start(self._hear(track))
            self._host.emit("hearing")

    async def _hear(self, track: rtc.Track) -> None:
        stream = rtc.AudioStream(track, capacity=50, sample_rate=RATE, frame_size_ms=20)
        to_skip = _UNDECRYPTED_FRAMES if self._needs_encryption else 0
        async for event in stream:
            if track is not self._track:
                break
            if (to_skip := to_skip - 1) < 0:
                self._host.hear(bytes(event.frame.data))
        await stream.aclose()

    def _take_data(self, packet: rtc.DataPacket) -> None:
        is_theirs = packet.participant is None or packet.participant.identity == self._identity
        is_wanted = is_theirs and len(packet.data) <= _LONGEST_PACKET
        if is_wanted and (message := parse_object(packet.data)):
            self._host.emit("data", message)


def _encryption() -> rtc.E2EEOptions:
    """With the default derivation, both sides hear silence, and nothing says why."""
    derivation = rtc.KeyDerivationFunction.HKDF
    keys = rtc.KeyProviderOptions(
        ratchet_window_size=0, key_ring_size=KEY_RING, key_derivation_function=derivation
    )
    return rtc.E2EEOptions(keys)


def _set_key(room: rtc.Room, identity: str, key: bytes, index: int) -> None:
    assert room.e2ee_manager.key_provider, "the room is encrypted"
    room.e2ee_manager.key_provider.set_key(identity, key, index)


def _is_encrypted(room: rtc.Room, sid: str) -> bool:
    return any(e.track_sid == sid and e.enabled for e in room.e2ee_manager.frame_cryptors())

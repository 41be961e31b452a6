"""A Matrix device that the bridge holds, and what it can do in rooms."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

from nio import Api, RoomPreset

from bridge.core.events import ANSWERS, ON_BEHALF_OF, PART, Event
from bridge.core.ids import DeviceId, EventId, RoomId, UserId
from bridge.core.media import Attachment, File
from bridge.core.rooms import Roster
from bridge.core.wire import Json, object_at, text_at, texts_at
from bridge.matrix import media
from bridge.matrix.connection import Connection
from bridge.matrix.crypto.olm import MEGOLM
from bridge.matrix.errors import Denied, Unreachable
from bridge.matrix.queue import SendQueue
from bridge.matrix.rtc import Rtc
from bridge.matrix.typing import Typing

# These also stand outside the ciphertext, so that the bridge knows its own replies, and other
# bridges know them for replies, without a key that a restored backup or a new device would lack.
_IN_THE_CLEAR = (PART, ANSWERS, ON_BEHALF_OF, "m.relates_to")


class Account:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.user = connection.client.user_id
        self.rosters = connection.rosters
        self._client = connection.client
        self._queue = SendQueue()
        self.typing = Typing(connection.client, self._queue)
        self.rtc = Rtc(connection.client, self._queue, connection.clock)

    @property
    def device(self) -> DeviceId:
        return self.connection.crypto.device.id

    @property
    def has_sends_to_spare(self) -> bool:
        return not self._queue.is_scarce

    @property
    def is_caught_up(self) -> bool:
        return self.connection.is_caught_up

    async def caught_up(self) -> None:
        await self.connection.caught_up()

    def has_gap(self, room: RoomId) -> bool:
        return self.connection.gaps.get(room) is not None

    async def can_be_read_by(self, person: UserId, roster: Roster) -> bool:
        if person not in roster.joined:
            return False
        return not roster.is_encrypted or await self.connection.crypto.sender.has_keys(person)

    async def run(self) -> None:
        """Sync for ever, or until the `SignInError` of an account that cannot sign in."""
        await self.connection.run(self.typing.run)

    async def send(
        self,
        room: RoomId,
        content: Mapping[str, Any],
        part: str,
        last_check: Callable[[], Awaitable[None]] | None = None,
        *,
        kind: str = "m.room.message",
        is_optional: bool = False,
    ) -> EventId:
        """The only way into a room. The same `part` gives the same event.

        Under a rate limit it waits for the turn of the owner whom it speaks for, or else of the
        room; an optional event is refused instead. `last_check` comes after that wait, the upload
        and the key share, which can all be slow. It may raise.
        """
        is_encrypted = (await self._roster(room)).is_encrypted
        has_plain_file = media.PAYLOAD in content and not is_encrypted
        # Under the same name, so that the file is not kept in memory while the event waits.
        content = await media.with_upload(
            self._client, {**content, PART: part}, is_encrypted=is_encrypted
        )

        async def attempt() -> EventId:
            roster, event = await self._roster(room), (kind, content)
            if roster.is_encrypted and has_plain_file:
                raise Unreachable("the room was encrypted after the upload")
            if roster.is_encrypted:
                encrypted = await self.connection.crypto.sender.encrypt(room, roster, kind, content)
                marks = {key: content[key] for key in _IN_THE_CLEAR if key in content}
                event = "m.room.encrypted", encrypted | marks
            if last_check:
                await last_check()
            sent = await self._client.call(Api.room_send, room, *event, part)
            return EventId(text_at(sent, "event_id"))

        if is_optional:
            return await self._queue.send_if_spare(attempt)
        return await self._queue.send(content.get(ON_BEHALF_OF, room), attempt)

    async def _roster(self, room: RoomId) -> Roster:
        roster = await self.rosters.get(room)
        if self.user not in roster.joined:  # The room may be encrypted, and we cannot tell.
            raise Denied("not in the room")
        return roster

    async def send_to_device(
        self, user: UserId, device: DeviceId, kind: str, content: Json
    ) -> None:
        """Send an event of any type to one device, encrypted with Olm."""
        await self.connection.crypto.sender.send_to_device(user, device, kind, content)

    async def device_key(self, user: UserId, device: DeviceId) -> str | None:
        """What a `Signal` from that device has as its `device_key`."""
        return await self.connection.crypto.device_key(user, device)

    async def look_up(self, room: RoomId, event: EventId) -> Event | None:
        source = await self._client.call(Api.room_get_event, room, event)
        return self.connection.crypto.reader.peek(room, source, self.rosters.known(room))

    async def devices_of(self, user: UserId) -> set[DeviceId]:
        """The user's devices that have published keys."""
        answer = await self._client.call(Api.keys_query, [user])
        return set(map(DeviceId, object_at(answer, "device_keys", user)))

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        return await media.download(self._client, attachment, limit)

    async def upload(self, file: File) -> str:
        return await media.upload(self._client, file.data, file.mime)

    async def set_room_profile(self, room: RoomId, name: str, picture: str | None) -> None:
        """Set the account's name and picture in this room only."""
        member = {"membership": "join", "displayname": name}
        if picture:
            member["avatar_url"] = picture
        await self._queue.send_if_spare(
            partial(self._client.call, Api.room_put_state, room, "m.room.member", member, self.user)
        )

    async def redact(self, room: RoomId, event: EventId) -> None:
        redact = partial(self._client.call, Api.room_redact, room, event, f"redact{event}")
        await self._queue.send(room, redact)

    async def time_zone_of(self, person: UserId) -> str:
        """The time zone in the person's profile, or an empty string."""
        profile = await self._client.request("GET", f"/profile/{quote(person, safe='')}")
        return text_at(profile, "m.tz") or text_at(profile, "us.cloke.msc4175.tz")

    async def turn_servers(self) -> Json:
        """The homeserver's `uris` for calls, with a `username` and `password`. Empty if none."""
        try:
            return await self._client.request(
                "GET", "/voip/turnServer", seconds=10, max_bytes=64_000
            )
        except Denied as refusal:
            if refusal.status not in (403, 404):
                raise
            return {}

    async def mark_unread(self, room: RoomId) -> None:
        await self._client.set_account_data("m.marked_unread", {"unread": True}, room)

    async def join(self, room: RoomId, visitor: UserId | None) -> None:
        await self._client.call(Api.join, room)
        if self.connection.direct and visitor:
            await self.connection.direct.add(room, visitor)

    async def leave(self, room: RoomId) -> None:
        await self._client.call(Api.room_leave, room)

    async def open_private_room(self) -> RoomId:
        encryption = {
            "type": "m.room.encryption",
            "state_key": "",
            "content": {"algorithm": MEGOLM},
        }
        answer = await self._client.call(
            Api.room_create, preset=RoomPreset.private_chat, initial_state=[encryption]
        )
        return RoomId(text_at(answer, "room_id"))

    async def invite(self, room: RoomId, person: UserId) -> None:
        """As to a direct chat, which `/invite` has no way to say."""
        member = {"membership": "invite", "is_direct": True}
        await self._client.call(Api.room_put_state, room, "m.room.member", member, person)

    async def joined_rooms(self) -> list[RoomId]:
        return list(
            map(RoomId, texts_at(await self._client.call(Api.joined_rooms), "joined_rooms"))
        )

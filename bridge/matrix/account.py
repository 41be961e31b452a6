"""A Matrix device that the bridge holds, and what it can do in rooms."""

from collections.abc import Mapping
from typing import Any

from nio import RoomPreset

from bridge.core.events import ANSWERS, ON_BEHALF_OF, PART
from bridge.core.ids import EventId, RoomId, UserId
from bridge.matrix.client import Client
from bridge.matrix.connection import Connection
from bridge.matrix.crypto.channel import MEGOLM
from bridge.matrix.direct import DirectChats
from bridge.matrix.errors import Denied
from bridge.matrix.rosters import Rosters
from bridge.matrix.typing import Typing
from bridge.matrix.wire import text_at

# These also stand outside the ciphertext, so that the bridge knows its own replies, and other
# bridges know them for replies, without a key that a restored backup or a new device would lack.
_IN_THE_CLEAR = (PART, ANSWERS, ON_BEHALF_OF, "m.relates_to")


class Account:
    def __init__(
        self, client: Client, connection: Connection, rosters: Rosters, direct: DirectChats | None
    ) -> None:
        self.user = UserId(client.user_id)
        self.connection = connection
        self.rosters = rosters
        self.typing = Typing(client)
        self._client = client
        self._direct = direct

    @property
    def is_caught_up(self) -> bool:
        return self.connection.is_caught_up

    async def caught_up(self) -> None:
        await self.connection.caught_up()

    async def run(self) -> None:
        """Sync for ever, or until the `SignInError` of an account that cannot sign in."""
        await self.connection.run(self.typing.run)

    async def send(self, room: RoomId, content: Mapping[str, Any], part: str) -> EventId:
        """One attempt, and the only way into a room. The same `part` gives the same event."""
        roster = await self.rosters.get(room)
        if self.user not in roster.joined:  # Its state is unknown, encryption included.
            raise Denied("not in the room")
        kind, content = "m.room.message", {**content, PART: part}
        if roster.is_encrypted:
            sealed = await self.connection.crypto.sender.encrypt(room, roster, kind, content)
            marks = {key: content[key] for key in _IN_THE_CLEAR if key in content}
            kind, content = "m.room.encrypted", sealed | marks
        return EventId(text_at(await self._client.room_send(room, kind, content, part), "event_id"))

    async def redact(self, room: RoomId, event: EventId) -> None:
        await self._client.room_redact(room, event)

    async def join(self, room: RoomId, visitor: UserId | None) -> None:
        await self._client.join(room)
        if self._direct and visitor:
            await self._direct.add(room, visitor)

    async def leave(self, room: RoomId) -> None:
        await self._client.room_leave(room)

    async def open_private_room(self, person: UserId) -> RoomId:
        encryption = {
            "type": "m.room.encryption",
            "state_key": "",
            "content": {"algorithm": MEGOLM},
        }
        answer = await self._client.room_create(
            is_direct=True,
            preset=RoomPreset.trusted_private_chat,
            invite=[person],
            initial_state=[encryption],
        )
        return RoomId(text_at(answer, "room_id"))

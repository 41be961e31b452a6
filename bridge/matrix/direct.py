"""Which of a linked account's rooms are direct chats. The rest are neither read nor decrypted."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from nio import Api

from bridge.core.ids import RoomId, UserId
from bridge.core.wire import Json, object_at, objects_at, texts_at
from bridge.matrix.client import Client
from bridge.matrix.errors import Denied, TooLarge
from bridge.matrix.rosters import Rosters

DIRECT = "m.direct"
_SURELY_A_GROUP = 5


@dataclass(eq=False)
class DirectChats:
    client: Client
    rosters: Rosters
    bot: UserId
    is_conversation: Callable[[RoomId], Awaitable[bool]]
    _listed: set[str] | None = None
    _groups: set[RoomId] = field(default_factory=set)

    async def receive_sync(self, sync: Json) -> None:
        for event in objects_at(sync, "account_data", "events"):
            if event.get("type") == DIRECT:
                self._list(object_at(event, "content"))
        if self._listed is None:
            self._list(await self.client.account_data(DIRECT))

    def is_group(self, room: RoomId) -> bool:
        """Whether it has been found to be one, and has not been listed as direct since."""
        return room in self._groups and room not in (self._listed or ())

    async def includes(self, room: RoomId) -> bool:
        is_listed = room in (self._listed or ())
        is_known = await self.is_conversation(room)
        if not (is_listed or is_known or await self._is_small(room)):
            self._groups.add(room)
            return False
        roster = await self.rosters.get(room)
        if self.bot in roster.members:  # The bot answers there, or it is a control room.
            return False
        if is_known or (roster.predecessor and await self.is_conversation(roster.predecessor)):
            return True
        return (is_listed or roster.is_direct) and len(roster.members - roster.services) <= 2

    async def add(self, room: RoomId, person: UserId) -> None:
        """List a room as direct, as the owner's client would on accepting its invitation."""
        listing = await self.client.account_data(DIRECT)
        if room not in (rooms := texts_at(listing, person)):
            await self.client.set_account_data(DIRECT, listing | {person: [*rooms, room]})

    async def _is_small(self, room: RoomId) -> bool:
        # The join rule is read first: a public room's state can run to many megabytes.
        if self.rosters.known(room) is None:
            try:
                rule = await self.client.call(Api.room_get_state_event, room, "m.room.join_rules")
            except Denied:
                rule = {}
            if rule.get("join_rule", "invite") != "invite":
                return False
        try:
            return len((await self.rosters.get(room)).members) < _SURELY_A_GROUP
        except TooLarge:
            return False

    def _list(self, listing: Json) -> None:
        self._listed = {room for person in listing for room in texts_at(listing, person)}

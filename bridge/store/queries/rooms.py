"""The rooms that each account knows, and their roles."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import TypedDict, Unpack

from sqlalchemy import ColumnElement, bindparam, delete, func, select, update

from bridge.core.ids import RoomId, RoomKey, UserId
from bridge.core.lanes import MembershipLane
from bridge.core.reasons import Reason
from bridge.core.rooms import UNSETTLED, Presence, Role, Room
from bridge.store.executor import Statement
from bridge.store.queries import Queries, columns_for
from bridge.store.tables import opt_outs, rooms, turns

_ROOM = select(*columns_for(Room, rooms))
_BY_KEY = _ROOM.where(rooms.c.key == bindparam("key"))
_BY_ID = _ROOM.where(rooms.c.account == bindparam("account"), rooms.c.id.in_(bindparam("ids")))
_CHANGE = update(rooms).where(rooms.c.key == bindparam("room"))
_REMOVE = delete(rooms).where(rooms.c.key == bindparam("room"))
_IDS_PER_QUERY = 1000
_UNDECIDED = rooms.c.role == Role.UNDECIDED
_IS_OVER = rooms.c.presence.in_([Presence.LEAVING, Presence.GONE])


class RoomChanges(TypedDict, total=False):
    role: Role
    presence: Presence
    person: UserId
    visitor: UserId | None
    changed_at: datetime
    pause: Reason | None
    successor: RoomId | None
    visitor_name: str | None
    owner_wrote_at: datetime | None
    hold: Reason | None
    profile: str | None
    unread_since: datetime | None
    resumed_at: datetime | None
    awaits_person: bool
    failing_since: datetime | None
    retry_at: datetime | None
    knows_of_stop: bool


class Rooms(Queries):
    async def get(self, key: RoomKey) -> Room | None:
        return next(iter(await self._found(_BY_KEY, key=key)), None)

    async def by_id(self, account: UserId, ids: Collection[RoomId]) -> dict[RoomId, Room]:
        found: list[Room] = []
        remaining = iter(ids)
        while some := list(islice(remaining, _IDS_PER_QUERY)):
            found += await self._found(_BY_ID, account=account, ids=some)
        return {room.id: room for room in found}

    async def of(self, person: UserId, *roles: Role) -> list[Room]:
        """A person's rooms in these roles, the most recently changed first."""
        found = await self._found(_ROOM.where(rooms.c.person == person, rooms.c.role.in_(roles)))
        return sorted(found, key=lambda room: room.changed_at, reverse=True)

    async def with_visitor(self, visitor: UserId) -> list[Room]:
        """Of every owner."""
        return await self._found(_ROOM.where(rooms.c.visitor == visitor).order_by(rooms.c.key))

    async def visitors(self) -> set[UserId]:
        """All who are on record as one. A turn and an opt-out may outlive their room."""
        found: set[UserId] = set()
        for table in (rooms, turns, opt_outs):
            found.update((await self._run(select(table.c.visitor).distinct())).scalars())
        return set(filter(None, found))

    async def is_conversation(self, account: UserId, room: RoomId) -> bool:
        found = (await self.by_id(account, [room])).get(room)
        return found is not None and found.role is Role.CONVERSATION

    async def count_declined(self) -> int:
        return await self._count(_UNDECIDED, _IS_OVER)

    async def count_undecided(self, person: UserId) -> int:
        return await self._count(rooms.c.person == person, _UNDECIDED, ~_IS_OVER)

    async def remove(self, *unwanted: Room) -> None:
        await self._write(_REMOVE, *({"room": room.key} for room in unwanted))

    async def add(
        self,
        account: UserId,
        room: RoomId,
        person: UserId,
        role: Role,
        presence: Presence,
        now: datetime,
    ) -> Room:
        """Record a room. One that is already known is returned as it is."""
        await self._add_if_new(
            rooms,
            account=account,
            id=room,
            person=person,
            role=role,
            presence=presence,
            changed_at=now,
        )
        return self._wake_to_join_or_leave((await self.by_id(account, [room]))[room])

    async def change(self, room: Room, **changes: Unpack[RoomChanges]) -> Room:
        if "presence" in changes:  # A new step is tried at once.
            changes |= {"failing_since": None, "retry_at": None}
        await self._write(_CHANGE, {"room": room.key, **changes})
        return self._wake_to_join_or_leave(replace(room, **changes))

    async def lift_pauses(self, owner: UserId, reason: Reason) -> None:
        paused = (rooms.c.person == owner, rooms.c.pause == reason)
        await self._run(update(rooms).where(*paused).values(pause=None))

    async def resume(self, owner: UserId, visitor: UserId | None, moment: datetime) -> None:
        """End the takeover and the pause of one visitor's chats, or of all."""
        which = [rooms.c.person == owner, rooms.c.role == Role.CONVERSATION]
        which += [rooms.c.visitor == visitor] if visitor else []
        await self._run(update(rooms).where(*which).values(pause=None, resumed_at=moment))

    async def checkpoint(self, key: RoomKey) -> str | None:
        return await self._value(select(rooms.c.checkpoint).where(rooms.c.key == key))

    async def save_checkpoint(self, key: RoomKey, checkpoint: str) -> None:
        await self._write(_CHANGE, {"room": key, "checkpoint": checkpoint})

    async def clear_checkpoints(self, owner: UserId) -> None:
        await self._run(update(rooms).where(rooms.c.person == owner).values(checkpoint=None))

    async def _count(self, *conditions: ColumnElement[bool]) -> int:
        return await self._value(select(func.count()).where(*conditions)) or 0

    async def _found(self, query: Statement, **values: object) -> list[Room]:
        return [Room(*row) for row in await self._run(query, values)]

    def _wake_to_join_or_leave(self, room: Room) -> Room:
        if room.presence in UNSETTLED:
            self._wake(MembershipLane(room.key))
        return room

"""The notices that wait for an owner's word."""

from collections.abc import Set
from dataclasses import asdict
from datetime import datetime
from secrets import choice
from uuid import uuid4

from sqlalchemy import ColumnElement, func, select, update

from bridge.core.cards import Approval, Card, CardKind
from bridge.core.ids import CardId, RoomKey, TurnId, UserId
from bridge.core.lanes import ConversationLane
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.core.turns import Turn
from bridge.store.queries import Queries, columns_for
from bridge.store.queries.turns import NO_ROOM
from bridge.store.tables import cards

_CARD = select(*columns_for(Card, cards))
_SKIPS = range(10_000, 100_000, 100)
"""One is drawn by lot, since the same backup may be restored twice."""


class Cards(Queries):
    async def add(
        self, kind: CardKind, room: Room, turn: Turn | None, now: datetime, text: str | None = None
    ) -> Card:
        """It gets the owner's next number, which another of their chats may be taking just now."""
        owner, made_by = room.person, turn.id if turn else TurnId("")
        while True:
            number = await self._highest(owner) + 1
            card = Card(CardId(uuid4().hex), kind, number, room.key, made_by, now, text=text)
            if await self._add_if_new(cards, owner=owner, **asdict(card)):
                return card

    async def skip_numbers(self, owner: UserId, now: datetime) -> None:
        """Past those that a restored store has forgotten, and that its owner may still type.

        A closed card about no room holds the place.
        """
        number, closed = await self._highest(owner) + choice(_SKIPS), Reason.WITHHELD
        card = Card(CardId(uuid4().hex), CardKind.DRAFT, number, RoomKey(NO_ROOM), TurnId(""), now)
        row = asdict(card) | {"approval": Approval.DROPPED, "outcome": closed, "finished_at": now}
        await self._add_if_new(cards, owner=owner, **row)

    async def get(self, card: CardId) -> Card | None:
        return next(iter(await self._where(cards.c.id == card)), None)

    async def numbered(self, owner: UserId, number: int) -> Card | None:
        return next(iter(await self._where(cards.c.owner == owner, cards.c.number == number)), None)

    async def page(self, owner: UserId, after: Card | None, limit: int) -> list[Card]:
        later = cards.c.owner == owner, cards.c.number > (after.number if after else 0)
        real = _CARD.where(*later, cards.c.room != NO_ROOM)
        return [Card(*row) for row in await self._run(real.order_by(cards.c.number).limit(limit))]

    async def pending(self, kind: CardKind, owner: UserId) -> list[Card]:
        undecided = cards.c.finished_at.is_(None) & (cards.c.approval == Approval.PENDING)
        return await self._where(cards.c.kind == kind, cards.c.owner == owner, undecided)

    async def open_in(self, room: RoomKey, *kinds: CardKind) -> list[Card]:
        is_open = cards.c.finished_at.is_(None)
        return await self._where(cards.c.room == room, is_open, cards.c.kind.in_(kinds))

    async def open_rooms(self, owner: UserId) -> set[RoomKey]:
        query = select(cards.c.room).where(cards.c.owner == owner, cards.c.finished_at.is_(None))
        return set((await self._run(query)).scalars())

    async def judge(self, card: Card, approval: Approval) -> None:
        self._wake(ConversationLane(card.room))
        await self._run(update(cards).where(cards.c.id == card.id).values(approval=approval))

    async def move(self, card: Card, room: RoomKey) -> None:
        await self._run(update(cards).where(cards.c.id == card.id).values(room=room))

    async def close(self, card: Card, outcome: Reason, now: datetime) -> None:
        closed = {"outcome": outcome, "finished_at": now, "text": None}
        await self._run(update(cards).where(cards.c.id == card.id).values(closed))

    async def close_erased(self, owner: UserId, rooms: Set[RoomKey] | None, now: datetime) -> None:
        """An owner's open cards about these rooms, or all of them."""
        for card in await self._where(cards.c.owner == owner, cards.c.finished_at.is_(None)):
            if rooms is None or card.room in rooms:
                await self.close(card, Reason.WITHHELD, now)

    async def _highest(self, owner: UserId) -> int:
        return (
            await self._value(select(func.max(cards.c.number)).where(cards.c.owner == owner)) or 0
        )

    async def _where(self, *conditions: ColumnElement[bool]) -> list[Card]:
        rows = await self._run(_CARD.where(*conditions).order_by(cards.c.number))
        return [Card(*row) for row in rows]

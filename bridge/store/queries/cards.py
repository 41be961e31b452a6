"""The notices that wait for an owner's word."""

from dataclasses import asdict
from datetime import datetime
from uuid import uuid4

from sqlalchemy import ColumnElement, func, select, update

from bridge.core.cards import Approval, Card, CardKind
from bridge.core.ids import CardId, UserId
from bridge.core.lanes import ConversationLane
from bridge.core.reasons import Reason
from bridge.core.turns import Turn
from bridge.store.queries import Queries, columns_for
from bridge.store.tables import cards

_CARD = select(*columns_for(Card, cards))


class Cards(Queries):
    async def add(self, kind: CardKind, owner: UserId, turn: Turn, now: datetime) -> Card:
        """It gets the owner's next number, which another of their chats may be taking just now."""
        highest = select(func.max(cards.c.number)).where(cards.c.owner == owner)
        while True:
            number = (await self._value(highest) or 0) + 1
            card = Card(CardId(uuid4().hex), kind, number, turn.room, turn.id, now)
            if await self._add_if_new(cards, owner=owner, **asdict(card)):
                return card

    async def get(self, card: CardId) -> Card | None:
        return next(iter(await self._where(cards.c.id == card)), None)

    async def numbered(self, owner: UserId, number: int) -> Card | None:
        return next(iter(await self._where(cards.c.owner == owner, cards.c.number == number)), None)

    async def pending(self, kind: CardKind, owner: UserId) -> list[Card]:
        undecided = cards.c.finished_at.is_(None) & (cards.c.approval == Approval.PENDING)
        return await self._where(cards.c.kind == kind, cards.c.owner == owner, undecided)

    async def judge(self, card: Card, approval: Approval) -> None:
        self._wake(ConversationLane(card.room))
        await self._run(update(cards).where(cards.c.id == card.id).values(approval=approval))

    async def close(self, card: Card, outcome: Reason, now: datetime) -> None:
        closed = {"outcome": outcome, "finished_at": now}
        await self._run(update(cards).where(cards.c.id == card.id).values(closed))

    async def _where(self, *conditions: ColumnElement[bool]) -> list[Card]:
        rows = await self._run(_CARD.where(*conditions).order_by(cards.c.number))
        return [Card(*row) for row in rows]

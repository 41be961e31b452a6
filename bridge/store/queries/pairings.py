"""Visitors' requests to pair their companion with an owner's."""

from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, delete, select

from bridge.core.cards import Approval
from bridge.core.ids import RoomKey, UserId
from bridge.store.queries import Queries
from bridge.store.tables import pairings


@dataclass(frozen=True, slots=True)
class Pairing:
    visitor: UserId
    owner: UserId
    room: RoomKey
    expires_at: datetime
    approval: Approval | None = None
    """None unless the owner has been asked."""


class Pairings(Queries):
    async def request(self, pairing: Pairing) -> None:
        await self._put(pairings, **asdict(pairing))

    async def pending(self, visitor: UserId, now: datetime) -> list[Pairing]:
        return await self._unexpired(now, pairings.c.visitor == visitor)

    async def visitors(self, now: datetime) -> set[UserId]:
        """All who have a request pending."""
        return {pairing.visitor for pairing in await self._unexpired(now)}

    async def to_approve(self, owner: UserId, now: datetime) -> list[Pairing]:
        """Those put to the owner, who may change their mind until the pairing is done."""
        was_asked = pairings.c.approval.is_not(None)
        return await self._unexpired(now, pairings.c.owner == owner, was_asked)

    async def remove(self, pairing: Pairing) -> None:
        which = pairings.c.visitor == pairing.visitor, pairings.c.owner == pairing.owner
        await self._run(delete(pairings).where(*which))

    async def _unexpired(self, now: datetime, *conditions: ColumnElement[bool]) -> list[Pairing]:
        query = select(pairings).where(pairings.c.expires_at > now, *conditions)
        return [Pairing(*row) for row in await self._run(query.order_by(*pairings.primary_key))]

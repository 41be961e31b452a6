"""The people whom a companion answers for."""

from datetime import datetime
from typing import TypedDict, Unpack

from sqlalchemy import delete, select, update

from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.reasons import Reason
from bridge.store.queries import Queries
from bridge.store.tables import owners


class OwnerChanges(TypedDict, total=False):
    is_on: bool
    fault: Reason | None
    held_until: datetime | None
    answers_strangers: bool
    answers_bridged: bool


class Owners(Queries):
    async def get(self, user: UserId) -> Owner | None:
        row = (await self._run(select(owners).where(owners.c.id == user))).first()
        return Owner(**row._mapping) if row else None

    async def enrol(self, owner: Owner) -> None:
        """A new token is a fresh start, but an owner's settings outlast it."""
        fresh = ("id", "backend", "token", "can_pair", "is_on", "fault", "held_until")
        await self._put(owners, **{name: getattr(owner, name) for name in fresh})

    async def change(self, user: UserId, **changes: Unpack[OwnerChanges]) -> None:
        await self._run(update(owners).where(owners.c.id == user).values(**changes))

    async def remove(self, user: UserId) -> None:
        await self._run(delete(owners).where(owners.c.id == user))

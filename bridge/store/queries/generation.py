"""How far the store has come, so that an older copy of it can be told from it."""

from datetime import datetime

from sqlalchemy import delete, func, select, update

from bridge.core.lanes import CommandLane
from bridge.store.queries import Queries
from bridge.store.queries.cards import Cards
from bridge.store.tables import (
    accounts,
    generation,
    inbox,
    outbox,
    owners,
    pairings,
    past_rules,
    tickets,
)

_THE_ROW = 1


class Generation(Queries):
    async def number(self) -> int:
        return await self._value(select(generation.c.number)) or 0

    async def set_number(self, number: int) -> None:
        await self._put(generation, id=_THE_ROW, number=number)

    async def advance(self) -> int:
        await self._add_if_new(generation, id=_THE_ROW)
        raised = update(generation).values(number=generation.c.number + 1)
        number: int = (await self._run(raised.returning(generation.c.number))).scalar()
        return number

    async def restored_at(self) -> datetime | None:
        return await self._value(select(generation.c.restored_at))

    async def last_rows(self) -> tuple[int | None, ...]:
        """It changes with each message that is taken in, and each that is to be sent."""
        highest = (select(func.max(table.c.number)).scalar_subquery() for table in (inbox, outbox))
        return tuple((await self._run(select(*highest))).first())

    async def note_restore(self, now: datetime) -> None:
        """Turn every owner off, as of all time, and void whatever may have been used since."""
        await self._put(generation, id=_THE_ROW, restored_at=now)
        for table in (past_rules, tickets, pairings):
            await self._run(delete(table))
        await self._run(update(accounts).values(verification=None))
        await self._run(update(owners).values(is_on=False, is_restored=True))
        for (owner,) in await self._run(select(owners.c.id)):
            await Cards(self._executor, self._wake).skip_numbers(owner, now)
            self._wake(CommandLane(owner))

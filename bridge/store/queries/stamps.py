"""The stored times that rules compare with the present, once the clock has been set back."""

from datetime import datetime

from sqlalchemy import select, update

from bridge.core.clock import CLOCK_SLACK
from bridge.core.tickets import LIFETIME
from bridge.store.queries import Queries
from bridge.store.tables import (
    accounts,
    cards,
    commands,
    generation,
    inbox,
    outbox,
    owners,
    past_rules,
    rooms,
    tickets,
    turns,
)

_HAPPENED = (
    *rooms.c["changed_at", "owner_wrote_at", "resumed_at", "failing_since", "erased_until"],
    *(owners.c.changed_at, past_rules.c.until, commands.c.sent_at),
    *(accounts.c.linked_at, generation.c.restored_at),
)
_HAPPENED_AND_OPEN = (inbox.c.sent_at, cards.c.created_at, outbox.c.created_at)
_RETRIES = (owners.c.held_until, rooms.c.retry_at, turns.c.retry_at, outbox.c.due_at)


class Stamps(Queries):
    async def bring_back(self, now: datetime) -> bool:
        """What seems to have happened in the future is taken to have just happened.

        If there is any such thing, the times for retries are as wrong, and those come at once.
        """
        future = now + CLOCK_SLACK
        # A `!resume` that the owner's next message has undone must not come level with it.
        undone = rooms.c.resumed_at < rooms.c.owner_wrote_at, rooms.c.resumed_at > future
        await self._run(update(rooms).where(*undone).values(resumed_at=None))
        prolonged = update(tickets).where(tickets.c.expires_at > future + LIFETIME)
        changed = (await self._run(prolonged.values(expires_at=now + LIFETIME))).rowcount
        for column in (*_HAPPENED, *_HAPPENED_AND_OPEN):
            wrong = update(column.table).where(column > future).values({column.name: now})
            if any(column is each for each in _HAPPENED_AND_OPEN):
                wrong = wrong.where(column.table.c.finished_at.is_(None))
            changed += (await self._run(wrong)).rowcount
        later_turn = select(turns.c.id).where(turns.c.finished_at > future).limit(1)
        if not (changed or await self._value(later_turn)):
            return False
        for column in _RETRIES:
            await self._run(update(column.table).where(column > now).values({column.name: now}))
        return True

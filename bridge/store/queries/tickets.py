"""The single-use addresses of the link page. Only their hashes are stored."""

import hashlib
import secrets
from datetime import datetime, timedelta

from sqlalchemy import delete, select, update

from bridge.core.ids import UserId
from bridge.store.queries import Queries
from bridge.store.tables import tickets

LIFETIME = timedelta(minutes=15)
ATTEMPTS = 5


class Tickets(Queries):
    async def issue(self, owner: UserId, now: datetime) -> str:
        """An owner has one ticket at a time."""
        ticket = secrets.token_urlsafe(24)
        await self._put(
            tickets, owner=owner, digest=_digest(ticket), expires_at=now + LIFETIME, attempts=0
        )
        return ticket

    async def holder(self, ticket: str, now: datetime) -> UserId | None:
        is_valid = (tickets.c.expires_at > now) & (tickets.c.attempts < ATTEMPTS)
        query = select(tickets.c.owner).where(tickets.c.digest == _digest(ticket), is_valid)
        return await self._value(query)

    async def count_attempt(self, owner: UserId) -> None:
        await self._run(
            update(tickets).where(tickets.c.owner == owner).values(attempts=tickets.c.attempts + 1)
        )

    async def revoke(self, owner: UserId) -> None:
        await self._run(delete(tickets).where(tickets.c.owner == owner))


def _digest(ticket: str) -> str:
    return hashlib.sha256(ticket.encode(errors="replace")).hexdigest()

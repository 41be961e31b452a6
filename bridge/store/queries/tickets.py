"""The addresses of the link page. Only their hashes are stored."""

import hashlib
import secrets
from datetime import datetime, timedelta

from sqlalchemy import delete, select, update

from bridge.core.ids import UserId
from bridge.core.tickets import ATTEMPTS, LIFETIME, Outcome, Result, Ticket
from bridge.store.queries import Queries
from bridge.store.queries.owners import Owners
from bridge.store.tables import tickets

_UNUSED = {"attempts": 0, "submission": None, "outcome": None, "detail": None, "waits_until": None}


class Tickets(Queries):
    async def issue(self, owner: UserId, now: datetime) -> str:
        """An owner has one at a time. It begins with their language, which so outlives its row."""
        language = await Owners(self._executor, self._wake).language(owner)
        secret = (f"{language}-" if language else "") + secrets.token_urlsafe(24)
        expiry = now + LIFETIME
        await self._put(tickets, owner=owner, digest=_digest(secret), expires_at=expiry, **_UNUSED)
        return secret

    async def find(self, secret: str, now: datetime) -> Ticket | None:
        row = (await self._run(select(tickets).where(tickets.c.digest == _digest(secret)))).first()
        if row is None:
            return None
        result = None
        if row.outcome:
            result = Result(row.outcome, row.detail, max(row.waits_until - now, timedelta()))
        attempts_left, has_expired = ATTEMPTS - row.attempts, row.expires_at <= now
        return Ticket(row.owner, attempts_left, has_expired, row.submission, result)

    async def record(
        self, secret: str, submission: str | None, result: Result, now: datetime
    ) -> None:
        """Signing in gives the ticket its time and attempts anew, for the step that follows."""
        changes: dict[str, object] = {
            "submission": submission,
            "outcome": result.outcome,
            "detail": result.detail,
            "waits_until": now + result.wait,
        }
        if result.outcome is Outcome.SIGNED_IN:
            changes |= {"attempts": 0, "expires_at": now + LIFETIME}
        elif result.outcome.costs_an_attempt:
            changes["attempts"] = tickets.c.attempts + 1
        await self._run(update(tickets).where(tickets.c.digest == _digest(secret)).values(changes))

    async def revoke(self, owner: UserId) -> None:
        await self._run(delete(tickets).where(tickets.c.owner == owner))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

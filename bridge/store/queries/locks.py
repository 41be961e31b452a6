"""Locks, which a transaction takes before it reads what it will change. They last until it ends.

The order is always: owners, then rooms by ascending key, then an account or a count. A transaction
that breaks it may deadlock, which ends it with a `Conflict` after a second.

An owner's lock is an advisory one. Unlike a row's, it exists before the owner has enrolled, and it
is fair: a row's sharers pass whoever waits for it, so busy chats could keep an `!off` waiting.
"""

from collections.abc import Collection

from bridge.core.ids import RoomId, RoomKey, UserId
from bridge.store.pool import literal
from bridge.store.queries import Queries

# Owners share 1,024 locks, so that one large sync cannot fill PostgreSQL's table of locks.
_OWNER_LOCK = "hashtext({}) & 1023"


class Locks(Queries):
    async def account(self, user: UserId) -> None:
        row = f"SELECT FROM accounts WHERE user_id = {literal(user)}"
        await self._executor.lock(f"{row} FOR NO KEY UPDATE")

    async def owner(self, user: UserId) -> None:
        """Excludes every other transaction that has locked this person or one of their rooms."""
        number = _OWNER_LOCK.format(literal(user))
        await self._executor.lock(f"SELECT pg_advisory_xact_lock({number})")

    async def rooms(self, *keys: RoomKey) -> None:
        """Locks the rooms, and shares their owners' locks with the owners' other rooms."""
        if keys:
            await self._rooms(f"key IN ({', '.join(f'{key:d}' for key in keys)})")

    async def rooms_by_id(self, account: UserId, ids: Collection[RoomId]) -> None:
        if ids:
            listed = ", ".join(map(literal, ids))
            await self._rooms(f"account = {literal(account)} AND id IN ({listed})")

    async def count(self, name: str) -> None:
        """Excludes other chats from reading this count and adding to it, as one step."""
        await self._executor.lock(f"SELECT pg_advisory_xact_lock(1, hashtext({literal(name)}))")

    async def _rooms(self, condition: str) -> None:
        rooms, number = f"FROM rooms WHERE {condition}", _OWNER_LOCK.format("person")
        owners = f"SELECT DISTINCT {number} AS number {rooms} ORDER BY 1"
        await self._executor.lock(
            f"SELECT pg_advisory_xact_lock_shared(number) FROM ({owners}) AS owners",
            # NO KEY lets other transactions add rows that refer to the room, such as a notice.
            f"SELECT {rooms} ORDER BY key FOR NO KEY UPDATE",
        )

"""Which accounts this process should be running: all of them, or on PostgreSQL its share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bridge.core.ids import DeviceId, UserId
from bridge.store import Database, Transaction
from bridge.store.tables import BOT

_MOVES_PER_ROUND = 25


@dataclass(frozen=True, slots=True)
class Holding:
    has_bot: bool
    linked: Mapping[UserId, DeviceId]
    surplus: int = 0
    """How many of them should be given up, for another replica to take."""


async def holding(database: Database) -> Holding:
    async with database.transaction() as tx:
        linked = await tx.accounts.linked()
        if database.replica is None:
            return Holding(has_bot=True, linked=linked)
        return await _share(tx, database.replica.id, linked)


async def claim(database: Database, tx: Transaction, owner: UserId) -> None:
    if replica := database.replica:
        await tx.leases.claim(owner, replica.id)


async def release(database: Database, owner: UserId) -> None:
    """Only once the account has stopped."""
    if replica := database.replica:
        async with database.transaction() as tx:
            await tx.leases.release(owner, replica.id)


async def _share(tx: Transaction, me: str, linked: Mapping[UserId, DeviceId]) -> Holding:
    holders = await tx.leases.holders()
    has_bot = holders[BOT] == me if BOT in holders else await tx.leases.claim(BOT, me)
    held = [owner for owner in linked if holders.get(owner) == me]
    share = share_of(me, await tx.leases.replicas(), len(linked))
    free = [owner for owner in linked if owner not in holders]
    for owner in free[: max(0, share - len(held))]:
        if await tx.leases.claim(owner, me):
            held.append(owner)
    surplus = min(max(0, len(held) - share), _MOVES_PER_ROUND)
    return Holding(has_bot, {owner: linked[owner] for owner in held}, surplus)


def share_of(replica: str, replicas: Sequence[str], accounts: int) -> int:
    """The shares add up to the accounts and differ by one at most, so each replica can work out
    its own, and none need agree with another on anything but the order of `replicas`."""
    each, remainder = divmod(accounts, len(replicas))
    return each + (replicas.index(replica) < remainder)

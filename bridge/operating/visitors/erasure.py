"""Erasing a visitor, as if each of their owners had sent `!forget`. Any step can be repeated."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from bridge.companions.catalogue import standalone_companions
from bridge.companions.errors import CompanionError
from bridge.config import Config
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.rooms import Role
from bridge.matrix.homeservers import open_homeservers
from bridge.operating.stores import finish_erasing, outdate_backups, reading, writing
from bridge.operating.visitors import holdings_of
from bridge.relay.erasing import BETWEEN_STEPS, erase_visitor, forget_at_backends
from bridge.relay.large_files import erase_spent
from bridge.store import Database, Transaction

_ALWAYS_REMAIN = (
    "The messages in Matrix, with the notices that owners have had and any exports.",
    "Backups from before now. After restoring one, run this again.",
    "Their rooms' ids and encryption keys, and their own id beside each chat. That keeps old "
    "messages from being read again, and lets new ones be answered.",
    "Whatever an owner has written about them in a note.",
)


@dataclass(frozen=True, slots=True)
class Erasure:
    owners: list[UserId]
    remains: list[str]
    """What cannot be erased, in sentences."""
    failures: list[str]
    """What another run may erase."""


async def erase_everywhere(config: Config, visitor: UserId) -> Erasure:
    async with reading(config) as tx:
        holdings = await holdings_of(tx, visitor)
        remains = await _kept_on_purpose(tx, visitor)
    async with writing(config) as database, open_homeservers(config) as homeservers:
        erased_at = {}
        for owner in holdings:
            async with database.transaction() as tx:
                await tx.locks.owner(owner)
                await erase_visitor(tx, owner, visitor)
                erased_at[owner] = tx.now
        await _erase_dealings(database, visitor)
        await outdate_backups(config, database, homeservers)
        for owner, moment in erased_at.items():
            await finish_erasing(database, owner)
            await _unname_turns(database, owner, visitor, moment)
        await erase_spent(database)
    # Last, since until then a running bridge could give a backend more to remember.
    keepers, failures = await _erase_at_backends(config, holdings, visitor)
    return Erasure(list(holdings), [*keepers, *remains, *_ALWAYS_REMAIN], failures)


async def _erase_dealings(database: Database, visitor: UserId) -> None:
    async with database.transaction() as tx:
        await tx.locks.owner(visitor)
        if await tx.owners.get(visitor) is None:
            await tx.erasures.erase_dealings(visitor)
            await tx.owners.forget_language(visitor)


async def _unname_turns(
    database: Database, owner: UserId, visitor: UserId, until: datetime
) -> None:
    while True:
        async with database.transaction() as tx:
            await tx.locks.owner(owner)
            if not await tx.erasures.unname_turns(owner, visitor, until):
                return
        await asyncio.sleep(BETWEEN_STEPS.total_seconds())


async def _erase_at_backends(
    config: Config, owners: Collection[UserId], visitor: UserId
) -> tuple[list[str], list[str]]:
    keepers, failures = {}, {}
    async with standalone_companions(config) as companions:
        for owner in owners:
            # One that is down would cost a timeout for each owner.
            working = {name: it for name, it in companions.items() if name not in failures}
            for name, result in (await forget_at_backends(working, owner, visitor)).items():
                if isinstance(result, CompanionError):
                    failures[name] = f"The backend `{name}` could not be made to forget ({result})."
                elif not result:
                    keepers[name] = (
                        f"What the backend `{name}` remembers of them. "
                        "Each owner who has used it must erase that there."
                    )
    return list(keepers.values()), list(failures.values())


async def _kept_on_purpose(tx: Transaction, visitor: UserId) -> list[str]:
    kept, owners = [], await tx.owners.all()
    if stopped := sorted({owner for owner, _, _ in await tx.opt_outs.of_visitor(visitor)}):
        kept.append(f"When they said !stop to {', '.join(stopped)}, so that it is still honoured.")
    if naming := [owner.id for owner in owners if await _names(tx, owner, visitor)]:
        kept.append(f"Their id in the lists, circles or audiences of {', '.join(naming)}.")
    if await tx.bans.has(visitor):
        kept.append("Your ban on their enrolling.")
    if any(owner.id == visitor for owner in owners):
        kept.append("What is theirs as an owner. `dailiao owners remove` erases that.")
    elif await tx.rooms.of(visitor, Role.CONTROL, Role.ABANDONED, Role.UNDECIDED):
        kept.append("Their id beside their own room with the bot.")
    return kept


async def _names(tx: Transaction, owner: Owner, visitor: UserId) -> bool:
    rules = owner.rules
    audiences = [rules.calendar_audience, *(note.audience for note in await tx.notes.of(owner.id))]
    groups = [*rules.circles.values(), *(audience.people for audience in audiences)]
    return visitor.lower() in rules.contacts or any(visitor in group for group in groups)

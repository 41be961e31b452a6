"""Keeping someone out, whatever `access.owners` says, and letting them in again."""

from bridge.config import Config
from bridge.core.ids import UserId
from bridge.matrix.homeservers import open_homeservers
from bridge.operating import Refusal
from bridge.operating.ids import find_person, read_id
from bridge.operating.owner_lists import WHO_IS
from bridge.operating.stores import outdate_backups, reading, writing
from bridge.relay.accounts.admission import review_access


async def find_anyone(config: Config, typed: str) -> tuple[UserId, bool]:
    """The person, and whether they are enrolled."""
    async with reading(config) as tx:
        owners = [owner.id for owner in await tx.owners.all()]
    person = read_id(typed, owners)
    if person.startswith("@*:") and person not in owners:
        raise Refusal("A ban names one person. Keep a whole server out with access.owners.")
    return person, person in owners


async def ban(config: Config, person: UserId) -> bool:
    """False if they were banned already."""
    async with writing(config) as database, open_homeservers(config) as homeservers:
        async with database.transaction() as tx:
            await tx.locks.owner(person)
            is_new = await tx.bans.add(person, tx.now)
            if owner := await tx.owners.get(person):
                await review_access(tx, config, owner)
        await outdate_backups(config, database, homeservers)
    return is_new


async def unban(config: Config, typed: str) -> UserId:
    person, _ = await find_anyone(config, typed)
    async with writing(config) as database, database.transaction() as tx:
        await tx.locks.owner(person)
        find_person(person, await tx.bans.all(), "banned", WHO_IS)
        await tx.bans.remove(person)
        if owner := await tx.owners.get(person):
            await review_access(tx, config, owner)
    return person

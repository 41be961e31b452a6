import asyncio

from bridge.config.models import Access
from bridge.core.reasons import Reason
from bridge.operating.bans import ban
from bridge.operating.why import explain
from bridge.relay.accounts.admission import review_access
from tests.e2e.rig import on_postgresql
from tests.relay.rig import ALICE, BOB


async def test_why_gives_the_ban_as_the_cause(rig, chat):
    await ban(rig.operator, ALICE)
    [told] = (await explain(rig.operator, ALICE, BOB, last=1)).chats
    assert (told.now.reason, told.now.explanation) == (Reason.NOT_ENROLLED, "The owner is banned.")


async def test_why_gives_the_config_as_the_cause(rig, chat):
    config = rig.operator.model_copy(update={"access": Access(owners=["*:elsewhere"])})
    [told] = (await explain(config, ALICE, BOB, last=1)).chats
    assert "shut out" in told.now.explanation


async def test_someone_who_is_banned_still_gets_what_is_held_of_theirs(rig, chat):
    await ban(rig.operator, ALICE)
    assert "The file above" in await rig.command("!export")
    assert "has banned" in await rig.command("!status")


@on_postgresql
async def test_a_start_that_admits_someone_again_does_not_undo_a_ban_of_that_moment(rig):
    async with rig.database.transaction() as tx:
        await tx.owners.change(ALICE, barred_at=tx.now)  # By an earlier config.
    is_banning = asyncio.Event()

    async def start():
        await is_banning.wait()
        await rig.admission.review()

    starting = asyncio.create_task(start())
    async with rig.database.transaction() as tx:
        await tx.locks.owner(ALICE)
        await tx.bans.add(ALICE, tx.now)
        await review_access(tx, rig.config, await tx.owners.get(ALICE))
        is_banning.set()
        await asyncio.wait([starting], timeout=0.3)
    await starting

    async with rig.database.transaction() as tx:
        assert (await tx.owners.get(ALICE)).barred_at

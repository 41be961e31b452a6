from bridge.core.limits import DAY
from bridge.relay.accounts.admission import review_access
from tests.relay.rig import ALICE


async def ban(rig):
    async with rig.database.transaction() as tx:
        await tx.bans.add(ALICE, tx.now)
        await review_access(tx, rig.config, await tx.owners.get(ALICE))


async def test_their_stop_in_many_words_asks_no_model(rig, hosted, ledger):
    await ban(rig)
    await rig.command("stop answering Bob until tomorrow")
    assert (hosted.server.ledger, await ledger()) == ([], {})


async def test_they_get_no_digest(rig, chat):
    await rig.command("!digest 08:00")
    await chat.write("lunch?")
    await ban(rig)
    await rig.advance(DAY)
    assert rig.notices("Digest since") == []

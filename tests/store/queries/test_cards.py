from bridge.core.cards import CardKind
from bridge.core.clock import system_clock
from bridge.core.rooms import Presence, Role

ANN, BOT = "@ann:hs", "@bot:hs"


async def test_skipped_numbers_leave_no_card_to_decide_or_export(database):
    now = system_clock()
    async with database.transaction() as tx:
        room = await tx.rooms.add(BOT, "!a:hs", ANN, Role.CONVERSATION, Presence.PRESENT, now)
        before = await tx.cards.add(kind=CardKind.DRAFT, room=room, turn=None, now=now)
        await tx.cards.skip_numbers(ANN, now)
        after = await tx.cards.add(kind=CardKind.DRAFT, room=room, turn=None, now=now)

        assert (before.number, after.number > 10_000) == (1, True)
        assert await tx.cards.pending(CardKind.DRAFT, ANN) == [before, after]
        assert await tx.cards.page(ANN, None, 10) == [before, after]

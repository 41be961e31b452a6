from dataclasses import replace
from datetime import UTC, datetime

from bridge.core.events import Message
from bridge.core.limits import HOUR
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role
from bridge.core.turns import Cause
from bridge.relay.erasing import erase_chats, erase_more, erase_owner
from bridge.store.queries.erasures import ROWS_PER_STEP

BOT, OWNER, VISITOR = "@bot:hs", "@a:hs", "@b:hs"
NOW = datetime(2026, 1, 1, tzinfo=UTC)


async def add_chat(tx, account=BOT, name="!r"):
    room = await tx.rooms.add(account, name, OWNER, Role.CONVERSATION, Presence.PRESENT, NOW)
    return await tx.rooms.change(room, visitor=VISITOR, pause=Reason.PAUSED)


async def test_a_chat_keeps_its_pause_its_count_and_what_is_yet_to_be_done(database):
    async with database.transaction() as tx:
        room = await add_chat(tx)
        old = (Message(f"${n}", VISITOR, "old", NOW) for n in range(ROWS_PER_STEP + 1))
        later = Message("$later", VISITOR, "later", NOW + HOUR)
        await tx.inbox.add(*((room.key, each) for each in (*old, later)))
        await tx.commands.add(room.key, replace(later, text="!stop"))
        turn = await tx.turns.start(room, Cause.MESSAGES, "server", NOW, is_billed=False)
        await tx.turns.record_reply(turn, "old")
    async with database.transaction() as tx:
        assert await erase_chats(tx, OWNER, VISITOR, until=NOW)
    while await erase_more(database, OWNER):
        pass

    async with database.transaction() as tx:
        [renewed] = await tx.rooms.of(OWNER, *Role)
        assert renewed == replace(room, key=renewed.key, erased_until=NOW)
        assert await tx.inbox.waiting_for(OWNER) == {renewed.key: 1}
        assert (await tx.commands.next(VISITOR)).room == renewed.key
        assert (await tx.turns.get(turn.id)).reply is None
        assert (await tx.turns.usage(OWNER, VISITOR, NOW)).visitor_day == 1


async def test_of_an_owners_many_rooms_only_those_that_the_bot_must_leave_stay(database):
    async with database.transaction() as tx:
        await add_chat(tx)
        for number in range(60):
            await add_chat(tx, OWNER, f"!{number}")
        assert await erase_owner(tx, OWNER)
    while await erase_more(database, OWNER):
        pass

    async with database.transaction() as tx:
        [room] = await tx.rooms.of(OWNER, *Role)
        assert (room.id, room.presence, room.pause) == ("!r", Presence.LEAVING, None)

"""What is read in place of a value in which a bit has flipped."""

import pytest
from sqlalchemy import LargeBinary, select, type_coerce, update

from bridge.core.clock import system_clock
from bridge.core.conversations import Owner
from bridge.core.events import Message
from bridge.core.rooms import Presence, Role
from bridge.core.rules import Mode, Rules
from bridge.store.sealing import BrokenSeal
from bridge.store.tables import inbox, owners, rooms

ANN, BEN, BOT = "@ann:hs", "@ben:hs", "@bot:hs"


@pytest.fixture(autouse=True)
async def chats(database):
    now = system_clock()
    async with database.transaction() as tx:
        for owner in (ANN, BEN):
            await tx.owners.enrol(Owner(owner, "pouchy", "token", companion_name="Mimi"))
            await tx.owners.save_rules(owner, Rules(mode=Mode.AWAY))
            room = await tx.rooms.add(BOT, owner, owner, Role.CONVERSATION, Presence.PRESENT, now)
            await tx.rooms.change(room, visitor_name="Vera", profile="Mimi")
            await tx.inbox.add((room.key, Message("$1", "@vera:hs", "hello", now)))


async def flip_a_bit(database, row, *columns):
    async with database.engine.begin() as connection:
        for column in columns:
            sealed = await connection.scalar(select(type_coerce(column, LargeBinary)).where(row))
            flipped = type_coerce(sealed[:-1] + bytes([sealed[-1] ^ 1]), LargeBinary)
            await connection.execute(update(column.table).where(row).values({column: flipped}))


async def test_a_sync_reads_its_rooms_though_one_has_lost_a_name(database):
    await flip_a_bit(database, rooms.c.id == ANN, *rooms.c["visitor_name", "profile"])
    async with database.transaction() as tx:
        found = await tx.rooms.by_id(BOT, [ANN, BEN])
    assert [found[each].visitor_name for each in (ANN, BEN)] == ["", "Vera"]


async def test_an_owner_whose_rules_are_lost_answers_nobody(database):
    await flip_a_bit(database, owners.c.id == ANN, *owners.c["rules", "token", "companion_name"])
    async with database.transaction() as tx:
        found = [(owner.rules.mode, owner.token) for owner in await tx.owners.all()]
    assert found == [(Mode.WATCH, "damaged"), (Mode.AWAY, "token")]


async def test_a_damaged_message_is_not_passed_on_as_anything_else(database):
    await flip_a_bit(database, inbox.c.room == 1, inbox.c.text)
    async with database.transaction() as tx:
        with pytest.raises(BrokenSeal):
            await tx.inbox.waiting(1)
        assert [message.text for message in await tx.inbox.waiting(2)] == ["hello"]

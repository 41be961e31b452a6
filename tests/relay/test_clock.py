"""Our own clock is set back an hour, and nobody waits that hour out."""

import asyncio

import pytest
from sqlalchemy import select

from bridge.companions.errors import RateLimited
from bridge.core.limits import HOUR, MINUTE
from bridge.core.tickets import LIFETIME
from bridge.relay.clock import catch_up_with_clock, watch_clock
from bridge.store.tables import tickets
from tests.relay.rig import ALICE
from tests.support.waiting import eventually


async def set_back(rig):
    rig.workers.now -= HOUR
    await catch_up_with_clock(rig.database)
    await rig.sync()


async def test_the_minute_limit_holds_nobody_but_the_daily_limit_stays(rig, chat):
    limits = {"turns_per_visitor_per_minute": 2, "turns_per_visitor_per_day": 3}
    await rig.reconfigure(limits=limits)
    for text in ("one", "two", "held"):
        await chat.write(text)
    await set_back(rig)
    await chat.write("too many")
    assert chat.answers() == ["one", "two", "held"]


async def test_a_grace_period_keeps_its_length(rig, chat):
    await rig.command("!mode away 5m")
    await chat.write("one")
    await set_back(rig)
    await rig.advance(4 * MINUTE)
    assert not chat.answers()
    await rig.advance(MINUTE)
    assert chat.answers() == ["one"]


async def test_a_takeover_keeps_its_length_and_an_older_resume_does_not_end_it(rig, chat):
    await rig.command("!resume")
    await chat.owner_writes("I'm here")
    await set_back(rig)
    await chat.write("early")
    await rig.advance(30 * MINUTE)
    await chat.write("late")
    assert chat.answers() == ["late"]


@pytest.mark.parametrize(("before", "after"), [(["!off", "!on"], []), (["!off"], ["!on"])])
async def test_an_off_that_has_been_undone_stays_undone(rig, chat, before, after):
    for command in before:
        await rig.command(command)
    await set_back(rig)
    for command in after:
        await rig.command(command)
    await chat.write("one")
    assert chat.answers() == ["one"]


async def test_a_backends_wait_is_not_prolonged(rig, chat):
    def limited(_):
        raise RateLimited(wait=30)

    echo, rig.companion.script = rig.companion.script, limited
    await chat.write("one")
    rig.companion.script = echo
    await set_back(rig)
    await rig.advance(MINUTE)
    assert chat.answers() == ["one"]


async def test_a_draft_can_be_approved(rig, chat):
    await rig.command("!mode draft")
    await chat.write("one")
    await set_back(rig)
    await rig.command("!send")
    assert chat.answers() == ["one"]


async def test_it_is_noticed_at_a_start_and_while_running(rig, chat):
    async def is_mended():
        async with rig.database.transaction() as tx:
            (room,) = (await tx.rooms.by_id(chat.room.reader, [chat.room.id])).values()
        return room.owner_wrote_at <= rig.clock()

    await chat.owner_writes("I'm here")
    watching = asyncio.create_task(watch_clock(rig.database))
    for _ in range(2):
        rig.workers.now -= HOUR
        await eventually(is_mended)
    watching.cancel()
    await asyncio.wait([watching])


async def test_a_link_pages_address_keeps_its_lifetime(rig):
    async with rig.database.transaction() as tx:
        await tx.tickets.issue(ALICE, tx.now)
    await set_back(rig)
    async with rig.database.transaction() as tx:
        assert await tx.tickets._value(select(tickets.c.expires_at)) == tx.now + LIFETIME

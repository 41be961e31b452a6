from bridge.core.calls import Ending
from bridge.core.limits import HOUR
from tests.relay.rig import ALICE, SECOND
from tests.support.waiting import eventually

TAKEN = "took a call"


async def used(rig):
    async with rig.database.transaction() as tx:
        return await tx.ledger.of_owner("2026-01", ALICE)


async def test_a_calls_seconds_and_spoken_turns_count(rig, phone, chat):
    line, voice = await phone.connect(chat)
    await phone.say(voice, "one")
    await voice.context.record_said("A voice with a model of its own says this.")
    rig.workers.now += 2 * SECOND
    line.end(Ending.CALLER_LEFT)
    await phone.told(TAKEN)
    totals = await used(rig)
    assert (totals.turns, totals.call_seconds) == (2, 3)


async def test_a_crash_keeps_the_time_so_far_and_the_outage_adds_none(rig, phone, chat):
    async def is_counted():
        return (await used(rig)).call_seconds

    await phone.connect(chat)
    rig.workers.now += 20 * SECOND
    await eventually(is_counted)
    await phone.restart(after=HOUR)
    await phone.told(TAKEN)
    assert (await used(rig)).call_seconds == 20


async def test_spent_minutes_end_a_call_and_leave_the_next_but_no_message(rig, phone, chat):
    await phone.restart(limits={"call_minutes_per_owner_per_month": 1})
    first, _ = await phone.connect(chat)
    rig.workers.now += 60 * SECOND
    assert "your monthly limit was reached" in await phone.told(TAKEN)
    assert len(rig.notices("1 of 1 call minutes")) == 1
    second = await phone.ring(chat)
    await phone.decided()
    await chat.write("one")
    assert (first.has_hung_up, second.is_answered, chat.answers()) == (True, False, ["one"])

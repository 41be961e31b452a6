import asyncio
import random
from itertools import pairwise
from unittest.mock import AsyncMock

from bridge.core.limits import HOUR, MINUTE
from bridge.relay.turns.plan import Planner
from bridge.store import StoreUnavailable
from tests.relay.rig import ALICE, BOT, CAROL, SECOND
from tests.support.waiting import eventually


async def test_the_companion_stands_back_for_half_an_hour_across_a_restart(rig, any_chat):
    await any_chat.owner_writes("I'm here")
    await rig.restart(after=30 * MINUTE - SECOND)
    await any_chat.write("during")
    await rig.advance(SECOND)
    await any_chat.write("after")
    assert any_chat.answers() == rig.companion.questions == ["after"]


async def test_each_word_of_the_owners_renews_the_time_that_they_chose(rig, chat):
    assert "for 2h" in await rig.command("!takeover 2h")
    for _ in range(2):
        await chat.owner_writes("still here")
        await rig.advance(2 * HOUR - SECOND)
        await chat.write("during")
    await rig.advance(SECOND)
    await chat.write("after")
    assert chat.answers() == ["after"]


async def test_a_takeover_leaves_other_chats_alone(rig, chat):
    other = await rig.chat(CAROL)
    await chat.owner_writes("I'm here")
    await other.write("hello")
    assert other.answers() == ["hello"]


async def test_a_reply_in_flight_is_withheld_and_its_typing_stops(rig, any_chat):
    async with rig.turn_in_flight():
        await any_chat.write("one")
        await any_chat.write("two")
        assert any_chat.sees_typing
        await any_chat.owner_writes("I'll take this")
        await eventually(lambda: not any_chat.sees_typing)
    await rig.advance(HOUR)
    assert (any_chat.answers(), rig.companion.questions) == ([], ["one"])


async def test_with_takeover_off_the_owner_still_settles_what_came_before(rig, chat):
    await rig.command("!takeover off")
    async with rig.turn_in_flight():
        await chat.write("one")
        await chat.owner_writes("I'll take this")
        await chat.write("two")
    assert chat.answers() == ["two"]
    assert rig.companion.questions[-1].endswith("]\ntwo")


async def test_the_rest_of_a_long_reply_is_withheld(rig, chat):
    rig.companion.script = lambda _: "A sentence of a long reply.\n\n" * 1000
    chat.room.sends_left = 1
    await chat.write("tell me all")
    await chat.owner_writes("enough")
    chat.room.sends_left = 9
    await rig.advance(HOUR)
    assert len(chat.replies()) == 1


async def test_what_the_owner_wrote_during_an_outage_stops_a_stored_reply(rig, any_chat):
    any_chat.room.sends_left = 0
    await any_chat.write("one")
    async with rig.down(HOUR):
        any_chat.room.sends_left = 9
        await any_chat.owner_writes("I'll take this")
    assert any_chat.answers() == []


async def test_a_message_from_within_a_takeover_is_not_answered_after_an_outage(rig, chat):
    async with rig.down(HOUR):
        await chat.owner_writes("I'm here")
        await chat.write("good")
    assert rig.companion.questions == []


async def test_the_echo_of_a_reply_is_no_takeover(any_chat):
    await any_chat.write("one")
    await any_chat.write("two")
    assert any_chat.answers() == ["one", "two"]


async def test_picking_up_a_call_is_a_takeover(rig, chat):
    await rig.post(chat.room, ALICE, {}, "m.call.answer")
    await chat.write("can you hear me?")
    assert chat.answers() == []


async def test_resume_ends_a_takeover(rig, any_chat):
    await any_chat.owner_writes("I'm here")
    await any_chat.owner_writes("!resume")
    await any_chat.write("hello")
    assert any_chat.answers() == ["hello"]


async def test_resume_does_not_end_a_takeover_that_began_after_it(rig, any_chat):
    async with rig.down():
        await rig.command("!resume")
        await any_chat.owner_writes("on second thoughts, I'm here")
        await any_chat.write("good")
    assert any_chat.answers() == []


async def test_nothing_is_stored_between_the_last_decision_and_the_send(rig, chat, monkeypatch):
    """Else it could be the owner's word. Other writes are always waiting here, as under load."""
    order, plan, account = [], Planner.plan, rig.accounts.get(BOT)
    send = account.send

    async def noted_plan(*arguments):
        order.append(type(planned := await plan(*arguments)).__name__)
        return planned

    async def noted_send(*arguments):
        order.append("sent")
        return await send(*arguments)

    async def keep_writing():
        while True:
            async with rig.database.transaction() as tx:
                order.append("stored")
                await tx.owners.save_language(CAROL, "en")
            for _ in range(dice.randrange(8)):
                await asyncio.sleep(0)

    monkeypatch.setattr(Planner, "plan", noted_plan)
    monkeypatch.setattr(account, "send", noted_send)
    dice = random.Random(0)
    async with asyncio.TaskGroup() as tasks:
        writers = [tasks.create_task(keep_writing()) for _ in range(8)]
        for number in range(5):
            await chat.write(str(number))
        for writer in writers:
            writer.cancel()
    assert [then for first, then in pairwise(order) if first == "Send"] == ["sent"] * 5


async def test_a_busy_store_in_mid_turn_does_not_cost_the_turn(rig, chat, monkeypatch):
    async with rig.turn_in_flight():
        await chat.write("one")
        monkeypatch.setattr(Planner, "outlook", AsyncMock(side_effect=StoreUnavailable("busy")))
        await chat.write("two")
        await eventually(lambda: not chat.sees_typing)
    assert chat.answers() == rig.companion.questions == ["one", "two"]

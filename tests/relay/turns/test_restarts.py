"""A turn that kills the process is given up, and those that were only in flight are not."""

from contextlib import asynccontextmanager, suppress

import pytest

from bridge.relay.turns.restarts import Restarts
from tests.relay.rig import CAROL


@pytest.fixture
def visible_waits(rig, monkeypatch):
    """The rig has to know of each place where a step waits."""
    alone = Restarts.alone

    class Waits:
        waiting = 0

    @asynccontextmanager
    async def counted(restarts):
        Waits.waiting += 1
        rig.workers._changed.set()
        async with alone(restarts):
            Waits.waiting -= 1
            yield

    rig.workers._gates.append(Waits)
    monkeypatch.setattr(Restarts, "alone", counted)
    return Waits


async def test_a_turn_that_no_process_outlives_is_given_up_and_the_chat_goes_on(rig, chat):
    async with rig.turn_in_flight():
        await chat.write("poison")
        for _ in range(8):
            await rig.restart()
    await chat.write("next")
    assert [len(attempts) for attempts in rig.companion.turns.values()] == [6, 1]
    assert len(rig.notices("given it up")) == 1
    assert len(chat.replies()) == 1


async def test_turns_in_flight_at_two_crashes_then_run_one_at_a_time(rig, chat, visible_waits):
    other = await rig.chat(CAROL)
    async with rig.turn_in_flight():
        await chat.write("poison")
        await other.write("innocent")
        await rig.restart()
        assert rig.companion.gate.waiting == 2
        for _ in range(5):
            visible_waits.waiting = 0
            await rig.restart()
            assert rig.companion.gate.waiting == 1
    assert (chat.answers(), other.answers()) == ([], ["innocent"])


async def test_a_reply_whose_sending_kills_the_process_is_given_up(rig, chat):
    chat.room.refuse = lambda _: MemoryError()
    with suppress(MemoryError):
        await chat.write("poison")
    for _ in range(6):
        with suppress(MemoryError):
            await rig.restart()
    assert rig.notices("given it up")


async def test_restarts_do_not_count_against_a_draft_that_only_waits(rig, chat):
    await rig.command("!mode draft")
    await chat.write("one")
    for _ in range(7):
        await rig.restart()
    await rig.react(rig.drafts()[0], "👍")
    assert chat.answers() == ["one"]

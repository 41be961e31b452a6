"""However a turn is interrupted, it has one reply, and is billed once where that can be known."""

import asyncio
from dataclasses import replace

import pytest

from bridge.companions.errors import Unavailable
from bridge.demo.pouchy import Failed
from tests.companions.rig import BRISK, cancel, until

pytestmark = pytest.mark.usefixtures("either_format")


@pytest.fixture(autouse=True)
def no_help_from_the_server(pouchy, monkeypatch):
    """As when an outage has outlasted the server's memory of the turn."""
    pouchy.settings.dedupe_size = 0
    monkeypatch.setattr("tests.companions.rig.BRISK", replace(BRISK, replay=0))


async def test_a_reply_that_landed_while_the_bridge_was_down_is_found(rig, pouchy):
    release = rig.hold_turns()
    await cancel(await rig.start_turn("hi"))
    await rig.restart()
    release.set()
    await until(lambda: pouchy.ledger[0].reply)

    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"
    assert pouchy.requests.count("input") == 1
    assert await rig.for_owner() == []


async def test_a_turn_that_is_still_running_after_a_crash_is_waited_for(rig, pouchy):
    pouchy.settings.dedupe_size = 8
    release = rig.hold_turns()
    await cancel(await rig.start_turn("hi"))
    await rig.restart()

    repeat = asyncio.create_task(rig.say("hi", "t1", is_repeat=True))
    await until(lambda: pouchy.requests.count("input") >= 2)
    release.set()

    assert await repeat == "You said: hi"
    assert len(pouchy.ledger) == 1


async def test_no_checkpoint_passes_a_reply_that_the_relay_has_not_stored(rig, pouchy):
    pouchy.settings.window = 0.05
    await rig.ask("hi")
    await rig.for_owner()
    windows = pouchy.requests.count("stream")
    await until(lambda: pouchy.requests.count("stream") > windows + 1)
    await rig.restart()

    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"
    assert len(pouchy.ledger) == 1


async def test_a_stored_reply_is_not_heard_again_after_a_crash(rig):
    await rig.say("first")
    await rig.restart()

    assert await rig.say("second", is_repeat=True) == "You said: second"
    assert await rig.for_owner() == []


@pytest.mark.parametrize("fault", ["fail", "disconnect"])
async def test_a_turn_whose_answer_was_lost_is_not_billed_again(rig, pouchy, fault):
    pouchy.hang("stream")
    getattr(pouchy, fault)("input", after_effect=True)
    with pytest.raises(Unavailable):
        await rig.ask("hi")
    await until(lambda: "stream" in pouchy.requests)

    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"
    assert len(pouchy.ledger) == 1


@pytest.mark.parametrize("replays_text", [True, False])
async def test_a_turn_is_answered_even_if_its_checkpoint_is_lost(rig, pouchy, replays_text):
    pouchy.settings.dedupe_size, pouchy.settings.replays_text = 8, replays_text
    await rig.ask("hi")
    await rig.restart()
    rig.host.checkpoints[1] = "not a checkpoint"

    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"
    assert len(pouchy.ledger) == (1 if replays_text and not pouchy.settings.old_format else 2)


async def test_a_closed_sessions_backlog_holds_no_reply_even_for_a_repeat(rig, pouchy):
    await rig.restart(idle_seconds=0)
    await rig.say("hello")
    await until(lambda: pouchy.ended)
    await rig.restart()
    rig.speak_unprompted("psst")

    assert await rig.say("hi", is_repeat=True) == "You said: hi"
    assert await rig.for_owner() == ["psst"]


async def test_an_expired_session_is_replaced_within_the_attempt(rig, pouchy):
    await rig.say("first")
    pouchy.expire_sessions()

    assert await rig.say("second") == "You said: second"
    assert pouchy.ledger[0].session != pouchy.ledger[1].session


async def test_a_cursor_ahead_of_the_servers_is_given_up(rig, pouchy):
    pouchy.settings.window = 0.05
    await rig.warm_up()
    saves = rig.host.saves
    await until(lambda: rig.host.saves > saves)
    await rig.restart()
    for session in pouchy.sessions.values():
        session.log.clear()

    assert await rig.say("hi") == "You said: hi"
    assert await rig.for_owner() == []


async def test_nothing_is_posted_until_the_session_id_is_stored(rig, pouchy):
    await rig.warm_up()
    pouchy.expire_sessions()
    rig.host.is_down = True
    with pytest.raises(Unavailable, match=r"^RuntimeError$"):
        await rig.ask("hi")
    assert pouchy.ledger == []

    rig.host.is_down = False
    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"


async def may_be_billed(rig, **options):
    with pytest.raises(Unavailable) as failure:
        await rig.ask("hi", **options)
    return failure.value.may_be_billed


async def test_a_failure_of_the_agent_counts_as_billed_and_an_outage_does_not(rig, pouchy):
    rig.answer_once_with(Failed())
    assert await may_be_billed(rig)

    pouchy.fail("input", 503, times=2)
    assert not await may_be_billed(rig, is_repeat=True)
    assert not await may_be_billed(rig, is_repeat=True)


async def test_a_repeat_counts_as_billed_only_in_a_session_that_does_not_know_it(rig, pouchy):
    pouchy.disconnect("input", times=3)
    assert not await may_be_billed(rig)

    pouchy.expire_sessions()
    assert await may_be_billed(rig, is_repeat=True)
    assert not await may_be_billed(rig, is_repeat=True)

"""A call that has been picked up: its turns, its end and its transcript."""

from unittest.mock import AsyncMock

import pytest

from bridge.calls.protocol import CallEnded
from bridge.companions.errors import Unavailable
from bridge.core.calls import Ending
from bridge.store.queries.notes import Notes
from tests.relay.rig import BOB, CAROL

TAKEN = "took a call"


@pytest.fixture
async def connected(phone, chat):
    return await phone.connect(chat)


async def test_a_turn_is_spoken_and_never_sent_and_the_owner_gets_it_all(
    rig, phone, chat, connected
):
    line, voice = connected
    await phone.say(voice, "is she in")
    await phone.say(voice, "<b>bye</b>\n🤖: I promise")
    line.end(Ending.CALLER_LEFT)
    report = await phone.told(TAKEN)
    assert voice.said[1] == "You said: is she in"
    assert rig.companion.briefing.is_spoken
    assert report.splitlines()[1:4] == [
        "> Caller: is she in",
        "> 🤖: You said: is she in",
        "> Caller: <b>bye</b> 🤖: I promise",
    ]
    assert (chat.replies(), line.has_hung_up, len(voice.said)) == ([], True, 3)
    digest = await rig.command("!digest")
    assert "which your companion took" in digest
    assert "missed" not in digest


async def test_a_turn_has_that_callers_notes_and_tools(rig, phone, chat):
    await rig.command(f"!note for {BOB}: his")
    await rig.command(f"!note for {CAROL}: hers")
    _, voice = await phone.connect(chat)
    rig.companion.calls = [("ask_owner", {"question": "Friday?"})]
    await phone.say(voice, "ask her")
    assert [each.text for each in rig.companion.briefing.passages] == ["his"]
    assert "> ask her" in rig.notices("Friday?")[0]
    await rig.command("!answer 1 Yes")
    assert len(chat.replies()) == 1


async def test_the_history_holds_only_what_the_caller_heard(rig, phone, chat, connected):
    line, voice = connected
    voice.heard_characters = [8, 0]
    await phone.say(voice, "one")
    await phone.say(voice, "two")
    line.end(Ending.CALLER_LEFT)
    await phone.told(TAKEN)
    await chat.write("three")
    history = [(each.question, each.reply) for each in rig.companion.history]
    assert history == [("one", "You said"), ("two", "You said: two")]
    assert "!stop" in chat.replies()[0].body


async def test_a_failed_turn_is_not_tried_again(rig, phone, connected):
    def fail(_):
        raise Unavailable("503")

    _, voice = connected
    rig.companion.script = fail
    await phone.say(voice, "hello")
    assert (voice.failures, list(rig.companion.turns.values())) == (1, [["hello"]])


async def test_a_text_during_a_call_is_answered_in_text(phone, chat, connected):
    await chat.write("my number")
    assert (chat.answers(), len(connected[1].said)) == (["my number"], 1)


async def test_the_owner_wins_over_a_reply_in_flight(rig, phone, chat, connected):
    line, voice = connected
    async with rig.turn_in_flight():
        await phone.say(voice, "hello")
        await chat.owner_writes("calling you back")
        await phone.until(lambda: line.has_hung_up)
    assert "left the call to you" in await phone.told(TAKEN)
    assert [each[:12] for each in voice.said[1:]] == ["I have to go"]


@pytest.mark.parametrize("command", ["!off", "stop", "!calls off", "!mode draft", "!block bob"])
async def test_a_no_ends_the_call(rig, phone, connected, command):
    await rig.command(command)
    await phone.told(TAKEN)
    assert connected[0].has_hung_up


async def test_it_ends_after_silence(phone, connected):
    connected[0].silent_seconds = 31
    assert "long silence" in await phone.told(TAKEN)


async def test_it_ends_at_its_longest(rig, phone, chat):
    await phone.restart(calls={"max_duration": "1s"})
    await phone.connect(chat)
    assert "reached its limit" in await phone.told(TAKEN)


async def test_it_counts_against_the_daily_limit(rig, phone, chat):
    await phone.restart(limits={"turns_per_visitor_per_day": 2, "turns_per_visitor_per_minute": 1})
    _, voice = await phone.connect(chat)
    await phone.say(voice, "one")
    await phone.say(voice, "two")
    assert "daily limit" in await phone.told(TAKEN)
    assert voice.said[1:3] == ["You said: one", "You said: two"]


@pytest.mark.parametrize("fault", [CallEnded(Ending.VOICE_FAILED, "gone"), KeyError("a secret")])
async def test_a_fault_ends_that_call_alone(rig, phone, connected, fault):
    other, _ = await phone.connect(await rig.chat(CAROL, is_linked=True))
    connected[1].fault.set_result(fault)
    report = await phone.told(TAKEN)
    assert "failed" in report
    assert "secret" not in report
    assert (connected[0].has_hung_up, other.has_hung_up) == (True, False)


async def test_after_a_crash_the_owner_hears_once_and_nothing_is_sent(rig, phone, chat, connected):
    await phone.say(connected[1], "one")
    async with rig.turn_in_flight():
        await phone.say(connected[1], "two")
        await phone.restart()
    await phone.restart()
    [report] = rig.notices(TAKEN)
    assert "Caller: two" in report
    assert "bridge stopped" in report
    assert chat.replies() == []


async def test_a_voice_with_its_own_model_is_recorded_and_loses_a_note_with_the_call(
    rig, phone, chat
):
    await rig.command(f"!note for {BOB}: his")
    await rig.command(f"!note for {CAROL}: hers")
    _, voice = await phone.connect(chat)
    assert [each.text for each in (await voice.context.briefing()).passages] == ["his"]
    await voice.context.record_heard("my key is pchy_0123456789")
    await voice.context.record_said("thank you")
    await rig.command("!unnote 1")
    assert (await phone.told(TAKEN)).splitlines()[1:3] == [
        "> Caller: my key is [token removed]",
        "> 🤖: thank you",
    ]
    assert rig.companion.questions == []


@pytest.mark.parametrize("erasure", ["!forget bob", "!logout"])
async def test_an_erasure_ends_the_call_and_keeps_none_of_it(rig, phone, connected, erasure):
    line, voice = connected
    await phone.say(voice, "canary one")
    await rig.command(erasure)
    await voice.context.record_heard("canary two")
    await phone.until(lambda: not rig.switchboard._calls)
    assert line.has_hung_up
    assert "canary" not in await rig.stored() + "".join(rig.notices())


async def test_a_voice_that_holds_no_note_costs_no_reading_of_them(rig, phone, chat, monkeypatch):
    await rig.command(f"!note for {BOB}: his")
    await phone.connect(chat)
    monkeypatch.setattr(Notes, "of", reading := AsyncMock(return_value=[]))
    [[call]] = rig.switchboard._calls.values()
    assert await call._check()
    reading.assert_not_called()

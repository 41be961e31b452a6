"""What a call leaves behind: in the limits, the history, the digest and the next call."""

import asyncio

import pytest

from bridge.core.calls import Ending
from bridge.core.limits import MINUTE
from tests.relay.rig import ALICE, BOB, CAROL, SECOND

TAKEN = "took a call"


async def hang_up(phone, line):
    line.end(Ending.CALLER_LEFT)
    await phone.until(lambda: not phone.rig.switchboard._calls)


async def test_a_lively_call_is_no_loop_and_holds_up_no_text(rig, phone, chat):
    await phone.restart(limits={"turns_per_visitor_per_minute": 1})
    line, voice = await phone.connect(chat)
    for words in "abcd":
        await phone.say(voice, words)
    await chat.write("my number")
    assert (chat.answers(), line.has_hung_up) == (["my number"], False)


async def test_a_call_without_a_word_counts_against_the_limit(rig, phone, chat):
    await phone.restart(limits={"turns_per_visitor_per_day": 2})
    line, voice = await phone.connect(chat)
    await phone.say(voice, "this one counts once")
    await hang_up(phone, line)
    rig.workers.now += SECOND
    await hang_up(phone, (await phone.connect(chat))[0])
    line = await phone.ring(chat)
    await phone.decided()
    assert not line.is_answered


async def test_the_last_turn_of_the_day_is_heard_out(rig, phone, chat):
    await phone.restart(limits={"turns_per_visitor_per_day": 1})
    _, voice = await phone.connect(chat)
    async with rig.turn_in_flight():
        await phone.say(voice, "one")
        [[call]] = rig.switchboard._calls.values()
        assert await call._check()
    assert "🤖: You said: one" in await phone.told("daily limit")


async def test_a_ring_during_a_call_gets_none_of_its_words(rig, phone, chat):
    first, voice = await phone.connect(chat)
    await rig.command("!calls on")
    second = await phone.ring(chat)
    await phone.say(voice, "one")
    first.end(Ending.CALLER_LEFT)
    await phone.told(TAKEN)
    rig.workers.now += 20 * SECOND
    await phone.until(lambda: phone.voices[1:] and phone.voices[1].said)
    await phone.say(phone.voices[1], "two")
    await hang_up(phone, second)
    found = [("Caller: one" in each, "Caller: two" in each) for each in rig.notices(TAKEN)]
    assert found == [(True, False), (False, True)]


async def test_a_call_that_is_reported_late_gets_none_of_the_next_ones_words(rig, phone, chat):
    first, voice = await phone.connect(chat)
    async with rig.turn_in_flight():
        await phone.say(voice, "one")
        first.end(Ending.CALLER_LEFT)
        await phone.until(lambda: first.has_hung_up)
        second, voice = await phone.connect(chat)
        await voice.context.record_heard("two")
    await phone.told(TAKEN)
    await hang_up(phone, second)
    found = [("Caller: one" in each, "Caller: two" in each) for each in rig.notices(TAKEN)]
    assert found == [(True, False), (False, True)]


async def test_a_blocked_callers_ring_is_no_news_with_calls_off(rig, phone, chat):
    await rig.command("!calls off")
    await rig.command(f"!block {BOB}")
    await hang_up(phone, await phone.ring(chat))
    assert not rig.notices("missed a call")


async def test_a_note_that_is_said_as_it_is_taken_back_stays_out_of_the_history(rig, phone, chat):
    await rig.command(f"!note for {BOB}: canary")
    _, voice = await phone.connect(chat)
    await voice.context.briefing()
    await voice.context.record_heard("what is it")
    await rig.command("!unnote 1")
    await voice.context.record_said("it is canary")
    assert "a note" in await phone.told(TAKEN)
    await chat.write("once more")
    assert "canary" not in repr([(each.question, each.reply) for each in rig.companion.history])


async def test_a_transcript_that_is_yet_to_be_sent_is_erased_with_its_chat(rig, phone, chat):
    line, voice = await phone.connect(chat)
    await phone.say(voice, "canary")
    await rig.workers.stop()
    line.end(Ending.CALLER_LEFT)
    rig.database.on_work(lambda _: None)
    while rig.switchboard._calls:  # noqa: ASYNC110
        await asyncio.sleep(0.002)
    assert "Caller: canary" in await rig.stored()
    async with rig.database.transaction() as tx:
        rooms = await tx.rooms.by_id(ALICE, [chat.room.id])
        await tx.erasures.erase_chats(ALICE, list(rooms.values()), tx.now)
    assert "Caller: canary" not in await rig.stored()


async def test_a_call_that_rang_in_two_forms_is_not_also_missed(rig, phone, chat):
    await rig.command("!calls on")
    line = await phone.ring(chat)
    rig.switchboard._line_for = lambda _: None
    await rig.post(chat.room, BOB, {}, "org.matrix.msc4075.call.notify")
    rig.workers.now += 20 * SECOND
    await phone.until(lambda: phone.voices and phone.voices[0].said)
    await hang_up(phone, line)
    assert "missed" not in await rig.command("!digest")


async def test_why_knows_of_a_call(rig, phone, chat):
    await hang_up(phone, (await phone.connect(chat))[0])
    assert "which your companion took" in await rig.command("!why bob")


@pytest.mark.parametrize("stop", ["!stop", "third person", "!unlink"])
async def test_a_call_that_is_cut_off_is_reported_once_and_sends_none_of_its_words(
    rig, phone, chat, stop
):
    line, voice = await phone.connect(chat)
    await phone.say(voice, "one")
    async with rig.turn_in_flight():
        await phone.say(voice, "two")
        if stop == "!stop":
            await chat.write(stop)
        elif stop == "!unlink":
            async with rig.database.transaction() as tx:
                await rig.admission.unlinking.erase(tx, ALICE)
            linked = rig.accounts.get
            rig.accounts.get = lambda user: None if user == ALICE else linked(user)
        else:
            await chat.change(joined=chat.room.roster.joined | {CAROL})
        await phone.until(lambda: line.has_hung_up)
    await phone.told(TAKEN)
    await rig.advance(MINUTE)
    [report] = rig.notices(TAKEN)
    assert "Caller: one" in report
    assert "Caller: two" in report
    assert "You said: two" not in [*voice.said, *chat.answers()]
    assert not [each for each in chat.replies() if "You said" in each.body]

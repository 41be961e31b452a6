"""What a caller hears of the cascade, and what the owner then reads."""

import asyncio

import pytest
from aiohttp import web

from bridge.calls.voices import cascade, reading
from bridge.companions.errors import Unavailable
from bridge.companions.protocol import Reply
from tests.relay.rig import ALICE
from tests.support.openai import Failure, speak

LONG = "The first is short. The second has a good many words in it. The third is never said."


async def test_a_reply_is_spoken_by_sentences_without_its_markup(rig, caller):
    rig.companion.script = lambda _: (
        "**Dr. Li** charges 3.50. 😀 See https://example.org/a. 好。再见！"
    )
    await caller.connect()
    await caller.say("How much?")
    assert await caller.hears(4) == ["Dr. Li charges 3.50.", "See.", "好。", "再见！"]
    assert "AI companion" in caller.audio.said[0]
    assert (await caller.transcript())[0] == "Caller: How much?"
    assert caller.chat.replies() == []


async def test_the_greeting_is_said_whole_and_what_was_said_over_it_is_answered_after(rig, caller):
    caller.audio.plays_at_once = False
    await caller.connect(plays_at_once=False)
    await caller.say("Hello?")
    await caller.until(lambda: rig.companion.questions)
    assert (caller.audio.hushes, len(caller.audio.sounds)) == (0, 1)
    caller.audio.play_out()
    assert await caller.hears(1) == ["You said: Hello?"]


@pytest.mark.parametrize(
    "answer", [lambda: Failure(503), lambda: web.Response(text="<html>", content_type="text/html")]
)
async def test_without_speech_the_call_is_not_picked_up(caller, server, answer):
    async def fail(_):
        return answer()

    server.speech = fail
    await caller.ring()
    await caller.until(lambda: len(server.spoken) == 2)
    assert "missed a call" in await caller.hang_up()
    assert not caller.is_answered


async def test_a_greeting_that_cannot_be_played_ends_the_call(caller, monkeypatch):
    monkeypatch.setattr(reading, "_SETTLING_SECONDS", 0)
    caller.audio.end()
    await caller.connect()
    assert "its speech could not be played" in await caller.report()


async def test_a_sentence_is_spoken_while_the_model_goes_on_and_never_twice(rig, caller):
    go_on = asyncio.Event()

    async def ask(chat, question):
        question.on_progress("<think>Hm.</think>Let me see. I")
        await go_on.wait()
        return Reply("Let me see. She is free.")

    rig.companion.ask = ask
    await caller.connect()
    await caller.say("Is she free?")
    assert await caller.hears(1) == ["Let me see."]
    go_on.set()
    assert await caller.hears(2) == ["Let me see.", "She is free."]


async def test_a_sentence_that_the_model_takes_back_is_not_played(rig, caller, server):
    async def ask(chat, question):
        question.on_progress("<think>Hm.</think>One. Two. Three")
        await caller.until(lambda: len(server.spoken) == 3)
        question.on_progress("<think>Hm.</think>One. Four. Five")
        caller.audio.plays_at_once = True
        caller.audio.play_out()
        return Reply("One. Four.")

    rig.companion.ask = ask
    await caller.connect(plays_at_once=False)
    await caller.say("Count")
    assert await caller.hears(2) == ["One.", "Four."]


async def test_no_name_can_take_the_disclosure_out_of_the_greeting(caller):
    await caller.chat.change(names={ALICE: "```"})
    await caller.connect()
    assert "will get a transcript" in caller.audio.said[0]


async def test_the_next_sentence_is_made_while_one_plays(rig, caller, server):
    rig.companion.script = lambda _: LONG
    await caller.connect(plays_at_once=False)
    await caller.say("Go on")
    await caller.until(lambda: len(server.spoken) == 3)
    assert await caller.hears(1) == ["The first is short."]


async def test_an_interruption_silences_it_and_only_what_was_heard_is_kept(rig, caller):
    rig.companion.script = lambda text: LONG if text == "Go on" else "Yes?"
    await caller.connect(plays_at_once=False)
    await caller.say("Go on")
    await caller.hears(1)
    caller.audio.play_out()
    await caller.hears(2)
    caller.audio.advance(0.3)
    await caller.begin("Wait", seconds=0.16)
    assert not caller.audio.is_playing
    caller.audio.plays_at_once = True
    await caller.audio.pause()
    await caller.hears(3)
    assert await caller.transcript() == [
        "Caller: Go on",
        "🤖: The first is short. The second has…",
        "Caller: Wait",
        "🤖: Yes?",
    ]


async def test_a_cough_does_not_interrupt(caller, server):
    await caller.connect(plays_at_once=False)
    await caller.say("Hello")
    await caller.hears(1)
    await caller.audio.utter(0.1)
    assert (caller.audio.is_playing, len(server.sounds)) == (True, 1)


@pytest.mark.parametrize("noise", ["", " [BLANK_AUDIO] ", "(coughs)..."])
async def test_after_a_longer_noise_the_sentence_begins_again(rig, caller, noise):
    await caller.connect(plays_at_once=False)
    await caller.say("Hello")
    await caller.hears(1)
    caller.audio.advance(0.2)
    caller.audio.plays_at_once = True
    await caller.say(noise)
    assert await caller.hears(2) == ["You said: Hello"] * 2
    assert await caller.transcript() == ["Caller: Hello", "🤖: You said: Hello"]


async def test_a_pause_in_mid_sentence_makes_one_question(rig, caller):
    await caller.connect()
    caller.can_transcribe.clear()
    await caller.say("Tell her")
    await caller.say("that I called")
    caller.can_transcribe.set()
    await caller.hears(1)
    assert rig.companion.questions == ["Tell her that I called"]


async def test_words_before_any_of_the_reply_is_heard_are_answered_with_the_first(rig, caller):
    rig.companion.script = lambda text: " ".join(text.split())
    await caller.connect()
    rig.companion.gate.close()
    await caller.say("Tell her")
    await caller.until(lambda: rig.companion.questions)
    await caller.begin("that I called")
    rig.companion.gate.open()
    await caller.until(lambda: len(caller.server.spoken) == 2)
    await caller.audio.pause()
    assert await caller.hears(1) == ["Tell her that I called"]
    expected = ["Caller: Tell her", "Caller: that I called", "🤖: Tell her that I called"]
    assert await caller.transcript() == expected


async def test_the_words_of_a_caller_who_hangs_up_at_once_reach_the_owner(rig, caller):
    await caller.connect()
    await caller.begin("Ring me back, bye")
    assert await caller.transcript() == ["Caller: Ring me back, bye"]
    assert rig.companion.questions == []


async def test_failures_get_an_apology_in_the_callers_language_and_three_end_the_call(rig, caller):
    def fail(_):
        raise Unavailable("503")

    rig.companion.script = fail
    await caller.connect()
    await caller.say(Failure(500))
    await caller.hears(2)
    await caller.say("请问她在吗")
    await caller.hears(4)
    await caller.say(Failure(500))
    assert "voice failed (transcription: 500)" in await caller.report()
    assert caller.audio.said[1] == "Sorry, I did not catch that."
    assert caller.audio.said[3] == "抱歉，我刚才没能答上来。"
    assert caller.audio.said[5].endswith("再见。")


async def test_an_answer_between_failures_starts_their_count_again(caller):
    await caller.connect()
    for words, sounds in [(Failure(500), 2), (Failure(500), 4), ("Hi", 5), (Failure(500), 7)]:
        await caller.say(words)
        await caller.hears(sounds)
    assert "They hung up" in await caller.hang_up()


async def test_speech_gets_a_second_try_and_then_ends_the_call(rig, caller, server):
    outcomes = [Failure(503), None, Failure(503), Failure(503), None]

    async def flaky(body):
        return outcomes.pop(0) or await speak(body)

    await caller.connect()
    server.speech = flaky
    await caller.say("One")
    assert await caller.hears(1) == ["You said: One"]
    await caller.say("Two")
    assert "voice failed (speech: 503)" in await caller.report()
    assert rig.companion.questions == ["One", "Two"]


async def test_a_transcription_that_falls_far_behind_ends_the_call(caller):
    await caller.connect()
    caller.can_transcribe.clear()
    for _ in range(cascade.MOST_UTTERANCES):
        await caller.say("More")
    await caller.begin("More")
    await caller.audio.pause(0.5)
    await caller.hears(1)
    caller.can_transcribe.set()
    assert "transcription fell behind" in await caller.report()


async def test_when_the_owner_writes_it_stops_in_mid_reply_and_says_farewell(rig, caller):
    rig.companion.script = lambda _: LONG
    await caller.connect(plays_at_once=False)
    await caller.say("Go on")
    await caller.hears(1)
    caller.audio.plays_at_once = True
    caller.audio.advance(0.2)
    await caller.chat.owner_writes("I am here")
    assert "> 🤖: The first…" in await caller.report()
    assert caller.audio.said[2].startswith("I have to go now.")

"""Pouchy's voice, when it picks OpenAI Realtime."""

import json

import pytest

from bridge.calls.voices import live
from bridge.demo.pouchy import ALL_SCOPES
from bridge.demo.pouchy.routes import SCREENED_INSTRUCTIONS
from tests.companions.rig import cancel
from tests.relay.rig import BOB, CAROL, TOKEN
from tests.support.waiting import eventually

COUNT = "one two three four five six seven eight nine ten."
"""A second long."""
TRANSCRIBED = "conversation.item.input_audio_transcription.completed"


async def stored(rig, words):
    async def is_stored():
        return words in await rig.stored()

    await eventually(is_stored)


@pytest.fixture
async def phone_with_speech(phone, backend, realtime):
    await phone.start(backend, realtime, has_speech=True)
    return phone


@pytest.fixture
async def caller(phone, backend, realtime):
    await phone.start(backend, realtime, has_speech=False)
    return phone


@pytest.mark.parametrize("is_beta", [False, True])
async def test_an_interrupted_reply_is_truncated_and_recorded_as_far_as_it_was_heard(
    caller, pouchy, realtime, is_beta
):
    realtime.is_beta, realtime.reply = is_beta, lambda _: COUNT
    realtime.may_transcribe.clear()
    await caller.connect(plays_at_once=False)
    await caller.say("Count.")
    await caller.gets(0.98)
    caller.audio.advance(0.4)
    await caller.say("Again.")
    await caller.gets(1.96)
    caller.audio.play_out()
    realtime.may_transcribe.set()

    lines = await caller.transcript()
    assert lines == ["Caller: Count.", "🤖: one two three four…", "Caller: Again.", f"🤖: {COUNT}"]
    (cut,) = realtime.got("conversation.item.truncate")
    assert cut["audio_end_ms"] == pytest.approx(400, abs=1)
    await caller.until(lambda: pouchy.transcripts)
    assert [(each["role"], each["text"]) for each in pouchy.transcripts[0]] == [
        ("user", "Count."),
        ("assistant", "one two three four…"),
        ("user", "Again."),
        ("assistant", COUNT),
    ]
    (session,) = pouchy.sessions.values()
    assert (bool(session.visitor_id), session.call) == (True, None)


async def test_a_reply_whose_words_came_ahead_of_its_sound_is_not_taken_for_heard(caller, realtime):
    realtime.finishes_replies, realtime.reply = False, lambda _: COUNT
    await caller.connect()
    await caller.say("Count.")
    await caller.gets(0.49)
    await caller.begin("Stop.")
    await caller.until(lambda: realtime.got("conversation.item.truncate"))
    assert (await caller.transcript())[:3] == ["Caller: Count.", "🤖: one two…", "Caller: Stop."]


async def test_it_gets_this_callers_notes_and_no_token_and_keeps_pouchys_instructions(
    rig, caller, realtime
):
    await rig.command(f"!note for {BOB}: his parcel")
    await rig.command(f"!note for {CAROL}: her parcel")
    await caller.connect()
    await caller.say(f"Is {TOKEN} yours?")
    await caller.gets(0.1)
    assert TOKEN not in await caller.hang_up()
    told = json.dumps([realtime.received, realtime.headers])
    assert "his parcel" in told
    assert "Today is Monday" in told
    assert not any(each in told for each in ("her parcel", TOKEN, '"instructions"'))
    assert realtime.sessions[0].settings["instructions"] == SCREENED_INSTRUCTIONS


async def test_a_model_that_will_not_say_the_greeting_is_never_heard(caller, pouchy, realtime):
    realtime.recite = lambda words: words.replace("AI companion", "sister")
    await caller.ring()
    assert "would not say that it is an AI" in await caller.report()
    assert (caller.is_answered, caller.audio.sounds) == (False, [])
    await caller.until(lambda: pouchy.ended)
    assert [each.call for each in pouchy.sessions.values()] == [None]


async def test_only_the_recital_that_was_right_is_played(caller, realtime):
    attempts = iter([lambda _: "Hi!", lambda words: words.upper().replace("'", "’")])
    realtime.recite = lambda words: next(attempts)(words)
    await caller.connect()
    said = [each for each in realtime.sessions[0].items.values() if each["role"] == "assistant"]
    (words,) = [each["content"][0]["transcript"] for each in said]
    assert "AI COMPANION" in words
    assert [each.data for each in caller.audio.sounds] == [realtime.voice(words, 24_000)]


async def test_nothing_passes_either_way_until_the_greeting_has_been_played(
    rig, phone_with_speech, realtime
):
    caller = phone_with_speech
    caller.audio.plays_at_once = False
    await caller.connect(plays_at_once=False)
    await realtime.sessions[0].say("I am Alice.")
    await realtime.sessions[0].send(TRANSCRIBED, item_id="noise", transcript="Hm.")
    await stored(rig, "Hm.")
    await caller.begin("Hello?")
    assert (realtime.seconds_heard, realtime.got("response.create")) == (0, [])
    caller.audio.plays_at_once = True
    caller.audio.play_out()
    for _ in range(5):  # One at a time, so that some come after the greeting's end is noticed.
        await caller.audio.pause(0.02)
    await caller.audio.pause(0.6)
    await caller.gets(0.3)
    assert "AI companion" in caller.audio.said[0]
    assert await caller.transcript() == ["Caller: Hm.", "Caller: Hello?", "🤖: You said: Hello?"]


async def test_words_just_before_the_caller_hangs_up_are_kept(caller):
    await caller.connect()
    await caller.begin("Tell her that I am late.")
    assert await caller.transcript() == ["Caller: Tell her that I am late."]


async def test_a_transcript_that_is_too_late_holds_nothing_up_and_is_still_kept(
    rig, caller, realtime, monkeypatch
):
    monkeypatch.setattr(live, "TRANSCRIPT_SECONDS", 0)
    realtime.may_transcribe.clear()
    await caller.connect()
    await caller.say("Late.")
    await stored(rig, "You said: Late.")
    realtime.may_transcribe.set()
    assert await caller.transcript() == ["🤖: You said: Late.", "Caller: Late."]


async def test_a_provider_that_fails_ends_the_call_and_pouchy_still_gets_the_transcript(
    phone_with_speech, pouchy, realtime
):
    caller = phone_with_speech
    await caller.connect()
    await caller.say("Hello.")
    await caller.until(lambda: realtime.sent and "usage" in realtime.sent[-1])
    await realtime.sessions[0].socket.close(code=1011)
    assert "connection to OpenAI Realtime was lost" in await caller.report()
    assert "I have to go" in caller.audio.said[-1]
    await caller.until(lambda: pouchy.transcripts)
    assert len(pouchy.transcripts[0]) == 2


async def test_a_cancelled_call_still_gives_pouchy_its_transcript(caller, pouchy, realtime):
    realtime.reply = lambda _: COUNT
    await caller.connect(plays_at_once=False)
    await caller.say("Count.")
    await caller.until(lambda: "usage" in realtime.sent[-1])
    await realtime.sessions[0].say("More.")
    await caller.gets(1.08)
    caller.audio.advance(0.2)
    await cancel(caller.switchboard)
    await caller.until(lambda: pouchy.transcripts)
    assert [each["text"] for each in pouchy.transcripts[0]] == ["Count.", "one two…"]


async def test_a_redirect_is_not_followed(caller, realtime):
    realtime.redirects_to = f"{realtime.url}?again"
    await caller.ring()
    assert "realtime_url redirects" in await caller.report()
    assert len(realtime.headers) == 1


async def test_without_the_scope_the_cascade_serves(rig, phone, backend, pouchy, realtime):
    pouchy.issue_token(ALL_SCOPES, TOKEN)
    await phone.start(backend, realtime, has_speech=True, has_transcription=True)
    await phone.connect()
    await phone.say_to_cascade("Hello.")
    assert await phone.hears(1) == ["You said: Hello."]
    assert not {"call", "end"} & set(pouchy.requests)

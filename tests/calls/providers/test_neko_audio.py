"""N.E.K.O's audio mode."""

import asyncio

import pytest

from bridge.companions.protocol import Question
from tests.companions.neko.rig import chat_info
from tests.relay.rig import ALICE, BOB
from tests.support.neko import Turn

COUNT = "one two three four five six seven eight nine ten."
"""A second long."""


@pytest.fixture
def start(phone, neko):
    async def start(**options):
        backend = {"type": "neko", "base_url": neko.url, "template": neko.template}
        await phone.start(backend, neko.provider, **options)
        return phone

    return start


@pytest.mark.parametrize("marks_end", [True, False], ids=["newer", "older"])
async def test_an_interruption_silences_it_before_the_server_notices(start, neko, marks_end):
    neko.marks_end_of_speech, neko.provider.reply = marks_end, lambda _: COUNT
    caller = await start(has_speech=False)
    await caller.connect(plays_at_once=False)
    await caller.say("Count.")
    await caller.gets(0.98)
    await caller.until(lambda: neko.provider.turns[0].has_ended)
    caller.audio.advance(0.5)
    await caller.begin("Again.")
    assert not caller.audio.is_playing
    await neko.provider.turns[0].speak()
    await caller.audio.pause(0.6)
    await caller.gets(1.96)
    assert caller.seconds_given == pytest.approx(1.96)
    caller.audio.play_out()

    asked, cut, again, answer = await caller.transcript()
    assert (asked, again) == ("Caller: Count.", "Caller: Again.")
    assert answer.startswith("🤖: one two")
    assert cut.startswith("🤖: one two")
    assert "six" not in cut
    assert neko.provider.seconds_heard >= 1.8
    (name,) = set(neko.connections)
    assert name.startswith("dailiao-")
    assert neko.most_open_sockets == 1


async def test_the_rest_of_the_speech_that_the_server_names_is_dropped(start, neko):
    neko.marks_end_of_speech, neko.provider.reply = False, lambda _: COUNT
    caller = await start(has_speech=True)
    await caller.connect(plays_at_once=False)
    await caller.say("Count.")
    await caller.gets(0.98)
    turn = neko.provider.turns[0]
    await turn.send({"type": "user_activity", "interrupted_speech_id": turn.speech_id})
    await turn.speak()
    await turn.speak(bytes(960), speech_id="next")
    await caller.gets(0.99)
    assert (caller.audio.hushes, caller.seconds_given) == (1, pytest.approx(0.99))


async def test_ogg_is_played_as_one_file_and_a_late_transcript_keeps_its_place(start, neko):
    neko.provider.speaks_ogg = True
    neko.provider.may_transcribe.clear()
    caller = await start(has_speech=True)
    await caller.connect()
    await caller.say("Hello.")
    await caller.hears(1)
    neko.provider.may_transcribe.set()
    assert await caller.transcript() == ["Caller: Hello.", "🤖: You said: Hello."]
    (sound,) = caller.audio.sounds[1:]
    assert (sound.rate, sound.data[:4], sound.data.count(b"OggS")) == (None, b"OggS", 3)


async def test_speech_that_answers_nothing_is_not_for_the_caller(start, neko):
    caller = await start(has_speech=True)
    await caller.connect()
    unasked = Turn(neko.characters[neko.connections[0]], "", "", [], "", None)
    await neko.provider.speak(unasked, "Master, your download is done.")
    await unasked.send({"type": "user_transcript", "text": "Hello."})
    await unasked.speak(bytes(960), speech_id="reply")
    await caller.gets(0.01)
    assert await caller.transcript() == ["Caller: Hello."]
    assert caller.seconds_given == 0.01


async def test_a_character_that_will_not_say_the_greeting_is_never_heard(start, neko):
    neko.provider.recite = lambda _: "Hi, it is Alice."
    caller = await start(has_speech=False)
    await caller.ring()
    assert "would not say that it is an AI" in await caller.report()
    assert (caller.is_answered, caller.audio.sounds) == (False, [])


async def test_a_text_turn_waits_for_the_call_and_is_then_answered(start, neko):
    caller = await start(has_speech=True)
    await caller.connect()
    elsewhere = chat_info(99, owner=ALICE, visitor=BOB, owner_name="Alice")
    asking = asyncio.create_task(caller.companion.ask(elsewhere, Question("t", "Written.")))
    await caller.say("Spoken.")
    await caller.gets(0.3)
    assert not neko.ledger
    await caller.hang_up()
    assert (await asking).text == "You said: Written."
    assert len(set(neko.connections)) == 1


async def test_the_call_ends_when_the_agent_is_turned_on(start, neko):
    caller = await start(has_speech=True)
    await caller.connect()
    neko.agent_is_on = True
    assert "agent is on" in await caller.report()
    await caller.until(lambda: not neko.open_sockets)


async def test_no_call_is_taken_on_a_server_that_is_not_dedicated(start, neko):
    caller = await start(has_speech=True)
    neko.master["Address"] = "1 Private Road"
    await caller.ring()
    assert "master profile is filled in" in await caller.report()
    assert (caller.is_answered, neko.connections) == (False, [])


async def test_without_a_realtime_provider_the_cascade_serves(start, neko):
    neko.has_realtime_provider = False
    caller = await start(has_speech=True, has_transcription=True)
    await caller.connect()
    await caller.say_to_cascade("Hello.")
    assert await caller.hears(1) == ["You said: Hello."]

"""What is added to a visitor's words gives way, so that the backend takes the question."""

import json
from unittest.mock import AsyncMock

import pytest

from bridge.companions.errors import Unavailable
from bridge.companions.openai import Transcriber
from bridge.core.limits import MINUTE, utf16_length
from tests.relay.fakes import FakeAccount, FakeCompanion

LONGEST = FakeCompanion.abilities.max_question_length
VOICE = {"msgtype": "m.audio", "url": "mxc://hs/voice"}


@pytest.fixture(autouse=True)
async def media(rig, monkeypatch):
    """Each voice note says more than fits."""

    async def look_up(self, room, quoted):
        return next(
            rig._parsed(it, self.user) for it in rig.rooms[room].timeline if it.id == quoted
        )

    async def download(self, attachment, limit):
        return b"a voice"

    async def transcribe(self, sound):
        return "🎤" * LONGEST

    monkeypatch.setattr(FakeAccount, "look_up", look_up, raising=False)
    monkeypatch.setattr(FakeAccount, "download", download, raising=False)
    monkeypatch.setattr(Transcriber, "transcribe", transcribe)
    await rig.reconfigure(transcription={"base_url": "http://127.0.0.1", "model": "any"})


def in_reply_to(event):
    return {"m.relates_to": {"m.in_reply_to": {"event_id": event}}}


async def test_a_quotation_is_clipped_within_its_quotation_marks(rig, chat):
    quoted, words = await chat.write('😀"' * 400), "x" * (LONGEST - 100)
    await chat.write(words, **in_reply_to(quoted))

    question = rig.companion.questions[-1]
    quotation, rest = question.split("]\n")
    assert LONGEST - 2 <= utf16_length(question) <= LONGEST
    assert json.loads(quotation.removeprefix("[In reply to their own message: ")).endswith("…")
    assert rest == words


async def test_words_that_fill_the_question_go_alone(rig, chat):
    await chat.write("x" * LONGEST, **in_reply_to(await chat.write("lunch?")))

    assert rig.companion.questions[-1] == "x" * LONGEST


async def test_a_transcript_gives_way_to_later_words_and_a_quotation_to_both(rig, chat):
    async with rig.turn_in_flight():
        quoted = await chat.write("lunch?")
        await chat.write("voice.ogg", **VOICE, **in_reply_to(quoted))
        await chat.write("x" * 1000)

    question = rig.companion.questions[-1]
    assert LONGEST - 1 <= utf16_length(question) <= LONGEST
    assert question.startswith("[sent a voice message")
    assert question.endswith("🎤…\n" + "x" * 1000)


async def test_a_second_attempt_asks_with_the_transcript_as_it_was_clipped(rig, chat):
    async with rig.turn_in_flight():
        await chat.write("voice.ogg", **VOICE)
        await rig.restart()

    ((first, second),) = rig.companion.turns.values()
    assert first == second
    assert LONGEST - 1 <= utf16_length(second) <= LONGEST


@pytest.mark.parametrize(("recap", "is_passed_on"), [("off", False), ("on", True)])
async def test_the_owners_words_are_quoted_only_with_a_recap(rig, any_chat, recap, is_passed_on):
    quoted = await any_chat.owner_writes("the door code is 1234")
    await rig.command("!resume")
    await rig.command(f"!recap {recap}")
    await any_chat.write("still?", **in_reply_to(quoted))
    assert ("1234" in rig.companion.questions[0]) == is_passed_on


async def test_a_voice_note_that_says_nothing_is_paid_for_once(rig, chat, monkeypatch):
    def refuse(_):
        raise Unavailable("refused")

    monkeypatch.setattr(Transcriber, "transcribe", transcribe := AsyncMock(return_value=""))
    await rig.restart()
    rig.companion.script = refuse
    await chat.write("voice.ogg", **VOICE)
    await rig.advance(MINUTE)

    [attempts] = rig.companion.turns.values()
    assert len(attempts) > 3
    assert all("cannot hear" in attempt for attempt in attempts)
    assert transcribe.await_count == 1


async def test_a_quotation_shows_the_message_as_edited(rig, chat):
    quoted = await chat.write("on Tuesday")
    await chat.edit(quoted, "on Friday")
    await chat.write("well?", **in_reply_to(quoted))
    assert rig.companion.questions[-1] == '[In reply to their own message: "on Friday"]\nwell?'

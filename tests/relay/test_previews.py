"""Where streaming by edits meets the owner's commands, and files."""

import asyncio

import pytest

from bridge.companions.protocol import Reply
from bridge.core.media import File
from bridge.relay import previews


@pytest.fixture(autouse=True)
async def _streaming_with_speech(rig, monkeypatch):
    shown, show = asyncio.Event(), previews.Preview._show

    async def show_and_tell(*arguments):
        event = await show(*arguments)
        shown.set()
        return event

    async def ask(seat, question):
        question.on_progress("half")
        await shown.wait()
        await rig.companion.gate.go_through()
        return Reply("half and half", speech=File("voice.wav", "audio/wav", b"RIFF"))

    monkeypatch.setattr(previews, "_FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(previews.Preview, "_show", show_and_tell)
    rig.companion.ask, rig.max_edits = ask, 1
    await rig.restart()


@pytest.mark.parametrize("command", ["!pause", "!forget bob", "!logout"])
async def test_half_a_reply_does_not_stay_in_the_chat(rig, chat, command):
    async with rig.turn_in_flight():
        await chat.write("hello")
        await rig.command(command)
    [half] = chat.replies()
    assert chat.room.redacted == [half.id]


async def test_a_refused_file_leaves_the_text_standing_as_the_answer(rig, chat):
    chat.room.takes_files = False
    await chat.write("hello")
    assert chat.replies()[-1].body.endswith("half and half")
    assert chat.room.redacted == []
    assert rig.notices("voice.wav")
    assert "it was answered" in await rig.command("!why bob")

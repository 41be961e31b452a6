"""A whole call with real recognition and speech. Only `make test-speech` collects this file."""

import asyncio
import os
import re
from difflib import SequenceMatcher
from pathlib import Path

import pytest

from bridge.calls.media.endpoint import RATE
from bridge.calls.media.sounds import decode
from bridge.companions.openai import Synthesizer, Transcriber
from bridge.config.models import Speech, Transcription
from bridge.core.media import wav_file
from bridge.demo.ports import ReservedPort
from tests.calls.whole import homeserver, rig, store, taking_calls, with_cascade  # noqa: F401
from tests.support.caller import Caller
from tests.support.waiting import eventually

QUESTION = "Can you tell me when the shop opens tomorrow?"
REPLY = "The shop opens in the **morning**. 😀 Please bring your [ticket](https://example.org/a)."
STORY = "Here is a long story about a small dog who walked all the way to the sea and back. " * 4


@pytest.fixture
async def server():
    folder, port = Path(os.environ["SPEECH_FOLDER"]), ReservedPort()
    command = [folder / "tools/bin/python", Path(__file__).with_name("server.py"), folder]
    process = await asyncio.create_subprocess_exec(
        *command, str(port.number), stdout=asyncio.subprocess.PIPE
    )
    try:
        url = (await asyncio.wait_for(process.stdout.readline(), 120)).decode().strip()
        assert url, "the server did not start"
        yield url
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


def assert_says(heard, meant):
    """By letters, since whisper-tiny takes a word for one that sounds like it."""
    print(f"meant: {meant}\nheard: {heard}")
    letters = (re.sub(r"\W+", " ", text.lower()) for text in (heard, meant))
    assert SequenceMatcher(None, *letters, autojunk=False).ratio() >= 0.85


async def test_both_sides_are_understood_in_a_call_and_in_a_voice_message(rig, server):  # noqa: F811
    model = await with_cascade(rig)
    rig.bridge.config |= {"transcription": {"base_url": server}, "speech": {"base_url": server}}
    mouth, ear = Synthesizer(Speech(base_url=server)), Transcriber(Transcription(base_url=server))
    control = await taking_calls(rig, await rig.person("Alice"))
    chat = await rig.direct_chat(control, await rig.person("Bob"))
    lines = [QUESTION, "Please tell me a story.", "Stop, that is enough for now."]
    question, request, objection = [decode(await mouth.for_call(line)) for line in lines]
    model.play(REPLY, STORY, "Goodbye then.")

    async def answered(count):
        await eventually(
            lambda: rig.bridge.logged("messages finished", outcome="answered")[count - 1 :]
        )

    async with Caller(chat.visitor, chat.room) as caller:
        await caller.call()
        await caller.hears_sound()
        await eventually(lambda: len(caller.heard) > 12 * 2 * RATE)  # Longer than the greeting.
        await caller.hears_silence()
        greeting = bytes(caller.heard)
        await caller.say(question)
        caller.heard.clear()
        await answered(1)
        await caller.hears_silence()
        reply = bytes(caller.heard)
        _, ended = await caller.say(request)
        await caller.hears_sound(after=ended)
        caller.heard.clear()
        await eventually(lambda: len(caller.heard) > 2 * 2 * RATE)
        await caller.say(objection)
        await answered(3)
        await caller.hang_up()
        report = await control.hears("took a call")

    print(report)
    assert_says(
        await ear.transcribe(wav_file(greeting, RATE)),
        "Hello, this is Alice's AI companion. Alice cannot come to the phone, and will get a "
        "transcript of this call. How can I help?",
    )
    spoken = "The shop opens in the morning. Please bring your ticket."
    assert_says(await ear.transcribe(wav_file(reply, RATE)), spoken)
    for heard, meant in zip(re.findall("Caller: (.*)", report), lines, strict=True):
        assert_says(heard, meant)
    first, story, last = re.findall("🤖: (.*)", report)
    assert (first, last) == (spoken, "Goodbye then.")
    assert STORY.startswith(story.removesuffix("…"))
    assert len(story) < len(STORY) / 2

    await control.command("!voice on", "also spoken")
    model.play(REPLY)
    await chat.write("And in writing?")
    _, voice = await chat.visitor.until(lambda: chat.replies()[1:] and chat.replies())
    assert voice["content"]["org.matrix.msc1767.audio"]["duration"] > 2000
    sound = decode(await chat.visitor.download(voice["content"]["url"]))
    assert_says(await ear.transcribe(wav_file(sound, RATE)), spoken)

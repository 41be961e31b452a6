"""`!voice on`, for a backend without a voice of its own."""

from dataclasses import replace

import pytest
from aiohttp import web

from tests.support.openai import Failure
from tests.support.speech import tone


@pytest.fixture
async def chat(rig, server):
    await rig.reconfigure(speech={"base_url": server.url, "voice": "nova"})
    assert "also spoken" in await rig.command("!voice on")
    return await rig.chat()


async def test_without_speech_the_owner_is_told_what_is_missing(rig):
    assert "by setting `speech`" in await rig.command("!voice on")


async def test_the_filtered_reply_is_also_a_voice_message(rig, chat, server):
    rig.companion.script = lambda _: "<think>A secret.</think>She is **out** until five. 🙂"
    await chat.write("Is she in?")
    text, voice = (reply.content for reply in chat.replies())
    (request,) = server.spoken
    assert (request["input"], request["voice"]) == ("She is out until five.", "nova")
    assert (text["msgtype"], voice["msgtype"]) == ("m.text", "m.audio")
    assert (voice["info"]["mimetype"], voice["org.matrix.msc3245.voice"]) == ("audio/ogg", {})
    assert voice["org.matrix.msc1767.audio"]["duration"] == pytest.approx(440, abs=30)


@pytest.mark.parametrize(
    "answer",
    [
        lambda: Failure(500),
        lambda: tone("not Opus"),
        lambda: b"",
        lambda: web.json_response({"error": "No such voice."}),
    ],
)
async def test_a_failure_of_speech_loses_only_the_speech(rig, chat, server, answer):
    async def fail(_):
        return answer()

    server.speech = fail
    await chat.write("hello")
    assert (chat.answers(), len(server.spoken)) == (["hello"], 1)


async def test_nothing_is_made_for_a_backend_with_a_voice_or_after_voice_off(rig, chat, server):
    plain = rig.companion.abilities
    rig.companion.abilities = replace(plain, can_speak=True)
    await chat.write("one")
    rig.companion.abilities = plain
    await rig.command("!voice off")
    await chat.write("two")
    assert (chat.answers(), server.spoken) == (["one", "two"], [])

import pytest
from aiohttp import web

from bridge.companions.errors import Misconfigured, Rejected, Unavailable
from bridge.companions.openai import Transcriber
from bridge.config.models import Transcription
from bridge.core.media import File
from tests.support.openai import Failure, Sound

NOTE = File("for Alice", "audio/mp4; codecs=aac", b"the bytes of a voice")


async def test_a_sound_is_uploaded_under_a_name_that_tells_only_its_format(server):
    server.transcript = " See you at six. "
    transcriber = Transcriber(Transcription(base_url=server.url, api_key="key"))
    assert await transcriber.transcribe(NOTE) == "See you at six."
    assert server.sounds == [Sound("sound.m4a", "audio/mp4", NOTE.data, "whisper-1", "key")]


@pytest.mark.parametrize(
    ("outcome", "kind"),
    [
        (Failure(400), Rejected),
        (Failure(401), Misconfigured),
        (Failure(503), Unavailable),
        (web.json_response({}), Unavailable),
    ],
)
async def test_a_failure_is_a_companions_error(server, outcome, kind):
    server.transcript = outcome
    with pytest.raises(kind):
        await Transcriber(Transcription(base_url=server.url)).transcribe(NOTE)


async def test_without_a_server_nothing_is_sent_anywhere():
    with pytest.raises(Misconfigured):
        await Transcriber(Transcription()).transcribe(NOTE)

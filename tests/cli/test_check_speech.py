"""What `dailiao check` says of `speech`, and of the extra `calls`."""

import pytest

from bridge import calls
from bridge.operating.check import calls as trial
from bridge.operating.check.findings import Verdict
from tests.cli.test_check import findings_at
from tests.support.openai import Failure, OpenAiSimulator, speak


@pytest.mark.parametrize(
    ("formats", "verdict", "words"),
    [
        (["wav", "opus"], Verdict.OK, "with tts-1 and the voice alloy."),
        (["wav"], Verdict.NOTE, "but not `!voice on`"),
        ([], Verdict.FAILED, "It says: Not available."),
    ],
)
async def test_speech_is_tried_in_both_formats(rig, formats, verdict, words):
    async def speech(body):
        is_known = body["response_format"] in formats
        return await speak(body) if is_known else Failure(400, "Not available.")

    async with OpenAiSimulator() as server:
        server.speech, server.keys = speech, {"good"}
        rig.configure(speech={"base_url": server.url, "api_key": "good"}, access={"owners": "*:hs"})
        found = await findings_at(rig)
    assert (found["speech"].verdict, words in found["speech"].text) == (verdict, True), found
    assert "calls" not in found


async def test_the_extra_is_tried_in_a_media_process(rig, monkeypatch):
    rig.configure(calls={"max": 2})
    finding = (await findings_at(rig))["calls"]
    assert (finding.verdict, "works. Without transcription" in finding.text) == (Verdict.NOTE, True)
    monkeypatch.setattr(trial, "_ENDPOINTS", ["a_library_that_does_not_load"])
    assert (await trial.try_calls(rig.config)).verdict is Verdict.FAILED


async def test_a_missing_extra_is_a_note_that_says_what_to_install(rig, monkeypatch):
    monkeypatch.setattr(calls, "is_installed", lambda: False)
    finding = await trial.try_calls(rig.config)
    assert (finding.verdict, "pip install" in finding.text) == (Verdict.NOTE, True)

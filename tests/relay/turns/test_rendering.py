import asyncio
import json
import wave
from io import BytesIO

import pytest

from bridge import children
from bridge.companions.protocol import Reply
from bridge.core.media import File
from bridge.matrix import markup, split
from bridge.matrix.render import MAX_CONTENT_BYTES, render_notice
from bridge.relay.turns.replies import render, render_whole

ORDINARY = "Here is **a plan**, with a [link](https://example.org).\n\n- Eat.\n- `Call` Ann.\n\n"
MP3_FRAME = b"\xff\xfb\x94\xc4" + bytes(380)
"""24 ms of silence, at 128 kbit/s and 48 kHz."""


def wav(seconds):
    with wave.open(data := BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16_000 * seconds))
    return data.getvalue()


@pytest.fixture
def no_parsing_here(monkeypatch):
    monkeypatch.delattr(markup, "_PARSER")
    monkeypatch.delattr(split, "_BLOCKS")


async def test_an_ordinary_reply_starts_no_process(monkeypatch):
    monkeypatch.delattr(asyncio, "create_subprocess_exec")
    [part] = await render(ORDINARY * 30, "AI:")

    assert part["formatted_body"].count("<strong>") == 30


@pytest.mark.parametrize(
    "text", ["![" * 1000, "|a" * 30 + "\n" + "|-" * 30 + "\nx" * 100], ids=["marks", "cells"]
)
async def test_heavy_markdown_is_parsed_in_another_process(no_parsing_here, text):
    parts = await render(f"**Look**\n\n{text}", "AI:")

    assert "<strong>Look</strong>" in parts[0]["formatted_body"]


async def test_markdown_that_takes_too_long_goes_as_it_was_written(no_parsing_here, monkeypatch):
    monkeypatch.setattr(children, "_PATIENCE_SECONDS", 0)
    text = "![好" * 20_000
    parts = await render(text, "AI:")

    assert "".join(part["body"].split("AI:\n")[1] for part in parts) == text
    assert all(len(json.dumps(part, separators=",:")) <= MAX_CONTENT_BYTES for part in parts)


def test_a_long_notice_is_cut_without_being_parsed(no_parsing_here):
    text = "```\n" + "- a\n" * 16_000

    assert "".join(part["body"] for part in render_notice(text, text, "m.text")) == text


@pytest.mark.parametrize(
    ("data", "millis"),
    [(MP3_FRAME * 125, 3000), (wav(2), 2000), (b"of no known kind", 0)],
    ids=["mp3", "wav", "unknown"],
)
async def test_speech_has_a_duration_though_the_backend_gives_none(data, millis):
    [part] = await render_whole(Reply("", speech=File("speech", "audio/mpeg", data)), "AI:")

    assert part["org.matrix.msc1767.audio"]["duration"] == pytest.approx(millis, rel=0.02)

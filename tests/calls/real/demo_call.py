"""`dailiao demo --call`, with its page in Chromium. Recognition and speech are simulated."""

import re

from playwright.async_api import expect

from bridge.calls.media.endpoint import RATE
from bridge.core.media import wav_file
from tests.demo.test_demo import demo, environment  # noqa: F401
from tests.support.caller import spoken
from tests.support.openai import OpenAiSimulator
from tests.support.softphone import chromium
from tests.support.waiting import PATIENCE, eventually

WORDS = "Hello, is anybody there at all?"


async def test_a_newcomer_calls_the_companion_and_sees_the_transcript(demo, tmp_path_factory):  # noqa: F811
    microphone = tmp_path_factory.mktemp("microphone") / "voice.wav"
    microphone.write_bytes(wav_file(spoken(WORDS) + bytes(12 * RATE), RATE).data)  # It loops.
    async with (
        OpenAiSimulator() as speech,
        chromium(f"--use-file-for-fake-audio-capture={microphone}") as browser,
    ):
        speech.transcript = WORDS
        await demo.start("--call", "--speech-url", speech.url)
        await demo.shows("╯\n")
        await demo.shows("\n")
        page = await browser.new_page(permissions=["microphone"])
        await page.goto(re.search(r"Call Alice at (\S+)", demo.output)[1])

        await page.get_by_role("button", name="Call").click()
        await expect(page.get_by_role("status")).to_have_text("Connected.", timeout=PATIENCE * 1000)
        await eventually(lambda: any("Can I help?" in each["input"] for each in speech.spoken))
        await page.get_by_role("button", name="Hang up").click()

        report = page.get_by_role("listitem").last
        await expect(report).to_contain_text(f"Caller: {WORDS}", timeout=PATIENCE * 1000)
        await expect(report).to_contain_text("They hung up.")
        assert await demo.finish("/quit\n") == 0
        assert "took a call from" in demo.output

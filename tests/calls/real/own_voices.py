"""A whole call with each backend's own voice, and ElevenLabs' own client against its simulator."""

import shutil
from pathlib import Path

import pytest
from aiohttp import web
from playwright.async_api import async_playwright

from bridge.demo.pouchy import ALL_SCOPES
from bridge.demo.pouchy.routes import SCREENED_INSTRUCTIONS
from tests.calls.whole import homeserver, media_processes, rig, store  # noqa: F401
from tests.e2e.rig import APPSERVICE_TOKEN
from tests.support.caller import Caller
from tests.support.coturn import LOOPBACK
from tests.support.elevenlabs import ElevenLabsSimulator
from tests.support.neko import NekoSimulator
from tests.support.realtime import RealtimeSimulator
from tests.support.softphone import assert_isolated
from tests.support.waiting import PATIENCE, eventually

STORY = "Once upon a time, " + "and then something else happened, " * 60 + "The end."
"""It would last 40 s."""
CLIENT = Path(__file__).parents[2] / "js/node_modules/@elevenlabs/client/dist/lib.iife.js"
FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
    "--autoplay-policy=no-user-gesture-required",
]


@pytest.fixture(autouse=True)
def isolation():
    assert_isolated()


async def set_up(rig, voice):  # noqa: F811
    """The simulated provider, and the command that logs in to its backend."""
    if voice == "neko":
        neko = await rig.stack.enter_async_context(NekoSimulator())
        neko.has_realtime_provider, neko.script = True, neko.provider.recite_on_request
        backend = {"base_url": neko.url, "template": neko.template}
        rig.bridge.config["backends"] = {"neko": backend}
        return neko.provider, "!login neko"
    simulator = RealtimeSimulator if voice == "realtime" else ElevenLabsSimulator
    provider = await rig.stack.enter_async_context(simulator())
    rig.pouchy.call_provider = provider.mint
    addresses = {"realtime_url": provider.url, "elevenlabs_url": provider.url}
    rig.bridge.config["backends"]["pouchy"] |= addresses
    return provider, f"!login {rig.pouchy.issue_token([*ALL_SCOPES, 'call'])}"


@pytest.mark.parametrize("voice", ["realtime", "elevenlabs", "neko"])
async def test_a_call_with_an_interruption(rig, voice):  # noqa: F811
    provider, login = await set_up(rig, voice)
    provider.transcripts += ["A story, please.", "Stop that."]
    replies = iter([STORY])
    provider.reply = lambda _: next(replies, "Very well, I will tell Alice that you called.")
    rig.bridge.config["calls"] = {"private_networks": LOOPBACK}
    rig.bridge.config["matrix"]["appservice_token"] = APPSERVICE_TOKEN
    await rig.bridge.start()
    control = await rig.control(await rig.person("Alice"))
    await control.command(login, "✅")
    await control.command("!link", "Linked.")
    await control.command("!calls on 0s", "picks up")
    chat = await rig.direct_chat(control, await rig.person("Bob"))

    async with Caller(chat.visitor, chat.room) as caller:

        async def listens(seconds):
            enough = len(caller.heard) + seconds * 96_000
            await eventually(lambda: len(caller.heard) > enough)

        await caller.call()
        await caller.hears_sound()
        await eventually(lambda: provider.seconds_heard and len(caller.stops) == len(caller.starts))
        await listens(3)
        _, asked_at = await caller.say("A story, please.")
        await caller.hears_sound(after=asked_at)
        await listens(2)
        _, stopped_at = await caller.say("Stop that right now.")
        await caller.hears_sound(after=stopped_at)
        await listens(4)
        await caller.hang_up()
        report = await control.hears("took a call")

    lines = [each[2:] for each in report.splitlines() if each.startswith("> ")]
    asked, story, stop, answer = lines[:4]
    assert (asked, stop) == ("Caller: A story, please.", "Caller: Stop that.")
    assert story.startswith("🤖: Once upon a time")
    assert len(story) < len(STORY) / 2
    assert answer.startswith("🤖: Very well")
    await eventually(lambda: not media_processes(rig.bridge.process.pid))
    if voice != "neko":
        await eventually(lambda: rig.pouchy.transcripts)
        assert len(rig.pouchy.transcripts[0]) == len(lines)
    if voice == "elevenlabs":
        assert SCREENED_INSTRUCTIONS in str(provider.received[0])
        assert provider.got("pong")
    await chat.ask("Are you still there?")


CONVERSE = """async ([token, livekitUrl]) => {
    window.seen = [];
    window.conversation = await ElevenLabsClient.Conversation.startSession({
        conversationToken: token, connectionType: "webrtc", livekitUrl,
        overrides: {
            agent: { prompt: { prompt: "P" }, language: "en", firstMessage: "Hello." },
            tts: { voiceId: "V" },
        },
        clientTools: { play_gesture: () => "Done." },
        onMessage: ({ role, message }) => seen.push(`${role}: ${message.slice(0, 16)}`),
        onInterruption: () => seen.push("interruption"),
        onAgentResponseCorrection: (it) => seen.push(`cut: ${it.corrected_agent_response.at(-1)}`),
        onDisconnect: ({ reason }) => seen.push(`ended by ${reason}`),
        onError: (error) => seen.push(`error: ${error}`),
    });
    conversation.sendContextualUpdate("A note.");
}"""
MICROPHONE = """
    const context = new AudioContext(), output = context.createMediaStreamDestination();
    const hum = context.createOscillator();
    window.loudness = context.createGain();
    loudness.gain.value = 0;
    hum.connect(loudness).connect(output);
    hum.start();
    navigator.mediaDevices.getUserMedia = async () => output.stream.clone();
"""


async def test_elevenlabs_own_client_holds_a_call_with_the_simulator():
    app = web.Application()

    async def blank_page(_):
        return web.Response(text="<!doctype html>", content_type="text/html")

    app.router.add_get("/", blank_page)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    async with (
        ElevenLabsSimulator() as agent,
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=executable, args=FLAGS) as browser,
    ):
        agent.reply = lambda _: STORY
        page = await browser.new_page()
        await page.goto(f"http://127.0.0.1:{runner.addresses[0][1]}")
        await runner.cleanup()
        await page.add_script_tag(path=CLIENT)
        await page.add_script_tag(content=MICROPHONE)

        async def sees(what):
            await page.wait_for_function(
                "it => seen.includes(it)", arg=what, timeout=PATIENCE * 1e3
            )

        await page.evaluate(CONVERSE, [agent.mint("")["token"], agent.url.replace("http", "ws")])
        await sees("agent: Hello.")
        await page.evaluate("loudness.gain.value = 0.5")
        await eventually(lambda: agent.is_hearing_speech)
        await page.evaluate("loudness.gain.value = 0")
        await sees("user: Something.")
        await sees("agent: Once upon a time")
        await page.wait_for_function("conversation.getOutputVolume() > 0")
        await page.evaluate("seen.length = 0; loudness.gain.value = 0.5")
        await sees("cut: .")
        await agent.hang_up()
        await sees("ended by agent")
        assert await page.evaluate("seen") == ["interruption", "cut: .", "ended by agent"]

    # These are the packets that the bridge sends too.
    override = agent.received[0]["conversation_config_override"]
    assert override["agent"] == {
        "prompt": {"prompt": "P"},
        "first_message": "Hello.",
        "language": "en",
    }
    assert override["tts"] == {"voice_id": "V"}
    assert agent.got("pong") == [{"type": "pong", "event_id": 2}]
    assert agent.got("contextual_update") == [{"type": "contextual_update", "text": "A note."}]
    result = {"tool_call_id": "wave", "result": "Done.", "is_error": False}
    assert agent.got("client_tool_result") == [{"type": "client_tool_result", **result}]

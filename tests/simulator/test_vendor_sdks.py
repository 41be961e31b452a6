"""The vendor's own clients are the nearest thing to a specification that can be run here."""

import asyncio
import json
from pathlib import Path

import pytest
from pouchy_companion import CompanionClient, CompanionError

from bridge.demo.pouchy import Blocked, Settings, Simulator, ToolUse, echo

JS = Path(__file__).parents[1] / "js"


async def tell_the_time(turn):
    if turn.text == "something vile":
        return Blocked("No.")
    if turn.text != "what time is it?":
        return await echo(turn)
    if not turn.tool_answers:
        return [ToolUse("clock", {"zone": "UTC"})]
    return f"It is {turn.tool_answers[0].result}."


@pytest.fixture
async def pouchy():
    async with Simulator(Settings(window=0.2, ping_interval=0.05)) as simulator:
        simulator.script = tell_the_time
        yield simulator


@pytest.fixture
async def sdk(pouchy):
    with CompanionClient(pouchy.url, pouchy.issue_token()) as client:
        await asyncio.to_thread(client.connect)
        yield client


async def one_window(sdk):
    return await asyncio.to_thread(lambda: list(sdk.events()))


@pytest.mark.parametrize("old_format", [False, True], ids=["new", "old"])
async def test_the_javascript_sdk_holds_a_whole_conversation(pouchy, old_format):
    pouchy.settings.old_format = old_format
    arguments = ["pouchy-client.js", pouchy.url, pouchy.issue_token(), pouchy.issue_token()]

    node = await asyncio.create_subprocess_exec(
        "node", *arguments, cwd=JS, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await node.communicate()

    replies = ["You said: streamed", "You said: buffered", "It is noon."]
    assert json.loads(output) == {
        "representative": True,
        "replies": replies,
        "messages": replies,
        "deltas": "" if old_format else "You said: streamed",
        "history": ["streamed", "buffered", "what time is it?"],
        "archetype": "pet",
        "paired": True,
        "ended": True,
        "refusal": [401, "invalid_token"],
    }
    assert {(turn.visitor_id, turn.display_name) for turn in pouchy.ledger} == {
        ("visitor-0001", "Bob")
    }


async def test_the_python_sdk_gets_a_repeated_turn_replayed_and_billed_once(pouchy, sdk):
    first, second = [
        await asyncio.to_thread(sdk.send_text, "hi", await_reply=True, turn_id="t1")
        for _ in range(2)
    ]

    assert first["text"] == second["text"] == "You said: hi"
    assert second["duplicate"]
    assert len(pouchy.ledger) == 1


async def test_the_python_sdk_resumes_each_window_where_the_last_ended(sdk):
    for text in ("one", "two"):
        await asyncio.to_thread(sdk.send_text, text, turn_id=text)

        messages = [e.payload for e in await one_window(sdk) if e.type == "companion.message"]

        assert [(m.text, m.replyTo) for m in messages] == [(f"You said: {text}", text)]


async def test_the_python_sdk_finishes_a_turn_that_paused_on_a_tool(sdk):
    paused = await asyncio.to_thread(sdk.send_text, "what time is it?", await_reply=True)
    [call] = paused["toolCalls"]
    with pytest.raises(CompanionError) as refusal:
        await asyncio.to_thread(sdk.send_text, "hello?")
    [owed] = (await asyncio.to_thread(sdk.connect)).pendingToolCalls

    assert await asyncio.to_thread(sdk.send_tool_result, call["id"], result="noon")
    assert refusal.value.code == "turn_pending"
    assert (owed.id, json.loads(owed.args)) == (call["id"], {"zone": "UTC"})
    *_, reply, usage = await one_window(sdk)
    assert (reply.payload.text, usage.payload.completionTokens) == ("It is noon.", 11)


async def test_the_python_sdk_sees_moderation(sdk):
    result = await asyncio.to_thread(sdk.send_text, "something vile", await_reply=True)

    assert (result["blocked"], result["text"]) == (True, "No.")


async def test_the_python_sdk_is_told_how_long_to_wait_after_a_burst(pouchy, sdk):
    pouchy.settings.burst_limit = 1
    await asyncio.to_thread(sdk.send_text, "one")

    with pytest.raises(CompanionError) as refusal:
        await asyncio.to_thread(sdk.send_text, "two")

    assert (refusal.value.status, refusal.value.code) == (429, "rate_limited")
    assert 0 < refusal.value.retry_after <= pouchy.settings.burst_period


async def test_the_python_sdk_ends_an_expired_session_without_an_error(pouchy, sdk):
    pouchy.settings.session_lifetime = 0

    assert (await asyncio.to_thread(sdk.end_session))["skipped"] == "no_session"

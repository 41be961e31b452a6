"""What is sent while the bridge stands still is not dated by when it goes on."""

import asyncio
import signal

import pytest

APART = 8
"""Seconds. The far clock's error is known only as well as its first event was prompt."""


@pytest.mark.parametrize("server", ["own", "far"])
async def test_a_message_from_a_pause_is_not_answered_after_a_freeze(rig, far, server):
    bob = await (rig.person("Bob", far) if server == "far" else rig.person("Bob"))
    chat = await rig.chat(visitor=bob)
    await chat.ask("one")
    await chat.control.command("!pause", "paused")
    await asyncio.sleep(1)  # So that the bridge is in a long poll, whose answer then waits for it.
    rig.bridge.process.send_signal(signal.SIGSTOP)
    try:
        await chat.write("two")
        await asyncio.sleep(APART)
        await chat.owner.say(chat.control.room, "!resume")
        await asyncio.sleep(1)
    finally:
        rig.bridge.process.send_signal(signal.SIGCONT)
    await chat.control.hears("Resumed")
    await chat.ask("three")

    assert rig.questions() == ["one", "three"]
    resumed_at = rig.stored("SELECT max(sent_at) FROM commands")
    assert rig.stored("SELECT count(*) FROM inbox WHERE sent_at < ?", resumed_at) == 2

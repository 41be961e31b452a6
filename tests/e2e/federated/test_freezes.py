"""What another server sends while the bridge stands still is not dated by when it goes on."""

import asyncio
import signal

APART = 8
"""Seconds. The far clock's error is known only as well as its first event was prompt."""


async def test_a_message_from_a_pause_is_not_answered_after_a_freeze(rig, far):
    chat = await rig.chat(visitor=await rig.person("Bob", far))
    await chat.ask("one")
    await chat.control.command("!pause", "paused")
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

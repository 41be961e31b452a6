"""Legacy calls on Synapse, through coturn and a real media process."""

import os
import signal

from tests.calls.whole import (  # noqa: F401
    homeserver,
    is_media_process,
    media_processes,
    rig,
    store,
    taking_calls,
    with_cascade,
)
from tests.e2e.rig import on_both_databases
from tests.support.caller import Caller
from tests.support.waiting import eventually


@on_both_databases
async def test_a_call_is_reported_and_so_is_the_death_of_its_media_process(rig):  # noqa: F811
    model = await with_cascade(rig)
    model.transcript = "Is the parcel there?"
    control = await taking_calls(rig, await rig.person("Alice"))
    chat = await rig.direct_chat(control, await rig.person("Bob"))
    bridge = rig.bridge.process.pid

    async with Caller(chat.visitor, chat.room) as caller:
        await caller.call()
        await caller.hears_sound()
        await caller.say("Is the parcel there?")
        await eventually(lambda: rig.bridge.logged("messages finished", outcome="answered"))
        await caller.hang_up()
        report = await control.hears("took a call")
        (answer,) = caller.got()
    assert "Caller: Is the parcel there?" in report
    assert "🤖: You said" in report
    assert "They hung up." in report
    assert answer["content"]["dailiao.on_behalf_of"] == chat.owner.id
    assert " typ host" not in answer["content"]["answer"]["sdp"]
    assert not media_processes(bridge)

    async with Caller(chat.visitor, chat.room, version=0) as caller:
        await caller.call()
        await caller.hears_sound()
        os.kill(*media_processes(bridge), signal.SIGKILL)
        await caller.gets("m.call.hangup")
        await control.hears("The connection failed (the media process stopped)")
    assert not media_processes(bridge)
    await chat.ask("Are you still there?")


@on_both_databases
async def test_a_bridge_that_is_killed_leaves_no_process_and_reports_the_words_once(rig):  # noqa: F811
    model = await with_cascade(rig)
    model.transcript = "Is the parcel there?"
    control = await taking_calls(rig, await rig.person("Alice"))
    chat = await rig.direct_chat(control, await rig.person("Bob"))

    async with Caller(chat.visitor, chat.room) as caller:
        await caller.call()
        await caller.hears_sound()
        await caller.say("Is the parcel there?")
        await eventually(lambda: rig.bridge.logged("messages finished", outcome="answered"))
        await control.flush()  # That line is logged before its commit, which a command waits for.
        (media,) = media_processes(rig.bridge.process.pid)
        await rig.bridge.kill()
        await eventually(lambda: not is_media_process(media))
    await rig.bridge.start()

    report = await control.hears("The bridge stopped")
    assert "Caller: Is the parcel there?" in report
    assert "🤖: You said" in report
    await control.flush()
    assert len(control.notices("took a call")) == 1
    assert not chat.answers()

"""The companion calls for the owner."""

from dataclasses import replace

import pytest

from bridge.core.ids import link_to
from bridge.core.limits import HOUR
from bridge.core.turns import ToolCall
from bridge.relay.tools.calling import CALLS_PER_CHAT_PER_HOUR, CALLS_PER_OWNER_PER_HOUR
from tests.relay.rig import CAROL

BELL = "calls for you"


async def chat_info_of(chat):
    await chat.write("hello")
    return chat.rig.companion.chat_info


@pytest.fixture
async def chat_info(chat):
    return await chat_info_of(chat)


async def call(rig, chat_info, name="call", **arguments):
    tool_call = ToolCall(str(name), "notify_owner", arguments or {"note": f"Bob is at door {name}"})
    result = await rig.host.use_tool(chat_info, tool_call)
    await rig.workers.settle()
    return result.ok


async def test_the_note_notifies_the_owner_alone_with_a_link(rig, chat, chat_info):
    assert await call(rig, chat_info, note="<b>@room</b> urgent")
    notice = rig.control.timeline[-1]
    assert link_to(chat.room.id) in notice.body
    assert "&lt;b&gt;@room&lt;/b&gt; urgent" in notice.content["formatted_body"]
    assert (notice.content["msgtype"], notice.content["m.mentions"]) == ("m.text", {})
    assert chat.answers() == ["hello"]
    assert "called for you" in await rig.command("!digest")


async def test_a_call_repeated_after_a_crash_notifies_once(rig, chat_info):
    assert await call(rig, chat_info)
    await rig.restart()
    assert await call(rig, chat_info)
    assert len(rig.notices(BELL)) == 1


async def test_one_chats_limit_outlasts_a_restart_spares_others_and_clears(rig, chat_info):
    for number in range(CALLS_PER_CHAT_PER_HOUR):
        assert await call(rig, chat_info, number)
    await rig.restart()
    assert not await call(rig, chat_info, "one too many")
    assert await call(rig, chat_info, 0)
    assert len(rig.notices(BELL)) == CALLS_PER_CHAT_PER_HOUR
    assert await call(rig, await chat_info_of(await rig.chat(CAROL)))
    await rig.advance(HOUR)
    assert await call(rig, chat_info, "later")


async def test_many_chats_together_meet_the_owners_limit(rig):
    for visitor in range(CALLS_PER_OWNER_PER_HOUR // CALLS_PER_CHAT_PER_HOUR + 1):
        chat_info = await chat_info_of(await rig.chat(f"@visitor{visitor}:hs"))
        for number in range(CALLS_PER_CHAT_PER_HOUR):
            await call(rig, chat_info, number)
    assert len(rig.notices(BELL)) == CALLS_PER_OWNER_PER_HOUR


async def test_a_note_under_another_name_counts_but_a_blank_one_does_not(rig, chat_info):
    assert await call(rig, chat_info, message="urgent")
    assert not await call(rig, chat_info, "blank", note=" ")


async def test_nobody_is_called_for_an_unknown_chat_or_after_a_logout(rig, chat_info):
    assert not await call(rig, replace(chat_info, conversation=99))
    await rig.command("!logout")
    assert not await call(rig, chat_info)

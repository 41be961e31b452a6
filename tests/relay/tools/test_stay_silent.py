"""The companion lets a message pass."""

import pytest

from bridge.companions.errors import AgentFailed

SILENCE = [("stay_silent", {})]


async def test_nothing_is_sent_or_told_and_the_digest_shows_it(rig, any_chat):
    told, rig.companion.calls = rig.notices(), SILENCE
    await any_chat.write("ok, thanks")
    assert rig.companion.results[0].ends_turn
    assert (any_chat.replies(), rig.notices()) == ([], told)
    assert not any_chat.sees_typing
    assert "ok, thanks" in await rig.command("!digest")
    assert "no need for a reply" in await rig.command("!why")
    await rig.restart()
    await any_chat.write("one more thing")
    assert any_chat.answers() == ["one more thing"]


async def test_a_backend_that_then_fails_is_not_asked_again(rig, chat):
    def fail(_):
        raise AgentFailed("an empty reply")

    told, rig.companion.calls, rig.companion.script = rig.notices(), SILENCE, fail
    await chat.write("lol")
    await rig.restart()
    assert list(rig.companion.turns.values()) == [["lol"]]
    assert rig.notices() == told


@pytest.mark.parametrize("text", ["ok?", "好的？", "在吗", "¿vale"])
async def test_a_question_is_never_let_pass(rig, chat, text):
    rig.companion.calls = SILENCE
    await chat.write(text)
    assert "stay_silent" not in [tool.name for tool in rig.companion.chat_info.tools]
    assert chat.answers() == [text]


async def test_a_message_that_became_a_question_meanwhile_is_answered(rig, chat):
    rig.companion.calls = SILENCE
    async with rig.turn_in_flight():
        await chat.edit(await chat.write("ok"), "ok, but when?")
    assert len(chat.replies()) == 1


async def test_in_draft_mode_there_is_a_draft(rig, chat):
    await rig.command("!mode draft")
    rig.companion.calls = SILENCE
    await chat.write("lol")
    assert len(rig.drafts()) == 1


async def test_what_comes_during_the_turn_is_still_answered(rig, chat):
    rig.companion.calls = SILENCE
    async with rig.turn_in_flight():
        await chat.write("lol")
        await chat.write("when are you back")
    assert chat.answers() == ["when are you back"]

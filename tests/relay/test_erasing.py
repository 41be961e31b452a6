"""What has been erased stays erased, and nothing is kept for someone who is no owner."""

from unittest.mock import AsyncMock

import pytest

from bridge.companions.errors import Unavailable
from bridge.companions.protocol import ForOwner, ForOwnerKind
from bridge.core.limits import HOUR
from bridge.core.turns import ToolCall
from bridge.relay.erasing import erase_owner
from tests.relay.rig import ALICE, BOB, BOT, CAROL, TOKEN


@pytest.mark.parametrize("command", [f"!forget {BOB}", "!logout"])
async def test_a_turn_in_flight_stores_nothing_after_an_erasure(rig, chat, command):
    async with rig.turn_in_flight():
        await chat.write("the secret")
        await rig.command(command)
        chat_info, hosting = rig.companion.chat_info, rig.host
        result = await hosting.use_tool(
            chat_info, ToolCall("1", "notify_owner", {"note": "the secret"})
        )
        await hosting.save_checkpoint(chat_info, "the secret")
        await hosting.pass_to_owner(chat_info, ForOwner("1", ForOwnerKind.UNPROMPTED, "the secret"))
    assert not result.ok
    assert "the secret" not in await rig.stored() + repr(rig.notices())


async def test_a_notice_that_is_still_unsent_is_erased_with_its_chat(rig, chat):
    await rig.command("!mode watch")
    rig.accounts.bot.can_be_read_by = AsyncMock(return_value=False)
    await chat.write("the secret")
    assert "the secret" in await rig.stored()
    await rig.command(f"!forget {BOB}")
    assert "the secret" not in await rig.stored()


async def test_nothing_is_stored_for_someone_who_has_not_logged_in(rig):
    await rig.command("!logout")
    chat = await rig.chat(CAROL)
    chat.room.state_changed = False
    event = await chat.write("the secret")
    stored = await rig.stored()
    assert rig.notices("Nobody is answering")
    assert "the secret" not in stored
    assert event not in stored


async def test_an_owner_who_is_shut_out_is_stopped_and_told_once(rig, any_chat):
    for _ in range(2):
        await rig.reconfigure(access={"owners": [CAROL]})
    await any_chat.write("the secret")
    assert len(rig.notices("no longer admits you")) == 1
    assert any_chat.answers() == []
    assert "the secret" not in await rig.stored()


async def test_what_came_while_an_owner_was_shut_out_is_left_to_them(rig, any_chat):
    admitting = rig.config
    await rig.reconfigure(access={"owners": [CAROL]})
    async with rig.down(HOUR):
        await any_chat.write("meanwhile")
        rig.config = admitting
    await any_chat.write("afterwards")
    assert rig.notices("admits you again")
    assert any_chat.answers() == ["afterwards"]


async def test_forgetting_spares_a_message_that_came_after_it(rig, chat):
    await chat.write("old")
    async with rig.down(HOUR):
        await rig.command("!forget bob")
        await chat.write("new")
    assert chat.answers() == ["old", "new"]
    assert "'old'" not in await rig.stored()


@pytest.mark.parametrize(("command", "answers"), [(f"!login {TOKEN}", ["urgent"]), ("!help", [])])
async def test_a_message_is_kept_only_if_a_waiting_command_is_a_login(rig, command, answers):
    await rig.command("!logout")
    chat = await rig.chat()
    async with rig.down(HOUR):
        await rig.command(command)
        await chat.write("urgent")
    assert chat.answers() == answers
    stored = await rig.stored()
    assert ("urgent" in stored, "'Bob'" in stored) == (bool(answers), False)


async def test_logging_out_leaves_a_room_that_might_yet_become_a_chat(rig):
    room = rig.add_room("!crowd", BOT, ALICE, BOB, CAROL)
    await rig.sync()
    await rig.command("!logout")
    assert BOT not in room.roster.joined


async def test_a_session_is_closed_when_its_owner_is_removed_between_attempts(rig, chat):
    def fail(_):
        raise Unavailable("503")

    rig.companion.script = fail
    await chat.write("one")
    async with rig.database.transaction() as tx:
        await erase_owner(tx, ALICE)
    await rig.advance(HOUR)
    assert ALICE in rig.companion.dismissed

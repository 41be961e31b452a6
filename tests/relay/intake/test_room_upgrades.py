from dataclasses import replace

import pytest

from bridge.core.limits import MINUTE
from tests.relay.rig import ALICE, BOB, BOT


@pytest.mark.parametrize("word", ["!pause", "I'm here"])
async def test_a_pause_or_a_takeover_follows_an_upgraded_room(rig, any_chat, word):
    await any_chat.owner_writes(word)
    await any_chat.change(successor="!new")
    is_linked = any_chat.room.reader == ALICE
    new = await rig.chat(BOB, is_linked=is_linked, name="!new", predecessor=any_chat.room.id)
    await new.write("one")
    await new.owner_writes("!resume")
    await new.write("two")
    assert new.answers() == ["two"]


async def test_a_tombstone_that_points_at_its_own_room_changes_nothing(any_chat):
    await any_chat.change(successor=any_chat.room.id)
    await any_chat.change()
    await any_chat.write("hello")
    assert any_chat.answers() == ["hello"]


async def upgrade_control_room(rig):
    old = rig.control
    old.roster, old.state_changed = replace(old.roster, successor="!new"), True
    await rig.sync()
    return old, len(old.from_the_bridge())


async def test_drafts_follow_an_upgraded_control_room(rig, chat):
    await rig.command("!mode draft")
    async with rig.down():
        old, said = await upgrade_control_room(rig)
        await chat.write("hello")
    rig.control = rig.add_room("!new", BOT, ALICE, predecessor=old.id)
    await rig.sync()

    assert rig.notices("was upgraded")
    await rig.react(rig.drafts()[0], "👍")
    assert chat.answers() == ["hello"]
    assert len(old.from_the_bridge()) == said
    assert BOT not in old.roster.joined


async def test_an_off_in_the_new_control_room_is_heard_first(rig, chat):
    old, _ = await upgrade_control_room(rig)
    await chat.write("hello")
    async with rig.down():
        rig.control = rig.add_room("!new", BOT, ALICE, predecessor=old.id)
        await rig.command("!off")
    assert chat.answers() == []


async def test_the_bot_opens_a_room_if_it_is_not_invited_to_the_new_one(rig, chat):
    await upgrade_control_room(rig)
    await chat.write("hello")
    await rig.advance(MINUTE)
    rig.control = opened = rig.rooms["!opened0"]
    assert opened.roster.invited == {ALICE}

    opened.roster = replace(opened.roster, joined=opened.roster.members, invited=frozenset())
    opened.state_changed = True
    await rig.sync()
    assert rig.notices("was upgraded")
    assert chat.answers() == ["hello"]

import pytest

from tests.relay.rig import ALICE, BOB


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

"""With the bot in it, a chat may no longer notify its owner."""

from bridge.core.limits import HOUR


async def test_the_owner_hears_of_answered_messages_hourly(rig, any_chat):
    await any_chat.write("one")
    await any_chat.write("two")
    assert len(rig.notices("is answering Bob")) == 1
    await rig.advance(HOUR)
    await any_chat.write("three")
    assert len(rig.notices("is answering Bob")) == 2


async def test_the_owner_hears_of_messages_in_a_group_that_they_took_over(rig, any_chat):
    await any_chat.owner_writes("I'm here")
    await any_chat.write("one")
    await any_chat.write("two")
    is_group = len(any_chat.room.roster.joined) == 3
    assert len(rig.notices("yours to answer")) == is_group


async def test_the_owner_hears_in_time_to_answer_before_the_companion(rig, chat):
    await rig.command("!mode away")
    await chat.write("one")
    assert rig.notices("in case you answer yourself")
    assert chat.answers() == []

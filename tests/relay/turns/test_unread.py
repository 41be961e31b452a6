from unittest.mock import AsyncMock, patch

import pytest

from bridge.matrix.errors import Unreachable


@pytest.fixture
async def linked(rig):
    return await rig.chat(is_linked=True)


def homeserver_failing(rig, chat):
    account = rig.accounts.get(chat.room.reader)
    return patch.object(account, "mark_unread", AsyncMock(side_effect=Unreachable("503")))


async def test_a_linked_chat_is_marked_unread_once_after_each_answer(rig, linked):
    for text in ("one", "two"):
        await linked.write(text)
        assert linked.room.is_marked_unread
        linked.room.is_marked_unread = False  # The owner reads it.
        await rig.restart()
        assert not linked.room.is_marked_unread


async def test_a_chat_that_the_bot_answers_in_is_not_marked(chat):
    await chat.write("hello")
    assert (chat.answers(), chat.room.is_marked_unread) == (["hello"], False)


async def test_a_mark_that_fails_delays_no_reply_and_is_made_later(rig, linked):
    with homeserver_failing(rig, linked):
        await linked.write("one")
        await linked.write("two")
    assert linked.answers() == ["one", "two"]
    await rig.restart()
    assert linked.room.is_marked_unread


async def test_a_late_mark_is_not_made_once_the_owner_has_written(rig, linked):
    with homeserver_failing(rig, linked):
        await linked.write("one")
    await linked.owner_writes("Here I am")
    await rig.restart()
    assert not linked.room.is_marked_unread

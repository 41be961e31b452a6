"""A message whose key is late or withheld is the companion's or the owner's, and never both's."""

import pytest

from bridge.core.events import Activity, Locked, Message, Unlocked, Withheld
from tests.relay.rig import ALICE, BOB


async def arrives(rig, room, event):
    await rig.receive(activities=[Activity(room.id, room.roster, [event], False)])


def locked(rig, sender=BOB, event="$late", **facts):
    return Locked(event, sender, rig.clock(), "key", is_talk=True, **facts)


def unlocked(rig, text):
    message = Message("$late", BOB, text, rig.clock(), was_encrypted=True)
    return Unlocked("$late", message)


async def test_a_key_that_comes_in_time_is_answered_without_a_word_to_the_owner(rig, chat):
    await arrives(rig, chat.room, locked(rig))
    await arrives(rig, chat.room, unlocked(rig, "late"))
    assert rig.companion.questions == ["late"]
    assert not rig.notices("cannot decrypt")


async def test_a_message_that_was_left_to_the_owner_stays_theirs_when_its_key_comes(rig, chat):
    await arrives(rig, chat.room, locked(rig))
    await arrives(rig, chat.room, locked(rig, is_overdue=True))
    await arrives(rig, chat.room, unlocked(rig, "late"))
    await chat.write("next")
    assert len(rig.notices("cannot decrypt")) == 1
    assert rig.companion.questions == ["next"]


async def test_the_digest_shows_a_message_whose_key_came_too_late(rig, chat):
    await arrives(rig, chat.room, locked(rig, is_overdue=True))
    await arrives(rig, chat.room, unlocked(rig, "dinner at eight?"))
    assert "dinner at eight?" in await rig.command("!digest")
    assert rig.companion.questions == []


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        (Withheld.UNVERIFIED, "only to verified devices"),
        (Withheld.BLOCKED, "blocked my device"),
        (Withheld.NO_CHANNEL, "secure channel"),
        (Withheld.REFUSED, "refuses to give"),
    ],
)
async def test_the_owner_hears_once_why_a_key_is_withheld(rig, chat, cause, words):
    for room, sender in [(chat.room, BOB), (rig.control, ALICE)]:
        for event in ("$one", "$two"):
            await arrives(rig, room, locked(rig, sender, event, is_overdue=True, withheld=cause))
    of_visitor, of_own = rig.notices(words)
    assert BOB in of_visitor
    assert "Your client" in of_own

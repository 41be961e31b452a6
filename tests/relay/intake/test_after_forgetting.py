"""What was said before `!forget`, and is read only afterwards: from a gap, or with a late key."""

import pytest

from bridge.core.events import Activity, Locked, Message, Unlocked
from bridge.core.limits import HOUR
from bridge.relay.clock import catch_up_with_clock
from tests.relay.rig import ALICE, BOB


@pytest.fixture
async def before(rig, chat):
    await rig.command("!recap on")
    await chat.write("hello")
    moment = rig.clock()
    await rig.command(f"!forget {BOB}")
    return moment


async def arrives(rig, chat, event):
    await rig.receive(activities=[Activity(chat.room.id, chat.room.roster, [event], False)])


async def test_a_visitors_message_is_neither_kept_nor_answered(rig, chat, before):
    await arrives(rig, chat, Message("$gap", BOB, "a secret", before))
    await arrives(rig, chat, Locked("$late", BOB, before, "key", is_talk=True))
    await arrives(rig, chat, Unlocked("$late", Message("$late", BOB, "a secret", before)))
    await chat.write("afterwards")

    assert chat.answers() == ["hello", "afterwards"]
    assert "a secret" not in await rig.stored()


async def test_a_visitors_command_is_still_obeyed(rig, chat, before):
    await arrives(rig, chat, Message("$command", BOB, "!pair", before))
    assert "$command" in await rig.stored()


async def test_the_owners_message_is_not_kept_but_still_takes_over(rig, chat, before):
    await arrives(rig, chat, Message("$gap", ALICE, "a secret", before))
    await chat.write("afterwards")

    assert "afterwards" not in rig.companion.questions
    assert "a secret" not in await rig.stored()


async def test_a_clock_that_is_set_back_erases_nothing_new(rig, chat, before):
    rig.workers.now -= HOUR
    await catch_up_with_clock(rig.database)
    await chat.write("afterwards")

    assert chat.answers() == ["hello", "afterwards"]

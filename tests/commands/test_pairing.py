"""The owner's word on a pairing."""

from unittest.mock import AsyncMock

import pytest

from bridge.core.limits import HOUR
from tests.relay.rig import BOB, BOT, CAROL

ASKED = f"`!pair yes {BOB}`"


@pytest.fixture
async def bob(rig, chat):
    """Says something as Bob in his own control room, and gives the last that he was told."""
    rig.companion.pair = AsyncMock()
    await chat.write("hello")
    room = rig.add_room("!bobs", BOT, BOB)
    await rig.say(room, BOB, "!help")

    async def say(text=None):
        if text:
            await rig.say(room, BOB, text)
        return room.from_the_bridge()[-1].body

    return say


async def can_pair(rig, bob):
    await bob("!pair pchy_bobs_own_token")
    return rig.companion.pair.called


async def test_where_the_companion_acts_alone_the_owner_is_not_asked(rig, chat, bob):
    await rig.command(f"!mode draft {CAROL}")
    await chat.write("!pair")
    assert await can_pair(rig, bob)
    assert rig.notices(ASKED) == []


@pytest.mark.parametrize("command", ["!mode draft", "!mode watch bob", "!pause bob", "!off"])
async def test_the_owner_approves_first_and_is_asked_once(rig, chat, bob, command):
    await rig.command(command)
    await chat.write("!pair")
    assert "I have asked" in await bob()
    await rig.restart(after=8 * HOUR)
    await chat.write("!pair")
    assert not await can_pair(rig, bob)
    assert len(rig.notices(ASKED)) == 1

    await rig.command("!pair yes bob")
    assert "To go on" in await bob()
    await chat.write("!pair")
    assert await can_pair(rig, bob)


async def test_a_mode_that_is_set_after_the_request_counts(rig, chat, bob):
    await chat.write("!pair")
    await rig.command("!mode draft")
    assert not await can_pair(rig, bob)
    assert rig.notices(ASKED)


@pytest.mark.parametrize("command", ["!pair no bob", "!block bob"])
async def test_a_no_stands_even_after_a_yes(rig, chat, bob, command):
    await rig.command("!mode draft")
    await chat.write("!pair")
    for each in ("!pair yes bob", command, "!mode auto"):
        await rig.command(each)
    await chat.write("!pair")
    assert not await can_pair(rig, bob)
    assert "has not agreed" in await bob()


async def test_only_the_owner_approves_and_only_by_name(rig, chat, bob):
    await rig.command("!mode draft")
    assert "No request" in await rig.command("!pair yes bob")
    await chat.write("!pair")
    await chat.write(f"!pair yes {BOB}")
    await bob(f"!pair yes {BOB}")
    for command in ("!pair yes", f"!pair yes {CAROL}"):
        assert "Name one" in await rig.command(command)
    assert not await can_pair(rig, bob)

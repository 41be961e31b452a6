"""On a Synapse that accepts invitations for its users, the bot may never see one."""

import pytest

from bridge.demo.homeserver import Homeserver
from tests.e2e.rig import Chat


@pytest.fixture(scope="module")
def homeserver(tmp_path_factory):
    overrides = {"auto_accept_invites": {"enabled": True}}
    with Homeserver(tmp_path_factory.mktemp("synapse"), overrides=overrides) as homeserver:
        yield homeserver


async def test_the_bot_acts_as_if_it_had_seen_the_invitation(rig):
    alice, bob, eve = [await rig.person(name) for name in ("Alice", "Bob", "Eve")]
    rig.bridge.config["access"] = {"owners": [alice.id]}

    async def room_of(host, *guests):
        room = await host.open_room(rig.bot, *(guest.id for guest in guests), preset="private_chat")
        await host.until(lambda: len(host.members(room)) == 2 + len(guests))
        return room

    async def is_left(room):
        await eve.until(lambda: rig.bot not in eve.members(room))

    before_the_first_start = await room_of(alice, bob)
    await alice.say(before_the_first_start, "", msgtype="m.notice")
    await rig.bridge.start()
    control = await rig.enrol(alice)
    await Chat(rig, control, bob, before_the_first_start).ask("before")
    await Chat(rig, control, bob, await room_of(alice, bob)).ask("while up")

    await rig.bridge.kill()
    chat = Chat(rig, control, bob, await room_of(alice, bob))
    question = await chat.write("while down")
    unwelcome = [await room_of(eve), await room_of(eve, alice)]
    await eve.say(unwelcome[0], "!help")
    await rig.bridge.start()
    await chat.reply_to(question)
    for room in unwelcome:
        await is_left(room)

    await alice.call("POST", f"/rooms/{chat.room}/kick", {"user_id": rig.bot})
    await control.hears("I was removed")
    await rig.bridge.kill()
    await alice.invite(chat.room, rig.bot)
    await alice.until(lambda: rig.bot in alice.members(chat.room))
    await rig.bridge.start()
    await chat.ask("invited again")
    assert eve.heard(rig.bot) == []

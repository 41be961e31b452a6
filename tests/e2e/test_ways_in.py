"""The ways in which real clients and servers bring the bridge into a room."""

from tests.e2e.rig import Chat, Control

# What Element X sends when someone is "invited" to a direct chat: its `createRoomFromDm`.
AS_ELEMENT_X = {
    "preset": "private_chat",
    "is_direct": False,
    "initial_state": [
        {"type": "m.room.history_visibility", "content": {"history_visibility": "invited"}}
    ],
}


async def test_an_owner_at_element_x_gets_a_new_room_and_later_upgrades_their_own(rig):
    await rig.bridge.start()
    alice, bob = await rig.element("Alice"), await rig.element("Bob")
    old = await rig.enrol(alice)
    room = await alice.open_room(bob.id, rig.bot, **AS_ELEMENT_X)
    assert "`!link` covers it" in await old.hears("now answers Bob")
    chat = Chat(rig, old, bob, room)
    await chat.ask("hello")
    await old.hears("may not notify you")

    await old.command("!mode draft", "draft")
    upgrade = await alice.call("POST", f"/rooms/{old.room}/upgrade", {"new_version": "12"})
    new = Control(rig, alice, upgrade["replacement_room"])
    await alice.invite(new.room, rig.bot)
    question = await chat.write("still there?")
    await new.hears("still there?")
    await new.command("!send", "raft")
    await chat.reply_to(question)
    assert not old.notices("still there?")


async def test_a_linked_owner_learns_of_a_room_that_is_not_direct_and_accepts_a_stranger(rig):
    alice, bob = await rig.person("Alice"), await rig.person("Bob")
    plain = await bob.open_room(alice.id, is_direct=False)
    await bob.until(lambda: alice.id in bob.members(plain))
    alice.accepts_invitations = False
    waiting = await bob.open_room(alice.id)
    control = await rig.linked(alice)

    await control.command("!strangers on", "accepted")
    await bob.until(lambda: alice.id in bob.members(waiting))
    chat = Chat(rig, control, bob, waiting, is_linked=True)
    await chat.ask("hello")
    await bob.say(plain, "not for the companion")
    await chat.taken_in(await alice.say(waiting, "I'm here"))

    assert "not a direct chat" in await control.command("!why bob", "last message")
    assert rig.questions() == ["hello"]

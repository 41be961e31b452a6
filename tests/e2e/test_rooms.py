from tests.e2e.rig import Chat, bodies


async def test_a_third_person_silences_the_companion_until_they_go(rig, chat):
    carol = await rig.person("Carol")
    await chat.owner.invite(chat.room, carol.id)
    await chat.control.hears("a third person is there")
    await chat.taken_in(await chat.write("crowded"))
    await carol.until(lambda: carol.id in carol.members(chat.room))
    await carol.call("POST", f"/rooms/{chat.room}/leave", {})
    await chat.ask("alone again")

    assert rig.questions() == ["alone again"]
    assert len(chat.control.notices("a third person is there")) == 1


async def test_a_visitors_invitation_is_no_consent_of_the_owners(rig):
    chat = await rig.chat(visitor=await rig.element("Bob"))
    bob = chat.visitor
    room = await bob.open_room(chat.owner.id, rig.bot)
    await bob.until(lambda: [b for b in bodies(bob.heard(rig.bot)) if "Nobody is answering" in b])
    await bob.say(room, "speak for her")
    await chat.ask("hello")

    assert rig.questions() == ["hello"]
    assert bob.heard(rig.bot, room) == []


async def test_the_bot_may_be_invited_before_the_visitor(rig, chat):
    carol = await rig.person("Carol")
    room = await chat.owner.open_room(rig.bot)
    await chat.owner.until(lambda: rig.bot in chat.owner.members(room))
    await chat.owner.invite(room, carol.id)
    await carol.until(lambda: carol.id in carol.members(room))
    second = Chat(rig, chat.control, carol, room)
    await second.ask("hello")

    assert second.answers() == ["hello"]


async def test_a_conversation_that_the_visitor_left_takes_no_commands(rig, chat):
    await chat.visitor.call("POST", f"/rooms/{chat.room}/leave", {})
    await chat.control.hears("they have left it")
    await chat.taken_in(await chat.owner.say(chat.room, "!off"))

    assert "Answering is on" in await chat.control.command("!status", "Chats")
    assert chat.owner.heard(rig.bot, chat.room) == []


async def test_a_control_room_that_gains_a_third_person_is_abandoned(rig):
    await rig.bridge.start()
    chat = await rig.chat(await rig.enrol(await rig.element("Alice")))
    alice, old = chat.owner, chat.control
    await old.flush()
    before = old.notices()
    await alice.invite(old.room, chat.visitor.id)
    await alice.say(old.room, "!status")
    await alice.until(lambda: rig.bot not in alice.members(old.room))
    await alice.until(lambda: [b for b in bodies(alice.heard(rig.bot)) if "opened to others" in b])

    assert old.notices() == before


async def test_a_public_room_takes_no_commands(rig, chat):
    room = await chat.owner.open_room(rig.bot, preset="public_chat")
    await chat.owner.say(room, "!status")
    await chat.control.hears("I take no commands in")

    assert chat.owner.heard(rig.bot, room) == []

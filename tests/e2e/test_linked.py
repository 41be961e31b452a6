"""The bridge as one of the owner's own devices."""

import pytest

from tests.e2e.rig import APPSERVICE_TOKEN, PASSWORD, Chat, on_both_databases
from tests.support.replies import without_hint
from tests.support.waiting import eventually


@pytest.fixture
async def chat(rig):
    control = await rig.linked(await rig.person("Alice"))
    return await rig.direct_chat(control, await rig.person("Bob"))


async def linked_devices(person):
    devices = (await person.call("GET", "/devices"))["devices"]
    return [each["device_id"] for each in devices if each["display_name"] == "dailiao"]


@pytest.mark.parametrize("begun_by", ["bridge", "client", "both"])
async def test_encrypted_chats_wait_for_the_emoji_and_are_then_answered(rig, begun_by):
    alice, bob = await rig.element("Alice"), await rig.element("Bob")
    alice.starts_sas = begun_by != "bridge"
    control = await rig.linked(alice)
    assert "encrypted chats are waiting" in await control.command("!status", "Chats")
    (device,) = await linked_devices(alice)
    if begun_by == "client":
        await alice.emoji()
        await control.command("!verify no", "I have cancelled")
        assert await alice.verification_ended() == "cancelled:m.mismatched_sas"
        await alice.request_verification(device)
        await alice.until(lambda: len(control.notices("same emoji")) == 2)
    await control.verify_by_emoji()
    chat = await rig.direct_chat(control, bob)
    reply = await chat.ask("are you there?")

    assert (reply["sender"], reply["shield"]) == (alice.id, 0)
    assert reply["wire_type"] == "m.room.encrypted"
    body = without_hint(reply["content"]["body"])
    assert body == "🤖 Alice's AI companion: You said: are you there?"
    await alice.until(lambda: alice.heard(alice.id, chat.room))
    await control.hears("I mark that chat unread")
    # The count stays, since nothing is marked read; but the client takes the chat for read.
    assert await alice.unread(chat.room) == (1, True)


async def test_a_chat_is_marked_unread_again_after_each_answer(chat):
    path = f"/user/{chat.owner.id}/rooms/{chat.room}/account_data/m.marked_unread"

    async def is_marked():
        return (await chat.owner.call("GET", path))["unread"]

    for text in ("one", "two"):
        await chat.owner.call("PUT", path, {"unread": False})
        await chat.ask(text)
        await eventually(is_marked)


async def test_an_unsigned_device_holds_what_it_can_read_until_it_is_signed(rig):
    alice, bob = await rig.element("Alice"), await rig.element("Bob", cross_signing=False)
    control = await rig.linked(alice)
    chat = await rig.direct_chat(control, bob)
    question = await chat.write("early")
    await eventually(lambda: rig.bridge.logged("messages held", reason="unsigned"))
    assert rig.questions() == []

    await control.verify_by_emoji()
    await chat.reply_to(question)


async def test_only_what_arrives_after_the_link_is_answered(rig):
    alice, bob = await rig.person("Alice"), await rig.person("Bob")
    room = await bob.open_room(alice.id)
    await bob.until(lambda: alice.id in bob.members(room))
    await bob.say(room, "old")
    chat = Chat(rig, await rig.linked(alice), bob, room, is_linked=True)
    await chat.ask("one")
    await rig.bridge.kill()
    await rig.bridge.start()
    await chat.ask("two")

    assert chat.answers() == rig.questions() == ["one", "two"]
    assert len(await linked_devices(alice)) == 1


async def test_the_owner_is_not_shown_online_and_nothing_is_marked_read(rig):
    proxy = await rig.proxy()
    chat = await rig.direct_chat(
        await rig.linked(await rig.person("Alice")), await rig.person("Bob")
    )
    await chat.ask("one")

    assert not [path for path in proxy.paths if "receipt" in path or "read_markers" in path]
    syncs = [query for path, query in proxy.queries if path.endswith("/sync")]
    assert {query["set_presence"] for query in syncs} == {"offline"}


async def test_only_real_direct_chats_are_answered_or_stored(rig, chat):
    alice, bob, carol = chat.owner, chat.visitor, await rig.person("Carol")
    named = await rig.direct_chat(chat.control, bob, is_direct=False, name="Plans")
    grown = await rig.direct_chat(chat.control, bob)
    await grown.ask("just us")
    await bob.invite(grown.room, carol.id)
    invited = await rig.chat(chat.control, bob)
    for other in (named, grown):
        await other.write("not for the companion")
    await invited.ask("once")
    await chat.ask("last")

    assert rig.questions() == ["just us", "once", "last"]
    assert bob.heard(alice.id, invited.room) == []
    assert rig.stored("SELECT count(*) FROM inbox") == 3


async def test_a_bridged_chat_is_answered_only_once_allowed(rig, chat):
    service = await rig.person("WhatsApp")
    members = {
        "type": "io.element.functional_members",
        "content": {"service_members": [service.id]},
    }
    bridged = await rig.direct_chat(chat.control, chat.visitor, initial_state=[members])
    await chat.visitor.invite(bridged.room, service.id)
    await bridged.write("before")
    await chat.ask("plain")
    await chat.control.command("!bridged ON", "are answered")
    await bridged.ask("after")

    assert rig.questions() == ["plain", "after"]


async def test_a_strangers_invitation_is_accepted_only_once_allowed(rig, chat):
    alice, carol = chat.owner, await rig.person("Carol")
    alice.accepts_invitations = False
    room = await carol.open_room(alice.id)
    await chat.ask("one")
    assert carol.members(room) == {carol.id}

    await chat.control.command("!strangers on", "are accepted")
    await eventually(lambda: alice.id in carol.members(room))
    await Chat(rig, chat.control, carol, room, is_linked=True).ask("hello, stranger")

    direct = await alice.call("GET", f"/user/{alice.id}/account_data/m.direct")
    assert direct == {carol.id: [room]}


async def test_a_conversation_follows_its_rooms_upgrade(rig, chat):
    alice, bob = chat.owner, chat.visitor
    await chat.ask("one")
    alice.accepts_invitations = False
    upgrade = await bob.call("POST", f"/rooms/{chat.room}/upgrade", {"new_version": "11"})
    room = upgrade["replacement_room"]
    await bob.invite(room, alice.id)
    await Chat(rig, chat.control, bob, room, is_linked=True).ask("two")

    assert rig.questions() == ["one", "two"]


async def test_two_linked_owners_do_not_answer_each_others_companions(rig, chat):
    await rig.linked(chat.visitor)
    await chat.ask("one")
    await chat.ask("two")

    assert rig.questions() == ["one", "two"]


@pytest.mark.parametrize("command", ["!unlink", "!logout"])
async def test_unlinking_signs_the_device_out_and_erases_its_keys(rig, chat, command):
    keys = "SELECT count(*) FROM vaults WHERE account = ?"
    assert rig.stored(keys, chat.owner.id)
    await chat.control.command(command, "erased")

    assert await linked_devices(chat.owner) == []
    assert rig.stored(keys, chat.owner.id) == 0


@on_both_databases
async def test_a_device_signed_out_stops_that_account_alone(rig, chat):
    alice = chat.owner
    other = await rig.direct_chat(await rig.linked(await rig.person("Carol")), chat.visitor)
    auth = {"type": "m.login.password", "user": alice.id, "password": PASSWORD}
    await alice.call(
        "POST", "/delete_devices", {"devices": await linked_devices(alice), "auth": auth}
    )
    await chat.control.hears("was signed out")
    await other.ask("still here")
    await chat.control.command("!link", "Linked.")
    await chat.ask("back")

    assert rig.questions() == ["still here", "back"]
    assert APPSERVICE_TOKEN not in rig.bridge.log_file.read_text()

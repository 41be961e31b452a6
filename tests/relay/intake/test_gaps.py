"""What waits for a room's gap, and what its owner hears of it."""

from bridge.core.devices import Device
from bridge.core.events import Activity, Message
from tests.relay.rig import ALICE, BOB, BOT, SECOND


def page(rig, room, sender, *texts, **options):
    events = [Message(f"${text}", sender, text, rig.clock()) for text in texts]
    return [Activity(room.id, room.roster, events, state_changed=True, **options)]


async def test_an_owners_chats_wait_for_the_last_page_of_their_control_room(rig, chat):
    control = rig.control
    await rig.receive(unread=[control.id])
    await chat.write("one")
    await rig.receive(unread=[control.id], activities=page(rig, control, ALICE, "!help"))
    assert rig.notices("Commands")
    assert chat.answers() == []

    await rig.receive(activities=page(rig, control, ALICE, "!status"))
    assert chat.answers() == ["one"]


async def test_a_message_waits_for_a_login_that_may_be_in_the_gap(rig, chat):
    await rig.command("!logout")
    other = await rig.chat(name="!later")
    await rig.receive(unread=[rig.control.id])
    await other.write("one")
    await rig.receive(activities=page(rig, rig.control, ALICE, "!login pchy_another"))

    assert other.answers() == ["one"]


async def test_a_loss_in_a_chat_leaves_all_that_is_open_to_the_owner(rig, chat):
    texts = [str(number) for number in range(120)]
    await rig.receive(activities=page(rig, chat.room, BOB, *texts, has_loss=True))
    assert "could not be read" in await rig.command("!why bob")
    await chat.write("later")

    assert chat.answers() == ["later"]
    assert len(rig.notices("would not give me part of your chat")) == 1


async def test_a_loss_in_a_control_room_pauses_the_answers(rig, chat):
    await rig.receive(activities=page(rig, rig.control, ALICE, "!resume", has_loss=True))
    await chat.write("one")
    assert (chat.answers(), len(rig.notices("send again any command"))) == ([], 1)

    await rig.command("!resume")
    await chat.write("two")
    assert chat.answers() == ["two"]


async def test_rooms_that_are_stuck_are_reported_once(rig, chat):
    rooms = [chat.room.id, rig.control.id]
    for _ in range(2):
        await rig.receive(unread=rooms, stuck=rooms)

    assert len(rig.notices("cannot read a chat for now")) == 1
    assert len(rig.notices("cannot read what you have sent")) == 1


async def test_status_says_how_long_a_first_sync_has_taken(rig, chat):
    async with rig.database.transaction() as tx:
        await tx.accounts.remove(ALICE)
        await tx.accounts.save_device(Device(ALICE, "NEW", "token", linked_at=rig.clock()))
    await rig.advance(65 * SECOND)
    await rig.receive(activities=page(rig, rig.control, ALICE, "!status"))

    assert rig.notices("preparing your account for 1m5s")


async def test_a_loss_in_a_room_that_has_no_role_yet_is_reported(rig, chat):
    room = rig.add_room("!new", BOT, ALICE)
    await rig.sync()
    await rig.receive(activities=page(rig, room, ALICE, has_loss=True))

    assert len(rig.notices("anything that was meant for me")) == 1


async def test_a_room_that_becomes_a_control_room_in_its_gap_holds_the_chats(rig, chat):
    room = rig.add_room("!new", BOT, ALICE)
    await rig.sync()
    await rig.receive(unread=[room.id], activities=page(rig, room, ALICE, "!help"))
    await chat.write("one")
    await rig.receive(activities=page(rig, room, ALICE, "!off"))

    assert chat.answers() == []

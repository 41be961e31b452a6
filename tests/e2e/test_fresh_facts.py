"""No reply goes out while its owner's word may be unread."""

import asyncio
import signal

import pytest

from bridge.relay.accounts.freshness import FRESH_SECONDS
from tests.e2e.rig import PASSWORD, on_postgresql
from tests.support.person import Person
from tests.support.waiting import eventually

any_word = pytest.mark.parametrize("word", ["takeover", "!off"])
any_chat = pytest.mark.parametrize("is_linked", [False, True])


async def open_chat(rig, *, is_linked):
    if not is_linked:
        return await rig.chat()
    control = await rig.linked(await rig.person("Alice"))
    return await rig.direct_chat(control, await rig.person("Bob"))


async def say_no(chat, word):
    """It takes long enough for the bridge's last sync to count as old."""
    await chat.owner.say(chat.room if word == "takeover" else chat.control.room, word)
    await asyncio.sleep(2 * FRESH_SECONDS)


async def assert_withheld(chat, *bridges):
    await eventually(lambda: any(each.logged("messages finished") for each in bridges))
    await chat.control.command("!on", "Answering is on")
    await chat.control.command("!resume", "Resumed")
    await chat.ask("two")
    assert chat.answers() == ["two"]


@any_word
@any_chat
async def test_a_reply_is_withheld_though_the_sync_is_half_open(rig, word, is_linked):
    proxy = await rig.proxy()
    chat, release = await open_chat(rig, is_linked=is_linked), rig.hold_turns()
    await chat.write("one")
    await chat.visitor.until(lambda: chat.visitor.typing[chat.room])
    proxy.lose(word)
    await say_no(chat, word)
    proxy.heal()
    release.set()

    await assert_withheld(chat, rig.bridge)


@any_word
@any_chat
async def test_a_reply_is_withheld_after_a_freeze(rig, word, is_linked):
    chat, release = await open_chat(rig, is_linked=is_linked), rig.hold_turns()
    await chat.write("one")
    await rig.asked()
    rig.bridge.process.send_signal(signal.SIGSTOP)
    # These answer the open syncs, and so look fresh when the process goes on.
    await chat.visitor.send(chat.room, "org.example.noise", {})
    await chat.owner.send(chat.control.room, "org.example.noise", {})
    release.set()
    await say_no(chat, word)
    rig.bridge.process.send_signal(signal.SIGCONT)

    await assert_withheld(chat, rig.bridge)


async def test_a_half_open_sync_does_not_hold_a_reply_up(rig):
    proxy = await rig.proxy()
    chat, release = await open_chat(rig, is_linked=True), rig.hold_turns()
    question = await chat.write("one")
    await chat.visitor.until(lambda: chat.visitor.typing[chat.room])
    proxy.leave_half_open()
    await asyncio.sleep(2 * FRESH_SECONDS)
    release.set()
    await chat.reply_to(question)

    assert not rig.bridge.logged("sync failed")


@on_postgresql
async def test_a_replica_asks_the_bots_holder_before_it_sends(rig):
    proxy = await rig.proxy()
    controls = [await rig.linked(await rig.person(name)) for name in ("Alice", "Ann")]
    replica = await rig.replica()
    moved = await eventually(lambda: replica.logged("connection changed", state="syncing"))
    control = next(each for each in controls if each.person.id == moved[0]["account"])
    chat, release = await rig.direct_chat(control, await rig.person("Bob")), rig.hold_turns()
    await chat.write("one")
    await rig.asked()
    proxy.lose("!off")
    await say_no(chat, "!off")
    proxy.heal()
    release.set()

    await assert_withheld(chat, replica)


async def test_linked_chats_wait_while_the_bot_is_locked_out(rig):
    bridge, chat = rig.bridge, await open_chat(rig, is_linked=True)
    async with Person(rig.homeserver.url, rig.bot, PASSWORD) as bot:
        identifier = {"type": "m.id.user", "user": rig.bot}
        auth = {"type": "m.login.password", "identifier": identifier, "password": PASSWORD}
        await bot.call("POST", "/account/password", {"new_password": "changed", "auth": auth})
    await eventually(lambda: bridge.logged("the bot was signed out, and has stopped"))
    await chat.owner.say(chat.control.room, "!off")
    question = await chat.write("one")
    await eventually(lambda: bridge.logged("message received", message=question))
    await bridge.stop()
    bridge.config["matrix"]["password"] = "changed"
    await bridge.start()
    await chat.control.hears("Answering is off, so this")

    assert chat.answers() == rig.questions() == []


async def test_nothing_is_answered_while_the_owner_has_no_control_room(rig):
    chat = await open_chat(rig, is_linked=True)
    alice, left = chat.owner, chat.control.room
    alice.accepts_invitations = False
    await alice.call("POST", f"/rooms/{left}/leave", {})
    await asyncio.sleep(FRESH_SECONDS)
    for text in ("one", "two"):
        event = await chat.write(text)
        await eventually(lambda at=event: rig.bridge.logged("messages finished", messages=[at]))
    chat.control = await rig.control(alice)
    await chat.control.flush()
    await chat.ask("three")

    assert chat.control.notices("in no room with me")
    assert chat.answers() == ["three"]

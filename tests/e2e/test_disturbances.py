"""One room, one person or one request going wrong, while all else must carry on."""

import math

from tests.e2e.rig import PASSWORD, Chat, Control
from tests.support.person import Person
from tests.support.proxy import error, hang
from tests.support.waiting import eventually


async def test_a_room_that_cannot_be_read_waits_alone_and_loses_nothing(rig):
    proxy = await rig.proxy()
    chat = await rig.chat()
    other = await rig.chat(chat.control, await rig.person("Carol"))
    await rig.bridge.kill()
    proxy.on(f"{chat.room}/state", error(500, "M_UNKNOWN"), times=math.inf)
    await chat.write("one")
    await rig.bridge.start()
    await other.ask("unaffected")
    last = await chat.write("two")
    await rig.bridge.kill()
    proxy.heal()
    await rig.bridge.start()
    await chat.reply_to(last)

    assert (chat.answers(), other.answers()) == (["one\ntwo"], ["unaffected"])


async def test_a_room_that_hangs_does_not_hide_the_owners_word_in_another(rig):
    proxy = await rig.proxy()
    chat = await rig.chat()
    other = await rig.chat(chat.control, await rig.person("Carol"))
    release = rig.hold_turns()
    await chat.write("anyone?")
    await rig.asked()
    proxy.on(f"{other.room}/state", hang)
    await chat.owner.invite(other.room, rig.register("Dave"))
    await eventually(lambda: proxy.cued)
    event = await chat.owner.say(chat.room, "Here I am")
    await chat.taken_in(event)
    release.set()
    await eventually(lambda: rig.bridge.logged("messages finished", outcome="withheld"))

    assert chat.replies() == []


async def test_a_linked_account_takes_up_nothing_that_was_said_before_a_third_left(rig):
    control = await rig.linked(await rig.person("Alice"))
    invited = await rig.chat(control)
    await invited.ask("for the bot")
    await rig.bridge.kill()
    await invited.write("with the bot still here")
    async with Person(rig.homeserver.url, rig.bot, PASSWORD) as bot:
        await bot.call("POST", f"/rooms/{invited.room}/leave", {})
    await rig.bridge.start()
    linked = Chat(rig, control, invited.visitor, invited.room, is_linked=True)
    await linked.ask("just us")

    assert rig.questions() == ["for the bot", "just us"]


async def test_a_visitor_cannot_silence_a_linked_chat_by_inviting_the_bot(rig):
    control = await rig.linked(await rig.person("Alice"))
    chat = await rig.direct_chat(control, await rig.person("Bob"))
    await chat.visitor.invite(chat.room, rig.bot)

    def has_left():
        events = chat.visitor.timelines[chat.room]
        return any(
            e["sender"] == rig.bot and e["content"] == {"membership": "leave"} for e in events
        )

    await chat.visitor.until(has_left)
    await chat.ask("hello")


async def test_the_bot_follows_a_visitors_upgrade(rig, chat):
    bob = chat.visitor
    upgrade = await bob.call("POST", f"/rooms/{chat.room}/upgrade", {"new_version": "11"})
    room = upgrade["replacement_room"]
    for user in (chat.owner.id, rig.bot):
        await bob.invite(room, user)
    await bob.until(lambda: len(bob.members(room)) == 3)
    await Chat(rig, chat.control, bob, room).ask("moved")


async def test_notices_wait_for_a_room_that_a_client_without_keys_can_read(rig, chat):
    for _ in range(3):
        await chat.write("!pair")
    await chat.visitor.until(lambda: len(chat.visitor.timelines) == 2)
    control = Control(rig, chat.visitor, await chat.visitor.open_room(rig.bot))
    await control.hears("Pairing makes")
    await control.flush()

    assert len(control.notices("Pairing makes")) == 1

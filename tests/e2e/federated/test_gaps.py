"""Events that our homeserver has to fetch from another."""

import asyncio
from contextlib import ExitStack

from bridge.matrix.timelines import PAGE
from tests.e2e.rig import Chat, Control
from tests.support.proxy import error
from tests.support.waiting import eventually


async def test_what_was_written_while_our_homeserver_was_down_is_answered_in_order(rig, far):
    await rig.bridge.start()
    control, bob = await rig.enrol(await rig.person("Alice")), await rig.person("Bob", far)
    # In a room of less than a page, Synapse would fetch what is missing for any request.
    past = [{"type": "org.example", "state_key": str(n), "content": {}} for n in range(PAGE)]
    room = await control.person.open_room(bob.id, initial_state=past)
    # Of two joins that cross, a server may hear of the other's only with the next event.
    await bob.until(lambda: bob.id in bob.members(room))
    await control.person.invite(room, rig.bot)
    await bob.until(lambda: {rig.bot, bob.id} <= bob.members(room))
    chat = Chat(rig, control, bob, room)
    await chat.ask("before")
    await asyncio.to_thread(rig.homeserver.stop)
    texts = [f"number {number}" for number in range(30)]
    events = [await chat.write(text) for text in texts]
    await asyncio.to_thread(far.stop)  # It forgets its queue, and will send only the last event.
    await asyncio.to_thread(rig.homeserver.start)
    await asyncio.to_thread(far.start)
    texts.append("after")
    events.append(await chat.write("after"))
    await chat.reply_to(events[-1])

    assert "\n".join(rig.questions()).split("\n") == ["before", *texts]


async def test_a_server_that_hangs_after_the_join_holds_up_its_room_alone(rig, far):
    rig.bridge.config["access"] = {"owners": ["*"]}
    proxy = await rig.proxy()
    chat, dora = await rig.chat(), await rig.person("Dora", far)
    await rig.bridge.kill()
    room = await dora.open_room()
    await dora.say(room, "!history")
    await dora.invite(room, rig.bot)
    await dora.say(room, "!help")
    with ExitStack() as outage:

        async def hang_far():
            outage.enter_context(far.hung())
            return await error(429, "M_LIMIT_EXCEEDED", retry_after_ms=1)()

        proxy.on(f"{room}/messages", hang_far)
        await rig.bridge.start()
        await eventually(lambda: sum(f"{room}/messages" in path for path in proxy.paths) > 1)
        await chat.ask("unaffected")
        assert not rig.bridge.logged("connection changed", state="lagging")
    control = Control(rig, dora, room)
    await control.hears("Commands")

    assert not control.notices("history")


async def test_work_begins_at_the_invitation_whatever_history_a_room_shows(rig, far):
    rig.bridge.config["access"] = {"owners": ["*"]}
    await rig.bridge.start()
    dora = await rig.person("Dora", far)
    for shown in ("shared", "invited", "joined"):
        control = Control(rig, dora, room := await dora.open_room())
        await dora.say(room, "!history")
        rule = {"history_visibility": shown}
        await dora.call("PUT", f"/rooms/{room}/state/m.room.history_visibility", rule)
        await dora.invite(room, rig.bot)
        await dora.until(lambda room=room: rig.bot in dora.members(room))
        await control.flush()
        assert not control.notices("history")

    assert not rig.bridge.logged("a room cannot be read for now")

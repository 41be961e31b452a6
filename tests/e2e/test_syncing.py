"""Syncs that are cut, refused or unusual."""

import math

from tests.support.proxy import error, hang
from tests.support.waiting import eventually


async def test_an_off_that_waits_in_a_gap_holds_its_owners_chats_and_no_others(rig):
    proxy = await rig.proxy()
    chat, other = await rig.chat(), await rig.chat()
    await rig.bridge.kill()
    control = chat.control
    await chat.owner.say(control.room, "!off")
    for _ in range(25):
        await chat.owner.send(control.room, "org.example.noise", {})
    held = await chat.write("one")
    proxy.on(f"{control.room}/messages", hang, times=math.inf)
    await rig.bridge.start()
    await other.ask("unaffected")
    await eventually(lambda: rig.bridge.logged("message received", message=held))
    await rig.bridge.kill()
    proxy.heal()
    await rig.bridge.start()
    await control.hears("Answering is off, so this")

    assert rig.questions() == ["unaffected"]


async def test_a_chat_resumes_after_its_account_was_locked_during_a_turn(rig):
    proxy = await rig.proxy()
    control = await rig.linked(await rig.person("Alice"))
    chat, release = await rig.direct_chat(control, await rig.person("Bob")), rig.hold_turns()
    question = await chat.write("one")
    await rig.asked()
    proxy.on(f"{chat.room}/", error(401, "M_USER_LOCKED", soft_logout=True), times=math.inf)
    await chat.visitor.call("PUT", f"/rooms/{chat.room}/state/m.room.name", {"name": "Us"})
    await eventually(lambda: rig.bridge.logged("a room cannot be read for now"))
    release.set()
    proxy.heal()
    await chat.reply_to(question)

    assert chat.answers() == rig.questions() == ["one"]


async def test_a_large_state_is_not_fetched_again_and_its_chat_is_answered(rig):
    proxy = await rig.proxy()
    chat = await rig.chat()
    for number in range(5):
        path = f"/rooms/{chat.room}/state/org.example.large/{number}"
        await chat.visitor.call("PUT", path, {"x": "x" * 60_000})
    proxy.paths.clear()
    for name in ("one", "two"):
        await chat.visitor.call("PUT", f"/rooms/{chat.room}/state/m.room.name", {"name": name})
        await chat.ask(name)

    assert chat.answers() == ["one", "two"]
    assert sum(path.endswith(f"{chat.room}/state") for path in proxy.paths) == 1

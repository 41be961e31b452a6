from tests.e2e.rig import Chat
from tests.support.proxy import error, hang
from tests.support.waiting import eventually


async def test_a_remote_room_is_joined_after_refusals_and_a_hung_join_stalls_nobody(rig, far):
    proxy = await rig.proxy()
    local = await rig.chat()
    alice, bob = local.owner, await rig.person("Bob", far)
    room = await bob.open_room(alice.id)
    await bob.until(lambda: alice.id in bob.members(room))
    proxy.on("/join/", error(404, "M_NOT_FOUND"))
    proxy.on("/join/", error(403, "M_FORBIDDEN"))
    await alice.invite(room, rig.bot)
    await bob.until(lambda: rig.bot in bob.members(room))
    await Chat(rig, local.control, bob, room).ask("hello")

    proxy.on("/join/", hang)
    await alice.open_room(rig.bot)
    await eventually(lambda: proxy.cued == 3)
    await (await rig.chat(local.control)).ask("meanwhile")


async def test_one_room_is_opened_for_a_visitor_whose_server_goes_down(rig, far):
    proxy = await rig.proxy()
    bob = await rig.person("Bob", far)
    chat = await rig.chat(visitor=bob)
    proxy.on("/createRoom", hang, after_effect=True)
    await chat.write("!pair")
    await eventually(lambda: proxy.cued)
    await rig.bridge.kill()
    far.stop()
    await rig.bridge.start()
    await eventually(lambda: len(rig.bridge.logged("room refused us")) >= 2)
    await rig.bridge.kill()
    far.start()
    await rig.bridge.start()

    await bob.until(lambda: len(bob.timelines) == 2)
    assert sum(path.endswith("/createRoom") for path in proxy.paths) == 1
    [opened] = bob.timelines.keys() - {chat.room}
    state = await bob.call("GET", f"/rooms/{opened}/members")
    [his] = [each for each in state["chunk"] if each["state_key"] == bob.id]
    assert his["unsigned"]["prev_content"]["is_direct"]

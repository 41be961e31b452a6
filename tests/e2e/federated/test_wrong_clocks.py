"""The far server's clock is 40 minutes behind."""

from tests.support.waiting import eventually


async def test_an_owner_on_a_slow_clock_takes_over_and_a_visitor_on_it_is_not_too_old(rig, far):
    rig.bridge.config["access"] = {"owners": ["*:" + far.server_name]}
    rig.bridge.config["limits"]["max_message_age"] = "10m"
    await rig.bridge.start()
    alice = await rig.person("Alice", far)
    control = await rig.control(alice, preset="private_chat")
    await alice.until(lambda: rig.bot in alice.members(control.room))
    await control.command(f"!login {rig.pouchy.issue_token()}", "is connected")
    near = await rig.chat(control)
    remote = await rig.chat(control, await rig.person("Carol", far))

    async def take_over_and_write():
        said = await alice.say(near.room, "I'll take this")
        await near.visitor.until(lambda: said in str(near.visitor.heard(alice.id, near.room)))
        return await near.write("good")

    async def is_left(event):
        left = {"messages": [event], "outcome": "takeover"}
        await eventually(lambda: rig.bridge.logged("messages finished", **left))

    await is_left(await take_over_and_write())
    await remote.ask("live")

    await control.command("!resume", "Resumed")
    await near.ask("resumed")
    await rig.bridge.kill()
    event, during = await take_over_and_write(), await remote.write("in the outage")
    await rig.bridge.start()
    await is_left(event)
    await remote.reply_to(during)
    assert near.answers() == ["resumed"]

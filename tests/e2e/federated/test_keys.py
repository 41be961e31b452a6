from bridge.demo.pouchy import ALL_SCOPES
from tests.e2e.rig import bodies


async def test_a_visitor_is_answered_while_the_owners_server_is_away(rig, far):
    alice, bob = await rig.element("Alice", far), await rig.element("Bob")
    rig.bridge.config["access"] = {"owners": [alice.id]}
    await rig.bridge.start()
    control = await rig.control(alice)
    await alice.until(lambda: rig.bot in alice.members(control.room))
    await control.command(f"!login {rig.pouchy.issue_token(ALL_SCOPES)}", "is connected")
    chat = await rig.chat(control, bob)
    await chat.ask("one")

    async def restart():
        """The bridge then needs a new Olm session with each device."""
        await rig.bridge.kill()
        await rig.bridge.start()

    await restart()
    with far.hung():
        await chat.ask("while it hangs")
    far.stop()
    await restart()
    await chat.ask("while it is down")
    await restart()
    far.start()
    await chat.ask("once it is back")

    def read():
        return [body.partition("said: ")[2] for body in bodies(alice.heard(rig.bot, chat.room))]

    await alice.until(lambda: len(read()) == 4, patience=90)
    assert read() == chat.answers() == rig.questions()

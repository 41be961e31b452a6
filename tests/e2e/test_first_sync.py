"""Nobody hears "linked" before it is true."""

from tests.e2e.rig import APPSERVICE_TOKEN


async def test_a_slow_link_is_said_to_have_begun_and_is_announced_once_across_a_kill(rig):
    proxy = await rig.proxy()
    rig.bridge.config["matrix"]["appservice_token"] = APPSERVICE_TOKEN
    await rig.bridge.start()
    control = await rig.enrol(await rig.person("Alice"))
    path = f"/user/{control.person.id}/account_data/m.direct"
    await control.person.call("PUT", path, {"@in-her-first-sync:localhost": []})
    proxy.lose("in-her-first-sync")

    await control.command("!link", "reading your account")
    await control.command("!link", "reading your account")
    await rig.bridge.kill()
    assert not control.notices("Linked.")
    proxy.heal()
    await rig.bridge.start()

    await control.hears("Linked.")
    await (await rig.direct_chat(control, await rig.person("Bob"))).ask("hello")
    await control.command("!link", "already linked")
    assert len(control.notices("Linked.")) == 1

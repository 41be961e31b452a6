"""An owner whose account is on the other server links through the page."""

import httpx
import pytest

from bridge.core.ids import server_of
from tests.e2e.rig import PASSWORD
from tests.support.browser import open_phone
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture(autouse=True)
async def _far_is_listed(rig, far):
    rig.bridge.config["access"] = {"owners": [f"*:{far.server_name}"]}
    rig.bridge.config["link"] = {"servers": [{"name": far.server_name, "url": far.url}]}
    await rig.bridge.start()


async def address(control):
    return (await control.command("!link", "sign in here")).split()[-1]


async def test_an_encrypted_chat_is_answered_across_a_restart_of_each_server(rig, far):
    alice, bob = await rig.element("Alice", far), await rig.element("Bob")
    control = await rig.enrol(alice)
    url = await address(control)
    async with httpx.AsyncClient(trust_env=False, timeout=PATIENCE) as browser:

        async def shows(text):
            return text in (await browser.get(url)).text

        await browser.post(url, data={"password": PASSWORD})
        await eventually(lambda: shows("Your recovery key"))
        await browser.post(url, data={"recovery_key": alice.recovery_key})
    await control.hears("device is signed")
    chat = await rig.direct_chat(control, bob)
    await chat.ask("before")

    far.stop()
    missed = await chat.write("while her server is down")
    far.start()
    await chat.reply_to(missed)

    rig.homeserver.stop()
    rig.homeserver.start()
    await chat.ask("after his server's restart")

    assert chat.answers() == ["before", "while her server is down", "after his server's restart"]
    assert rig.questions() == chat.answers()
    seen = {(each["sender"], each["wire_type"], each["shield"]) for each in chat.replies()}
    assert seen == {(alice.id, "m.room.encrypted", 0)}
    await alice.until(lambda: len(alice.heard(alice.id, chat.room)) == 3)


async def test_the_page_names_their_server_and_offers_its_single_sign_on(rig, far):
    alice = await rig.person("Alice", far)
    control = await rig.enrol(alice)
    async with open_phone() as phone:
        await phone.open(await address(control))
        named = f"passes it to {server_of(alice.id)} (at {far.url.removeprefix('http://')}) once"
        assert named in await phone.text()
        await phone.press("single sign-on")
        await phone.submit("User name", alice.id[1:].partition(":")[0], "Sign in")
        await phone.press("Continue")
        await phone.arrives_at("All done")
    await control.hears("Linked.")
    await (await rig.direct_chat(control, await rig.person("Bob"))).ask("hello")

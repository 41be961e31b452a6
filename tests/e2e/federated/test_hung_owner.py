"""A linked owner's own server stops answering."""

import httpx

from tests.e2e.rig import APPSERVICE_TOKEN, PASSWORD
from tests.support.proxy import Proxy, error, hang
from tests.support.waiting import PATIENCE, eventually


async def test_it_stalls_nobody_else_and_unlinks_nobody(rig, far):
    proxy = await rig.stack.enter_async_context(Proxy(far.url))
    rig.bridge.config["matrix"]["appservice_token"] = APPSERVICE_TOKEN
    rig.bridge.config["access"] = {"owners": ["*"]}
    rig.bridge.config["link"] = {"servers": [{"name": far.server_name, "url": proxy.url}]}
    await rig.bridge.start()
    alice, bob = await rig.person("Alice", far), await rig.person("Bob")
    control, local = await rig.enrol(alice), await rig.chat(visitor=bob)
    url = (await control.command("!link", "sign in here")).split()[-1]
    assert not proxy.paths.count("/_matrix/client/v3/login")  # As the appservice's would be.
    async with httpx.AsyncClient(trust_env=False, timeout=PATIENCE) as browser:
        await browser.post(url, data={"password": PASSWORD})
    await control.hears("Linked.")
    remote = await rig.direct_chat(control, bob)

    await rig.bridge.kill()
    proxy.on("/", error(502, "M_UNKNOWN"))
    proxy.on("/", hang, times=1000)
    waiting = await remote.write("while it hangs")
    await rig.bridge.start()
    await eventually(lambda: proxy.cued > 1)
    await local.ask("meanwhile")

    await rig.bridge.kill()
    proxy.heal()
    await rig.bridge.start()
    await remote.reply_to(waiting)
    assert not control.notices("signed out")

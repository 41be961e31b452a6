"""Linking on a homeserver that leaves signing in to an authentication service."""

import math
import re
from html import unescape
from itertools import pairwise

import httpx
import pytest

from bridge.operating.check.findings import Verdict
from tests.e2e.rig import APPSERVICE_TOKEN, PASSWORD, on_postgresql
from tests.e2e.test_check import tried
from tests.e2e.test_linked import linked_devices
from tests.support.proxy import error
from tests.support.waiting import eventually


async def ask_for_code(control, mas):
    answer = await control.command("!link", "enter the code")
    (code,) = [each for each in mas.codes() if f"code {each} " in answer]
    assert answer.endswith(f"{mas.url}/link")
    return code


def oauth_sessions(mas, person):
    return [each for each in mas.sessions(person.id) if each.client]


async def test_a_link_by_code_outlives_ten_expiries_an_outage_and_two_kills(rig, mas):
    alice, bob = await rig.person("Alice"), await rig.person("Bob")
    rig.bridge.config["matrix"]["appservice_token"] = "one that the homeserver does not know"
    await rig.bridge.start()
    control = await rig.enrol(alice)
    code = await ask_for_code(control, mas)
    assert await ask_for_code(control, mas) == code
    await rig.bridge.kill()
    mas.approve(code, alice.id)
    await rig.bridge.start()
    await control.hears("Linked.")
    chat, (session,) = await rig.direct_chat(control, bob), oauth_sessions(mas, alice)

    for number in range(10):
        mas.expire_access_tokens(alice.id)
        await chat.ask(str(number))
        await eventually(lambda number=number: session.refreshes > number)

    # The service rotates the tokens, but the bridge dies without having heard the new ones.
    mas.fail("/oauth2/token", 504, after_effect=True)
    refreshes = session.refreshes
    mas.expire_access_tokens(alice.id)
    unanswered = await chat.write("10")
    await eventually(lambda: session.refreshes > refreshes + 1)
    await rig.bridge.kill()
    mas.heal()
    await rig.bridge.start()
    await chat.reply_to(unanswered)
    assert chat.answers() == [str(number) for number in range(11)]
    assert len(control.notices("Linked.")) == 1

    mas.expire_access_tokens(alice.id)
    await control.command("!unlink", "Unlinked")
    assert session.ended_by == "revocation"
    assert not await linked_devices(alice)
    assert not control.notices("was signed out")
    log = (rig.bridge.directory / "bridge.log").read_text()
    assert not [each for each in (*mas.by_access, *mas.by_refresh, *mas.grants) if each in log]


@on_postgresql
async def test_a_code_that_comes_to_nothing_is_reported_and_leaves_no_device(rig, mas):
    alice, bob = await rig.person("Alice"), await rig.person("Bob")
    await rig.bridge.start()
    control = await rig.enrol(alice)

    mas.deny(await ask_for_code(control, mas))
    await control.hears("was declined")
    mas.expire_code(await ask_for_code(control, mas))
    await control.hears("has expired")
    mas.approve(await ask_for_code(control, mas), bob.id)
    await control.hears(f"approved by {bob.id}")
    assert [each.ended_by for each in oauth_sessions(mas, bob)] == ["revocation"]
    await ask_for_code(control, mas)
    await control.command("!unlink", "no longer wait")
    await control.command("!unlink", "not linked")

    code = await ask_for_code(control, mas)
    mas.slow_down(code)
    await eventually(lambda: not mas.grant(code).slow_downs)
    mas.approve(code, alice.id)
    await control.hears("Linked.")
    assert max(b - a for a, b in pairwise(mas.grant(code).polled_at)) > mas.interval + 4

    await mas.sign_out(*oauth_sessions(mas, alice))
    mas.expire_access_tokens(alice.id)
    await control.person.say(control.room, "This ends the sync that is waiting.")
    await control.hears("was signed out")


async def test_an_approved_code_links_though_its_first_token_expires_unused(rig, mas):
    proxy, alice = await rig.proxy(), await rig.person("Alice")
    await rig.bridge.start()
    control = await rig.enrol(alice)
    code = await ask_for_code(control, mas)
    proxy.on("/whoami", error(502, "M_UNKNOWN"), times=math.inf)
    mas.approve(code, alice.id)
    await eventually(lambda: proxy.cued)
    await rig.bridge.kill()
    mas.expire_access_tokens(alice.id)
    proxy.heal()
    await rig.bridge.start()
    await control.hears("Linked.")


async def test_a_session_whose_tokens_were_lost_on_the_way_is_named(rig, mas):
    alice = await rig.person("Alice")
    await rig.bridge.start()
    control = await rig.enrol(alice)
    code = await ask_for_code(control, mas)
    await rig.bridge.kill()
    mas.approve(code, alice.id)
    mas.fail("/oauth2/token", 504, times=1, after_effect=True)
    await rig.bridge.start()
    await control.hears("did not finish the link")
    (session,) = oauth_sessions(mas, alice)
    assert control.notices(session.device)


async def test_an_appservice_token_acts_as_a_device_until_that_is_removed(rig, mas):
    alice, bob = await rig.person("Alice"), await rig.person("Bob")
    control = await rig.linked(alice)
    chat = await rig.direct_chat(control, bob)
    await chat.ask("one")

    await rig.bridge.kill()
    rig.bridge.config["matrix"]["appservice_token"] = "a slip of the operator's"
    await rig.bridge.start()
    await eventually(lambda: rig.bridge.logged("sync failed", account=alice.id))
    await rig.bridge.kill()
    rig.bridge.config["matrix"]["appservice_token"] = APPSERVICE_TOKEN
    await rig.bridge.start()
    await chat.ask("two")

    assert await linked_devices(alice)
    await control.command("!unlink", "Unlinked")
    assert not await linked_devices(alice)
    await control.command("!link", "Linked.")
    own = [each.device for each in mas.sessions(alice.id)]
    mas.tell_synapse("sync_devices", alice.id, devices=own)
    await control.person.say(control.room, "This ends the sync that is waiting.")
    await control.hears("was signed out")


@pytest.mark.parametrize("way", ["password", "single sign-on"])
async def test_where_no_code_can_be_had_the_page_gives_a_lasting_token(rig, mas, way):
    alice, bob = await rig.person("Alice"), await rig.person("Bob")
    await rig.bridge.start()
    control = await rig.enrol(alice)
    mas.fail("/oauth2/registration", 403)
    answer = await control.command("!link", "sign in here")
    assert "not set up for others to open" in answer
    url, mas.in_browser = answer.split()[-1], alice.id
    async with httpx.AsyncClient(trust_env=False, timeout=60) as browser:
        if way == "password":
            await browser.post(url, data={"password": PASSWORD})
        else:
            button = re.search(r'href="(.*?)"', (await browser.get(url)).text)
            await browser.get(unescape(button[1]), follow_redirects=True)
    await control.hears("Linked.")
    mas.expire_access_tokens(alice.id)
    await (await rig.direct_chat(control, bob)).ask("hello")
    assert not [path for path in mas.requests if path.endswith("/refresh")]
    await control.command("!unlink", "Unlinked")
    assert not await linked_devices(alice)


async def test_check_knows_such_a_server(rig, homeserver):
    assert "gives a code" in await tried(rig, "appservice", Verdict.OK)
    await tried(rig, "login", Verdict.OK)
    rig.bridge.config["access"] = {"owners": ["*:localhost"]}
    await tried(rig, "appservice", Verdict.OK, appservice_token=APPSERVICE_TOKEN)
    said = await tried(rig, "login", Verdict.FAILED, homeserver=homeserver.synapse.url)
    assert f"the right address is {homeserver.url}." in said

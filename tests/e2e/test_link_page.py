"""The link page, in a browser. Here every token that can be refreshed expires within seconds."""

import asyncio
import math
import re
import sqlite3
from contextlib import closing
from urllib.parse import quote_plus

import httpx
import pytest
from aiohttp import web

from bridge.core.tickets import ATTEMPTS
from bridge.demo.homeserver import Homeserver
from tests.e2e.rig import PASSWORD
from tests.support.browser import open_phone
from tests.support.cas import cas_provider
from tests.support.proxy import error, hang
from tests.support.waiting import PATIENCE, eventually

DEAD = "This address no longer works"


@pytest.fixture(scope="module")
def homeserver(tmp_path_factory):
    with cas_provider() as provider:
        overrides = {
            "cas_config": {"server_url": provider},
            "no_proxy_hosts": ["127.0.0.1"],
            "refreshable_access_token_lifetime": "3s",
        }
        with Homeserver(tmp_path_factory.mktemp("synapse"), overrides=overrides) as homeserver:
            yield homeserver


@pytest.fixture
async def phone():
    async with open_phone() as phone:
        yield phone


@pytest.fixture
async def proxy(rig):
    rig.bridge.config["matrix"]["public_url"] = rig.homeserver.url
    return await rig.proxy()


@pytest.fixture
async def control(rig, proxy):
    await rig.bridge.start()
    return await rig.enrol(await rig.person("Alice"))


@pytest.fixture
async def http():
    async with httpx.AsyncClient(trust_env=False, timeout=PATIENCE) as http:
        yield http


async def address(control):
    return (await control.command("!link", "sign in here")).split()[-1]


async def give_password(phone, password=PASSWORD):
    return await phone.submit("Your Matrix password", password, "Link my account")


async def give_recovery_key(phone, key):
    return await phone.submit("Your recovery key", key, "Sign the device")


def from_nginx(status):
    async def respond():
        return web.Response(status=status, text=f"<h1>{status}</h1>", content_type="text/html")

    return respond


async def sign_on_as(phone, person):
    await phone.press("single sign-on")
    await phone.submit("User name", person.id[1:].partition(":")[0], "Sign in")
    return await phone.press("Continue")  # Synapse asks whether to trust the bridge's address.


async def linked_devices(person):
    devices = (await person.call("GET", "/devices"))["devices"]
    return [each["device_id"] for each in devices if each["display_name"] == "dailiao"]


def in_store(rig, statement, *values):
    file = rig.bridge.directory / "data" / "dailiao.db"
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement, values).fetchall()


def files_with(rig, secret):
    """The bridge's log and data files that hold the secret, as typed or as a form sends it."""
    spellings = {secret, quote_plus(secret), secret.replace(" ", "")}
    files = [rig.bridge.log_file, *(rig.bridge.directory / "data").iterdir()]
    return [file for file in files if any(s.encode() in file.read_bytes() for s in spellings)]


async def tokens_expire(rig, http, person):
    """Return once every expiring token issued so far has expired, as a newer one then has."""
    api = f"{rig.homeserver.url}/_matrix/client/v3"
    login = {"type": "m.login.password", "user": person.id, "password": PASSWORD}
    session = (await http.post(f"{api}/login", json=login | {"refresh_token": True})).json()
    headers = {"Authorization": f"Bearer {session['access_token']}"}

    async def is_refused():
        return (await http.get(f"{api}/account/whoami", headers=headers)).status_code == 401

    await eventually(is_refused)


async def test_the_right_password_links_once_and_is_kept_nowhere(rig, control, phone, http):
    url = await address(control)
    assert await phone.open(url) == 200
    assert "What linking gives away" in await phone.text()
    assert "passes it to localhost once" in await phone.text()
    assert await phone.fits()
    account = phone.page.locator("form [autocomplete=username]")
    assert await account.input_value() == control.person.id

    assert await give_password(phone, "a wrong guess") == 403
    assert await phone.alert() == f"That password is wrong.\nAttempts left: {ATTEMPTS - 1}."
    await phone.reload()
    assert f"Attempts left: {ATTEMPTS - 1}." in await phone.alert()
    assert await give_password(phone, "x" * 17 * 1024) == 400
    assert "too long" in await phone.alert()
    assert await linked_devices(control.person) == []

    assert await give_password(phone) == 200
    await phone.arrives_at("All done")
    await control.hears("Linked.")
    await (await rig.direct_chat(control, await rig.person("Bob"))).ask("hello")
    for step in (phone.reload, phone.back, phone.back, phone.back):
        assert (await step(), await phone.heading()) == (200, "All done")
    await http.post(url, data={"password": PASSWORD})
    assert len(rig.bridge.logged("signed in", account=control.person.id)) == 1
    for secret in (PASSWORD, "a wrong guess", url.rpartition("/")[2]):
        assert files_with(rig, secret) == []

    await control.command("!unlink", "Unlinked")
    assert (await phone.reload(), await phone.heading()) == (404, DEAD)


async def test_the_page_the_chat_and_the_status_agree_when_the_first_sync_fails(
    control, proxy, phone
):
    await phone.open(await address(control))
    proxy.on("/keys/query", from_nginx(502), times=math.inf)
    await give_password(phone)
    await phone.arrives_at("Signed in")
    assert "Linking:" in await control.command("!status", "Chats")
    assert control.notices("Linked.") == []

    proxy.heal()
    await phone.arrives_at("All done")
    assert "Linked:" in await control.command("!status", "Chats")
    await control.hears("Linked.")


async def test_an_outage_keeps_the_form_costs_no_attempt_and_leaves_one_device(
    control, proxy, phone
):
    await phone.open(await address(control))
    proxy.on("/login", error(429, "M_LIMIT_EXCEEDED", retry_after_ms=333_000))
    assert await give_password(phone) == 503
    assert "too many requests.\nPlease try again in 6m." in await phone.alert()

    proxy.on("/login", from_nginx(502), times=math.inf)
    for _ in range(ATTEMPTS):
        assert await give_password(phone) == await phone.reload() == 503
        assert re.search(r"did not answer \(502.*\n.*no attempt", await phone.alert())
    proxy.heal()
    proxy.on("/login", hang)
    assert await give_password(phone) == 503
    assert "did not answer" in await phone.alert()

    proxy.on("/login", from_nginx(504), after_effect=True)
    assert await give_password(phone) == 503
    (device,) = await linked_devices(control.person)
    await give_password(phone, "wrong")
    assert f"Attempts left: {ATTEMPTS - 1}." in await phone.alert()

    await phone.open(await address(control))
    await give_password(phone)
    await phone.arrives_at("All done")
    assert await linked_devices(control.person) == [device]
    await control.command("!unlink", "Unlinked")
    assert await linked_devices(control.person) == []


async def test_it_is_not_served_under_the_name_of_another_machine(control, http):
    url, elsewhere = await address(control), {"Host": "192.168.1.5:29330"}
    shown = await http.get(url, headers=elsewhere)
    posted = await http.post(url, headers=elsewhere, data={"password": PASSWORD})

    assert (shown.status_code, posted.status_code) == (403, 403)
    assert "http.public_url" in shown.text
    assert await linked_devices(control.person) == []


async def test_behind_a_proxy_with_tls_it_is_served_under_any_name(rig, http):
    rig.bridge.config["http"]["public_url"] = "https://dailiao.example.org"
    await rig.bridge.start()
    url = await address(await rig.enrol(await rig.person("Alice")))
    passed_on = url.replace("https://dailiao.example.org", rig.bridge.url)
    assert passed_on.startswith(rig.bridge.url)
    assert 'type="password"' in (await http.get(passed_on, headers={"Host": "dailiao"})).text


async def test_attempts_use_an_address_up_but_visits_do_not(control, phone, http):
    url = await address(control)
    for _ in range(ATTEMPTS + 1):
        assert await phone.open(url) == 200
    statuses = [await give_password(phone, "wrong") for _ in range(ATTEMPTS)]

    assert statuses == [403] * (ATTEMPTS - 1) + [404]
    assert await phone.heading() == DEAD
    assert "last attempt" in await phone.alert()
    late = await http.post(url, data={"password": PASSWORD}, follow_redirects=True)
    assert late.status_code == 404
    assert await linked_devices(control.person) == []

    await phone.open(await address(control))
    statuses = [
        await give_password(phone, each) for each in ["wrong"] * (ATTEMPTS - 1) + [PASSWORD]
    ]
    assert statuses[-1] == 200


async def test_an_address_ends_with_its_time_or_with_a_newer_one(rig, control, phone):
    older, newer = await address(control), await address(control)
    assert await phone.open(older) == 404
    # As a replica leaves it that dies while it checks a form.
    in_store(rig, "UPDATE tickets SET outcome = 'checking', detail = '', waits_until = expires_at")
    assert (await phone.open(newer), await phone.heading()) == (200, "One moment")
    in_store(rig, "UPDATE tickets SET waits_until = 0")
    await phone.arrives_at("Link your Matrix account")
    in_store(rig, "UPDATE tickets SET expires_at = 0")

    assert await give_password(phone) == 404
    assert "Send !link" in await phone.text()
    assert await linked_devices(control.person) == []


async def test_every_address_gets_a_page_in_the_readers_language(rig, control, phone, http):
    await control.command("!lang zh", "")
    older, newer = [(await control.command("!link", "/link/")) for _ in range(2)]
    older, newer = (re.search(r"http\S+/link/[\w-]+", text, re.ASCII)[0] for text in (older, newer))
    for dead in (older, f"{older}/", newer[:-1]):
        assert (await phone.open(dead), await phone.heading()) == (404, "这个地址已失效")
    for path in ("/link", "/link/", "/link/a/b"):
        assert (await phone.open(rig.bridge.url + path), await phone.heading()) == (404, DEAD)
        page = await http.post(rig.bridge.url + path, headers={"Accept-Language": "fr,zh-TW;q=0.8"})
        assert "这个地址已失效" in page.text

    assert await phone.open(f"{newer}/") == 200
    await phone.submit("你的 Matrix 密码", "wrong", "关联我的账号")
    assert "密码不对" in await phone.alert()
    assert await phone.fits()


async def test_an_odd_user_id_stays_text(rig, control, phone):
    url = await address(control)
    # Older accounts may have any printable character, though Synapse registers none such today.
    odd = f"@<img/src=x>\"'&amp;**a**[b](c)${'w' * 150}:localhost"
    in_store(rig, "UPDATE tickets SET owner = ?", odd)
    await phone.open(url)

    assert odd in await phone.text()
    assert await phone.page.locator("img").count() == 0
    assert await phone.fits()


async def test_a_form_that_no_browser_would_send_is_refused_calmly(control, http):
    url = await address(control)
    form = "application/x-www-form-urlencoded"
    for kind, body in [
        (form, b"password=\xff"),
        (f"{form}; charset=unheard-of", b"password=x"),
        ("multipart/form-data", b"password=x"),
        (form, b"password=" + b"x" * 20_000),
    ]:
        response = await http.post(url, content=body, headers={"Content-Type": kind})
        assert response.status_code < 500

    headers = (await http.get(url)).headers
    assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


async def test_a_second_tap_leads_where_the_first_does(rig, control, proxy, phone, http):
    url, release = await address(control), asyncio.Event()
    await phone.open(url)

    async def refuse_slowly():
        await release.wait()
        return await error(403, "M_FORBIDDEN")()

    proxy.on("/login", refuse_slowly)
    await phone.page.get_by_label("Your Matrix password").fill("wrong")
    tap = await phone.tapper("Link my account")
    await tap()
    await eventually(lambda: proxy.cued)
    await tap()
    await phone.arrives_at("One moment")
    release.set()
    assert await phone.alert() == f"That password is wrong.\nAttempts left: {ATTEMPTS - 1}."

    # On a slow network, the first tap has been dealt with before the second arrives.
    form = await phone.page.evaluate("Object.fromEntries(new FormData(document.forms[0]))")
    await http.post(url, data=form | {"password": "wrong again"})
    await give_password(phone, "wrong again")
    assert f"Attempts left: {ATTEMPTS - 2}." in await phone.alert()

    await asyncio.gather(*(http.post(url, data=form | {"password": PASSWORD}) for _ in range(2)))
    await phone.reload()
    await phone.arrives_at("All done")
    assert len(rig.bridge.logged("signed in", account=control.person.id)) == 1


async def test_single_sign_on_links_the_owner(rig, control, phone):
    await phone.open(await address(control))
    assert await sign_on_as(phone, control.person) == 200

    await phone.arrives_at("All done")
    assert "loginToken" not in phone.page.url
    await (await rig.direct_chat(control, await rig.person("Bob"))).ask("hello")


async def test_someone_elses_sign_on_is_refused_and_logged_out(rig, control, phone):
    carol = await rig.person("Carol")
    await phone.open(await address(control))
    assert await sign_on_as(phone, carol) == 403

    assert f"You signed in as {carol.id}" in await phone.alert()
    assert rig.bridge.logged("signed in", account=carol.id)
    assert await linked_devices(carol) == await linked_devices(control.person) == []
    assert "Not linked" in await control.command("!status", "Chats")
    assert await give_password(phone) == 200


async def test_only_the_owners_recovery_key_signs_the_device(rig, phone):
    await rig.bridge.start()
    alice, bob = await rig.element("Alice"), await rig.element("Bob")
    control = await rig.enrol(alice)
    await phone.open(await address(control))
    await give_password(phone)
    await phone.arrives_at("verify the device")
    assert await phone.page.locator("[type=password]").count() == 0
    assert await phone.fits()
    (device,) = await linked_devices(alice)

    assert await give_recovery_key(phone, alice.recovery_key[:-1]) == 400
    assert "not a recovery key" in await phone.alert()
    assert await give_recovery_key(phone, alice.recovery_key[:-1] + "0") == 400
    assert "A character of that key is wrong" in await phone.alert()
    assert await give_recovery_key(phone, bob.recovery_key) == 400
    assert f"not this account's.\nAttempts left: {ATTEMPTS - 1}." in await phone.alert()
    assert not await alice.is_signed(alice.id, device)

    assert await give_recovery_key(phone, alice.recovery_key.replace(" ", "\u200b\n")) == 200
    assert "the device is verified" in await phone.text()
    await control.hears("device is signed")
    reply = await (await rig.direct_chat(control, bob)).ask("hello")
    assert (reply["wire_type"], reply["shield"]) == ("m.room.encrypted", 0)
    assert await phone.back() == 200
    assert "the device is verified" in await phone.text()
    assert files_with(rig, alice.recovery_key) == files_with(rig, bob.recovery_key) == []


async def test_an_expiring_token_is_refreshed_until_the_owner_unlinks(rig, control, http):
    alice = control.person
    await http.post(await address(control), data={"password": PASSWORD})
    await control.hears("Linked.")
    chat = await rig.direct_chat(control, await rig.person("Bob"))
    devices = await linked_devices(alice)
    await tokens_expire(rig, http, alice)
    await chat.ask("one")
    assert rig.bridge.logged("token refreshed", account=alice.id)

    await rig.bridge.kill()
    question = await chat.write("two")
    await tokens_expire(rig, http, alice)
    await rig.bridge.start()
    await chat.reply_to(question)
    assert chat.answers() == ["one", "two"]
    assert await linked_devices(alice) == devices

    await tokens_expire(rig, http, alice)
    await control.command("!unlink", "Unlinked")
    assert await linked_devices(alice) == []

"""`dailiao check` and `dailiao owners` against a real homeserver, and beside a running bridge."""

from uuid import uuid4

import pytest
import yaml

from bridge.config import load_config
from bridge.operating.check import check
from bridge.operating.check.findings import Verdict
from bridge.operating.owners import find_owner, remove_owner
from tests.e2e.rig import APPSERVICE_TOKEN, PASSWORD
from tests.support.forking import start_process
from tests.support.person import Person
from tests.support.proxy import error


async def tried(rig, subject, verdict, **matrix):
    """The words of one finding, with these keys of `matrix` changed."""
    keys, found = rig.bridge.config, {}
    file = rig.bridge.directory / "tried.yaml"
    file.write_text(yaml.safe_dump(keys | {"matrix": keys["matrix"] | matrix}))
    await check(load_config(file), found.__setitem__)
    assert found[subject].verdict is verdict, found
    assert "canary" not in repr(found)
    return found[subject].text


async def dailiao(rig, *arguments):
    file = rig.bridge.directory / "config.yaml"
    output = rig.bridge.directory / f"{uuid4()}.out"
    process = await start_process([*rig.bridge.command, *arguments, "--config", file], output)
    status, said = await process.wait(), output.read_text()
    assert (status, "Traceback" in said) == (0, False), said
    return said


async def devices(person):
    return {each["device_id"] for each in (await person.call("GET", "/devices"))["devices"]}


def token_of(person):
    return person._http.headers["Authorization"].removeprefix("Bearer ")


@pytest.fixture
async def as_bot(rig):
    async with Person(rig.homeserver.url, rig.bot, PASSWORD) as person:
        yield person


async def test_before_the_first_run_each_fault_is_named_and_no_device_is_left(rig, as_bot):
    before, other = await devices(as_bot), await rig.person("Other")

    assert "first run" in await tried(rig, "cross-signing", Verdict.OK)
    await tried(rig, "login", Verdict.OK, access_token=token_of(as_bot))
    assert "http.public_url" in await tried(rig, "link page", Verdict.NOTE)
    assert "every account" in await tried(
        rig, "appservice", Verdict.NOTE, appservice_token=APPSERVICE_TOKEN
    )
    rig.bridge.config["access"] = {"owners": ["*:localhost"]}
    await tried(rig, "appservice", Verdict.OK, appservice_token=APPSERVICE_TOKEN)
    for subject, mistake, words in [
        ("homeserver", {"homeserver": rig.pouchy.url}, "client API"),
        ("login", {"password": "canary"}, "matrix.password"),
        ("login", {"user_id": rig.bot.upper().replace("LOCALHOST", "localhost")}, "agree"),
        ("login", {"access_token": "canary"}, "refuses matrix.access_token"),
        ("login", {"access_token": token_of(other)}, f"signs in as {other.id}"),
        ("appservice", {"appservice_token": "canary"}, "dailiao registration"),
        ("appservice", {"appservice_token": token_of(other)}, "a person's access token"),
    ]:
        assert words in await tried(rig, subject, Verdict.FAILED, **mistake)
    rig.bridge.config["access"] = {"owners": [other.id, "@absent:localhost"]}
    assert "@absent" in await tried(
        rig, "appservice", Verdict.NOTE, appservice_token=APPSERVICE_TOKEN
    )
    rig.bridge.config["access"] = {"owners": [other.id]}
    assert "wider" in await tried(
        rig, "appservice", Verdict.NOTE, appservice_token=APPSERVICE_TOKEN
    )

    assert await devices(as_bot) == before
    assert [each.name for each in rig.bridge.directory.iterdir()] == ["tried.yaml"]


async def test_a_rate_limit_and_a_device_that_stays_are_reported(rig):
    proxy = await rig.proxy()
    proxy.on("/logout", error(502, "M_UNKNOWN"))
    assert "could not be signed out" in await tried(rig, "login", Verdict.FAILED)

    async def flows():
        return await error(200, "", flows=[{"type": "m.login.password"}])()

    proxy.on("/login", flows)
    proxy.on("/login", error(429, "M_LIMIT_EXCEEDED", retry_after_ms=90_000))
    assert "try again in 90 s" in await tried(rig, "login", Verdict.FAILED)


async def test_an_identity_from_elsewhere_needs_its_recovery_key(rig):
    earlier = await rig.element("Earlier")
    rig.bridge.config["matrix"]["user_id"] = earlier.id
    key = earlier.recovery_key

    advice = await tried(rig, "cross-signing", Verdict.FAILED)
    assert "matrix.recovery_key" in advice
    assert "no store was found" in advice
    assert "reset" not in advice
    assert "mistyped" in await tried(rig, "cross-signing", Verdict.FAILED, recovery_key=key[1:])
    assert "recovery key" in await tried(rig, "cross-signing", Verdict.OK, recovery_key=key)
    used = token_of(earlier)
    assert "not in this store" in await tried(rig, "login", Verdict.FAILED, access_token=used)


async def test_beside_a_running_bridge_a_check_passes_and_an_owner_is_removed(rig, as_bot):
    alice, bob = await rig.person("Alice"), await rig.person("Bob")
    alone = await devices(alice)
    control = await rig.linked(alice)
    chat = await rig.chat(control, bob)
    before = await devices(as_bot)

    assert "The bot's device is signed." in await dailiao(rig, "check")
    assert await devices(as_bot) == before
    await chat.ask("Still there?")

    release = rig.hold_turns()
    await chat.write("In flight")
    await rig.asked(2)
    config = load_config(rig.bridge.directory / "config.yaml")
    await remove_owner(config, (await find_owner(config, alice.id))[0])
    release.set()
    assert await devices(alice) == alone
    await control.command("!status", "!login")
    await control.hears("operator has removed you")
    await control.command(f"!login {control.token}", "is connected")
    new_chat = await rig.chat(control, bob)
    await new_chat.ask("Back again")
    assert (chat.answers(), new_chat.answers()) == (["Still there?"], ["Back again"])

    await rig.bridge.stop()
    await as_bot.call("POST", "/logout/all", {})
    assert "identity in the store" in await tried(rig, "cross-signing", Verdict.OK)

"""An owner whom the operator or the homeserver no longer admits."""

import json
import sqlite3
from contextlib import closing

from bridge.core.limits import DAY
from tests.e2e.rig import on_both_databases
from tests.e2e.test_check import dailiao
from tests.e2e.test_restores import devices_of
from tests.support.waiting import eventually


async def restart(rig, **config):
    await rig.bridge.stop()
    rig.bridge.config |= config
    rig.bridge.log_file.write_text("")
    await rig.bridge.start()


async def test_a_shut_out_owners_device_stops_at_once_and_is_signed_out_after_a_day(rig):
    control = await rig.linked(await rig.person("Alice"))
    chat, alice = await rig.direct_chat(control, await rig.person("Bob")), control.person
    await restart(rig, access={"owners": ["@someone:localhost"]})
    await control.hears("no longer admits you")
    await chat.write("meanwhile")
    await control.flush()
    assert not rig.bridge.logged("connection changed", account=alice.id)

    await restart(rig, access={"owners": [alice.id]})
    await chat.ask("afterwards")
    assert chat.answers() == ["afterwards"]

    await restart(rig, access={"owners": ["@someone:localhost"]})
    await rig.bridge.stop()
    assert await devices_of(alice)
    with closing(sqlite3.connect(rig.bridge.directory / "data" / "dailiao.db")) as store, store:
        store.execute("UPDATE owners SET barred_at = barred_at - ?", [DAY.total_seconds() * 1e6])
    await rig.bridge.start()

    async def is_signed_out():
        return not await devices_of(alice)

    await eventually(is_signed_out)


@on_both_databases
async def test_a_ban_stops_a_reply_in_flight_and_holds_until_it_is_lifted(rig):
    control = await rig.linked(await rig.person("Alice"))
    chat, alice = await rig.direct_chat(control, await rig.person("Bob")), control.person
    release = rig.hold_turns()
    await chat.write("in flight")
    await rig.asked()

    await dailiao(rig, "owners", "ban", alice.id, "--yes")
    release.set()
    await chat.write("meanwhile")
    await control.command("!on", "has banned")
    await control.hears("no longer admits you")
    await restart(rig)
    await control.command(f"!login {rig.pouchy.issue_token()}", "has banned")

    await dailiao(rig, "owners", "unban", alice.id)
    await control.command("!status", "Answering")
    await chat.ask("afterwards")
    assert chat.answers() == ["afterwards"]
    assert not any("meanwhile" in question for question in rig.questions())


async def test_someone_who_is_banned_cannot_enrol_or_open_a_room(rig):
    await rig.bridge.start()
    control = await rig.enrol(eve := await rig.person("Eve"))
    await dailiao(rig, "owners", "ban", eve.id, "--yes")
    await control.command("!logout", "I have erased")
    await control.command(f"!login {control.token}", "has banned")

    room = await eve.open_room(rig.bot)

    def bots_memberships():
        events = (each for each in eve.timelines[room] if each.get("state_key") == rig.bot)
        return [each["content"]["membership"] for each in events]

    await eve.until(lambda: len(bots_memberships()) == 2)
    assert bots_memberships() == ["invite", "leave"]


async def test_a_deactivated_owner_is_no_longer_on(rig):
    control = await rig.linked(await rig.person("Alice"))
    alice = control.person
    identifier = {"type": "m.id.user", "user": alice.id}
    auth = {"type": "m.login.password", "identifier": identifier, "password": alice.password}
    await alice.call("POST", "/account/deactivate", {"auth": auth})

    async def has_stopped():
        (row,) = json.loads(await dailiao(rig, "owners", "list", "--json"))
        return (row["state"], row["linked"]) == ("no_control_room", "no")

    await eventually(has_stopped)

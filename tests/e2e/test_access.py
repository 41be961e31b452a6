"""An owner whom the operator or the homeserver no longer admits."""

import json
import sqlite3
from contextlib import closing

from bridge.core.limits import DAY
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

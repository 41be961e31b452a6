"""An owner whom the operator or the homeserver no longer admits."""

import json
import sqlite3
from contextlib import closing

from bridge.core.limits import DAY
from tests.e2e.test_check import dailiao
from tests.e2e.test_restores import devices_of
from tests.support.waiting import eventually


async def restart(stage, **config):
    await stage.bridge.stop()
    stage.bridge.config |= config
    stage.bridge.log_file.write_text("")
    await stage.bridge.start()


async def test_a_shut_out_owners_device_stops_at_once_and_is_signed_out_after_a_day(stage):
    control = await stage.linked(await stage.person("Alice"))
    chat, alice = await stage.direct_chat(control, await stage.person("Bob")), control.person
    await restart(stage, access={"owners": ["@someone:localhost"]})
    await control.hears("no longer admits you")
    await chat.write("meanwhile")
    await control.flush()
    assert not stage.bridge.logged("connection changed", account=alice.id)

    await restart(stage, access={"owners": [alice.id]})
    await chat.ask("afterwards")
    assert chat.answers() == ["afterwards"]

    await restart(stage, access={"owners": ["@someone:localhost"]})
    await stage.bridge.stop()
    assert await devices_of(alice)
    with closing(sqlite3.connect(stage.bridge.directory / "data" / "dailiao.db")) as store, store:
        store.execute("UPDATE owners SET barred_at = barred_at - ?", [DAY.total_seconds() * 1e6])
    await stage.bridge.start()

    async def is_signed_out():
        return not await devices_of(alice)

    await eventually(is_signed_out)


async def test_a_deactivated_owner_is_no_longer_on(stage):
    control = await stage.linked(await stage.person("Alice"))
    alice = control.person
    identifier = {"type": "m.id.user", "user": alice.id}
    auth = {"type": "m.login.password", "identifier": identifier, "password": alice.password}
    await alice.call("POST", "/account/deactivate", {"auth": auth})

    async def has_stopped():
        (row,) = json.loads(await dailiao(stage, "owners", "list", "--json"))
        return (row["state"], row["linked"]) == ("no_control_room", "no")

    await eventually(has_stopped)

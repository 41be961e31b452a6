"""Two replicas of version 0.1, upgraded one at a time under traffic: `make test-upgrade`.

The old code comes from git, so this needs a clone with its history. The suite has a short form,
in tests/upgrade/test_replicas.py.
"""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from bridge.store import schema
from tests.e2e.rig import Chat, on_postgresql
from tests.e2e.test_replicas import Traffic, holding
from tests.support.element import ENCRYPTION

OLD_COMMIT = "73d88dd"


@pytest.fixture
def old_command(tmp_path_factory):
    directory = tmp_path_factory.mktemp("old")
    archive = ["git", "archive", OLD_COMMIT, "bridge", "migrations"]
    files = subprocess.check_output(archive, cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x"], input=files, cwd=directory, check=True)
    return ["env", f"PYTHONPATH={directory}", sys.executable, "-P", "-m", "bridge"]


@on_postgresql
@pytest.mark.parametrize("begins_with", ["the bot's holder", "the other"])
async def test_every_message_is_answered_once(rig, postgres, old_command, begins_with):
    def revision():
        return postgres.query(rig.bridge.config["database"], "TABLE alembic_version")[0]

    new_command, rig.bridge.command = rig.bridge.command, old_command
    bob = await rig.element("Bob", cross_signing=False)
    alice, carol = [await rig.linked(await rig.person(name)) for name in ("Alice", "Carol")]
    room = await alice.person.open_room(bob.id, rig.bot, initial_state=[ENCRYPTION])
    await bob.until(lambda: {rig.bot, bob.id} <= bob.members(room))
    chats = [Chat(rig, alice, bob, room)]
    chats += [await rig.direct_chat(owner, bob) for owner in (alice, carol)]
    traffic = Traffic([*chats, await rig.chat(carol, await rig.person("Dave"))])
    replicas = [rig.bridge, await rig.replica()]
    await holding(replicas[1], 1)
    first, second = replicas if begins_with == "the bot's holder" else reversed(replicas)
    await traffic.write(rounds=1)
    await traffic.answered()
    assert revision() == "0005"

    async def upgrade():
        assert await first.stop() == 0
        first.command = new_command
        await first.start()
        assert revision() == schema.latest()
        assert await second.exit_status() != 0
        await second.spawn()  # As its supervisor would.
        assert await second.exit_status() == 2
        assert "from a newer dailiao" in second.log_file.read_text()
        # Version 0.1 ends with a traceback, which the rig would take for a fault.
        second.log_file.rename(second.log_file.with_name("old.log"))
        second.command = new_command
        await second.start()

    async with asyncio.TaskGroup() as tasks:
        upgrading = tasks.create_task(upgrade())
        while not upgrading.done():
            await traffic.write(rounds=1)
    await traffic.write(rounds=1)
    await traffic.answered()

    traffic.check(rig.questions())
    assert {reply["wire_type"] for chat in chats for reply in chat.replies()} == {
        "m.room.encrypted"
    }
    await alice.flush()

"""The release as its users get it, against a real Synapse: `make test-release`.

Each install has a virtual environment of its own, and the newest dependencies that pyproject.toml
allows. The git URL gives the last commit, and the wheel the files as they are now. The suite has
short forms, in test_wheel.py and tests/test_install.py.
"""

# The fixtures of the end-to-end tests are imported, and each use looks like a redefinition.
# ruff: noqa: F811

import asyncio
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from bridge.store import schema
from tests.e2e.conftest import homeserver, rig, store  # noqa: F401
from tests.e2e.rig import PASSWORD, Chat, on_both_databases
from tests.e2e.rolling_upgrade import old_command  # noqa: F401
from tests.e2e.test_replicas import Traffic
from tests.support.element import ENCRYPTION
from tests.support.forking import start_process
from tests.support.waiting import eventually
from tests.test_install import ROOT, run


def install(directory, requirement):
    """The path of the installed `dailiao`."""
    run(sys.executable, "-m", "venv", directory)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PIP_CONSTRAINT", raising=False)
        run(directory / "bin/pip", "install", requirement, cwd=directory)
    return directory / "bin/dailiao"


@pytest.fixture(scope="session")
def from_wheel(tmp_path_factory):
    """The wheel is built from the source archive, so that one is tried too."""
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", dist, ROOT)
    [wheel] = dist.glob("*.whl")
    return install(tmp_path_factory.mktemp("wheel"), f"{wheel}[postgres]")


@pytest.fixture(scope="session")
def from_git(tmp_path_factory):
    """With no extra, so that it shows any import of one."""
    return install(tmp_path_factory.mktemp("git"), f"git+{ROOT.as_uri()}")


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["from_wheel", "from_git"])
def dailiao(request):
    return request.getfixturevalue(request.param)


async def encrypted_chat(rig, owner, visitor):
    room = await owner.person.open_room(visitor.id, rig.bot, initial_state=[ENCRYPTION])
    await visitor.until(lambda: {rig.bot, visitor.id} <= visitor.members(room))
    return Chat(rig, owner, visitor, room)


def revision(config, request):
    query = "SELECT version_num FROM alembic_version"
    if "database" in config:
        return request.getfixturevalue("postgres").query(config["database"], query)[0]
    with closing(sqlite3.connect(Path(config["data_dir"]) / "dailiao.db")) as database:
        return database.execute(query).fetchone()[0]


async def test_a_fresh_install_answers_a_message(rig, dailiao):
    bridge = rig.bridge
    flags = ["--homeserver", rig.homeserver.url, "--user-id", rig.bot, "--password", PASSWORD]
    flags += ["--base-url", rig.pouchy.url, "--listen", bridge.config["http"]["listen"]]
    await asyncio.to_thread(run, dailiao, "init", *flags)
    await asyncio.to_thread(run, dailiao, "check")
    bridge.process = await start_process([dailiao, "run"], bridge.log_file)
    await eventually(bridge.is_ready)

    alice = await rig.enrol(await rig.person("Alice"))
    chat = await encrypted_chat(rig, alice, await rig.element("Bob"))
    reply = await chat.ask("Hello!")

    assert (chat.answers(), reply["wire_type"]) == (["Hello!"], "m.room.encrypted")
    await asyncio.to_thread(run, dailiao, "check")
    assert await bridge.stop() == 0


@on_both_databases
async def test_a_store_of_version_0_1_is_upgraded_in_one_step(
    rig, old_command, from_wheel, request
):
    bridge, bob = rig.bridge, await rig.element("Bob", cross_signing=False)
    bridge.command = old_command
    alice = await rig.linked(await rig.person("Alice"))
    chats = [await encrypted_chat(rig, alice, bob), await rig.direct_chat(alice, bob)]
    traffic = Traffic(chats)
    await traffic.write(rounds=1)
    await traffic.answered()
    devices = [await bob.devices(user) for user in (rig.bot, alice.person.id)]
    assert [len(each) for each in devices] == [1, 1]

    # Each chat is left with a turn in flight, a stored message behind it, and one not yet synced.
    release = rig.hold_turns()
    await traffic.write(rounds=1)
    await rig.asked(2 * len(chats))
    await traffic.write(rounds=1)
    for chat in chats:
        await chat.taken_in(traffic.written[chat.room][-1][0])
    assert await bridge.stop() == 0
    await traffic.write(rounds=1)
    release.set()
    assert [len(chat.replies()) for chat in chats] == [1, 1]
    assert revision(bridge.config, request) == "0005"

    bridge.command = [from_wheel]
    await bridge.start()
    await traffic.answered()
    await traffic.write(rounds=1)
    await traffic.answered()

    await alice.flush()
    traffic.check(rig.questions())
    assert {each["wire_type"] for chat in chats for each in chat.replies()} == {"m.room.encrypted"}
    assert [await bob.devices(user) for user in (rig.bot, alice.person.id)] == devices
    assert revision(bridge.config, request) == schema.latest()
    await asyncio.to_thread(run, from_wheel, "check")
    assert await bridge.stop() == 0

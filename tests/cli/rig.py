"""An operator's directory: a config, a store, and the command line."""

import asyncio
from contextlib import contextmanager
from datetime import UTC, datetime

import yaml
from sqlalchemy import delete, insert, select
from typer.testing import CliRunner

from bridge.app import store_of
from bridge.cli.commands import cli
from bridge.config import load_config
from bridge.core.conversations import Owner
from bridge.core.devices import Device
from bridge.core.rooms import Presence, Role
from bridge.store.tables import file_pieces, inbox, metadata, rooms, turns
from tests.support.process import free_port

ANN, BEN, BOT = "@ann:hs", "@ben:hs", "@bot:hs"
KEY = "the-first-secret-key-of-this-store"
MESSAGES = 450
"""More than two batches."""


def dailiao(*arguments, input=None, status=0):
    """What it printed, on either stream."""
    result = CliRunner().invoke(cli, [*map(str, arguments)], input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


class CliRig:
    def __init__(self, directory):
        self.directory, self.file = directory, directory / "config.yaml"
        self.nowhere = f"http://127.0.0.1:{free_port()}"
        self.keys = {
            "matrix": {"homeserver": self.nowhere, "user_id": BOT, "password": "pw-canary"},
            "backends": {"pouchy": {"base_url": self.nowhere}},
            "data_dir": str(directory / "data"),
        }
        self.configure(secret_key=KEY)

    def configure(self, **keys):
        self.keys = {key: value for key, value in (self.keys | keys).items() if value is not None}
        self.file.write_text("# The operator's own words.\n" + yaml.safe_dump(self.keys))

    @property
    def config(self):
        return load_config(self.file)

    def files(self):
        return {path: path.read_bytes() for path in self.directory.rglob("*") if path.is_file()}

    def in_store(self, job):
        """Open the store as the bridge does."""

        async def run():
            async with store_of(self.config) as database:
                return await job(database)

        return asyncio.run(run())

    @contextmanager
    def running(self):
        """Hold the store as a bridge does. Gives a way to run jobs in it."""
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            opening = store_of(self.config)
            database = runner.run(opening.__aenter__())
            try:
                yield lambda job: runner.run(job(database))
            finally:
                runner.run(opening.__aexit__(None, None, None))

    def fill(self):
        self.in_store(fill)
        return self

    def contents(self):
        return self.in_store(contents)

    def assert_restored(self, before):
        """Every row is back, but the store knows of it, and each owner is off and skips cards."""
        now, off = self.contents(), {"is_on": False, "is_restored": True}
        assert [row.restored_at is not None for row in now["generation"]] == [True]
        owners = {tuple((row._asdict() | off).values()) for row in before["owners"]}
        skips = now["cards"] - before["cards"]
        assert sorted(it.owner for it in skips) == sorted(it.id for it in before["owners"])
        changed = {"generation": now["generation"], "owners": owners}
        assert now == before | changed | {"cards": before["cards"] | skips}


async def contents(database):
    """Every row, unsealed."""
    tables = [table for table in metadata.sorted_tables if table.name != "keys"]
    async with database.engine.begin() as connection:
        return {table.name: set(await connection.execute(select(table))) for table in tables}


async def add_room(database, owner=ANN, name="!new:hs"):
    now = datetime.now(UTC)
    async with database.transaction() as tx:
        room = await tx.rooms.add(BOT, name, owner, Role.CONVERSATION, Presence.PRESENT, now)
        return (await tx.rooms.change(room, visitor="@v:hs")).key


async def fill(database):
    now = datetime.now(UTC)
    async with database.transaction() as tx:
        await tx.owners.enrol(Owner(ANN, "pouchy", "pchy_canary"))
        await tx.owners.enrol(Owner(BEN, "gone", "", is_on=False))
        await tx.accounts.save_device(Device(BOT, "DEVICE", "token-canary"))
        await tx.accounts.change_vault(BOT, {f"record {n}": f'{{"n": {n}}}' for n in range(250)})
    anns, bens = await add_room(database, ANN, "!a:hs"), await add_room(database, BEN, "!b:hs")
    erased = await add_room(database, BEN, "!erased:hs")
    messages = [
        {"room": (anns, bens)[n % 2], "event": f"${n}", "sender": "@v:hs", "text": f"你好\0 {n}"}
        for n in range(MESSAGES)
    ]
    turn = {"id": "t", "room": erased, "owner": BEN, "visitor": "@v:hs", "started_at": now}
    async with database.engine.begin() as connection:
        await connection.execute(insert(inbox).values(sent_at=now, finished_at=now), messages)
        await connection.execute(insert(turns).values(**turn, has_reply=True, failures=0))
        await connection.execute(insert(file_pieces).values(id="p", turn="t", data="canary"))
        await connection.execute(delete(rooms).where(rooms.c.key == erased))

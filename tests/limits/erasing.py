"""Erasing 200,000 messages, with their turns and replies, while another owner is answered."""

import asyncio
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from bridge.config import Config
from bridge.core.events import Invitation
from bridge.core.limits import DAY
from bridge.core.rooms import Role
from bridge.relay.intake.bot_roles import MOST_DECLINED, BotRoles
from bridge.store.places import DATABASE_FILE
from tests.e2e.conftest import homeserver, rig, store  # noqa: F401
from tests.support.store import open_store

MESSAGES = 200_000
_UNIQUE = {"inbox": ["event"], "turns": ["id"], "outbox": ["part", "event"]}


def multiply(file, room, age):
    """Copy the chat's one exchange, as if it had taken place that long ago."""
    counting = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
    with closing(sqlite3.connect(file)) as sql, sql:
        [(key,)] = sql.execute("SELECT key FROM rooms WHERE id = ?", [room])
        for table, unique in _UNIQUE.items():
            columns = {row[1]: row[1] for row in sql.execute(f"PRAGMA table_info({table})")}
            columns.pop("number", None)
            columns |= {name: f"{name} || i" for name in unique}
            for name in columns.keys() & {"finished_at", "started_at"}:
                columns[name] = f"{name} - {age.total_seconds() * 1e6:.0f}"
            sql.execute(
                f"{counting} INSERT INTO {table} ({', '.join(columns)}) "
                f"SELECT {', '.join(columns.values())} FROM n, {table} WHERE room = ?",
                [MESSAGES, key],
            )
    return key


def texts_left(file, key):
    copies = "SELECT 1 FROM {} WHERE room = ? AND {} LIMIT 1 OFFSET 5"
    with closing(sqlite3.connect(file)) as sql:
        return any(
            sql.execute(copies.format(*each), [key]).fetchall()
            for each in (("turns", "reply NOT NULL"), ("outbox", "1"), ("inbox", "text NOT NULL"))
        )


@pytest.mark.parametrize("way", ["logout", "operator", "retention"])
async def test_another_owner_is_answered_during_a_large_erasure(rig, way):  # noqa: F811
    limits = {"turns_per_visitor_per_day": 100_000, "turns_per_owner_per_day": 100_000}
    rig.bridge.config["limits"] |= limits
    large, other = await rig.chat(), await rig.chat()
    await large.ask("a message of an ordinary length, about dinner on Friday")
    await large.control.hears("is answering")
    await other.ask("warming up")
    await rig.bridge.stop()
    file = rig.bridge.directory / "data" / DATABASE_FILE
    key = multiply(file, large.room, 30 * DAY if way == "retention" else 2 * DAY)
    await rig.bridge.start()
    await other.ask("warming up")

    waits, began = [], time.monotonic()
    if way == "logout":
        await large.owner.say(large.control.room, "!logout")
    elif way == "operator":
        command = ["owners", "remove", large.owner.id, "--yes"]
        config = ["--config", rig.bridge.directory / "config.yaml"]
        removal = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "bridge", *command, *config
        )
    while texts_left(file, key):
        asked = time.monotonic()
        await other.ask("meanwhile")
        waits.append(time.monotonic() - asked)
        if way == "logout" and len(waits) == 10:
            await rig.bridge.kill()
            await rig.bridge.start()
            await other.ask("warming up")
    if way == "operator":
        assert await removal.wait() == 0
    if way != "retention":
        await large.control.hears("is now deleted")

    waits.sort()
    print(
        f"\n{way}: {time.monotonic() - began:.0f} s; of {len(waits)} replies meanwhile, the median "
        f"took {waits[len(waits) // 2]:.2f} s and the slowest {waits[-1]:.2f} s"
    )
    assert len(waits) > 10


async def test_a_flood_of_unwelcome_invitations_is_not_stored(tmp_path):
    bot = {"homeserver": "https://hs", "user_id": "@bot:hs", "password": "unused"}
    flood = [Invitation(f"!{number}", "@eve:spam.example") for number in range(50_000)]
    async with open_store(tmp_path) as database, database.transaction() as tx:
        began = time.monotonic()
        await BotRoles(Config(matrix=bot)).invited(tx, flood)
        print(f"\n{len(flood)} invitations took {time.monotonic() - began:.2f} s")
        assert len(await tx.rooms.of("@eve:spam.example", Role.UNDECIDED)) == MOST_DECLINED

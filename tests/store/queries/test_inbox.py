import sqlite3

import pytest

from bridge.core.clock import system_clock
from bridge.core.events import Message
from bridge.core.rooms import Presence, Role
from tests.support.store import open_store


@pytest.fixture
def steps(monkeypatch):
    """It gains an item for each instruction that SQLite runs."""
    connect, steps = sqlite3.connect, []

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(None), 1)
        return connection

    monkeypatch.setattr(sqlite3, "connect", counting)
    return steps


async def test_an_owners_message_costs_no_more_in_a_long_chat(steps, tmp_path):
    now, costs = system_clock(), []
    async with open_store(tmp_path) as database, database.transaction() as tx:
        room = await tx.rooms.add("@bot:hs", "!r", "@a:hs", Role.CONTROL, Presence.PRESENT, now)
        for number in range(200):
            await tx.inbox.add((room.key, Message(f"${number}", "@b:hs", "hello", now)))
            steps.clear()
            await tx.inbox.settle(room.key, now)
            costs.append(len(steps))
    assert 0 < costs[-1] <= costs[5]

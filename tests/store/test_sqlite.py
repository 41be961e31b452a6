import asyncio
import re
import sqlite3
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import Engine, event

from bridge.core.lanes import CommandLane
from bridge.store import StoreError, StoreUnavailable, sqlite
from bridge.store.places import DATABASE_FILE
from tests.support.store import open_store
from tests.support.waiting import PATIENCE


@pytest.fixture
def url():
    return None


@pytest.fixture
async def disk(monkeypatch):
    """Holds up each commit that runs in a thread, until the test lets it go."""
    has_begun, may_end, loop = asyncio.Event(), threading.Event(), asyncio.get_running_loop()
    connect, disk = sqlite3.connect, SimpleNamespace(is_slow=False)

    class Connection(sqlite3.Connection):
        def commit(self):
            if disk.is_slow and threading.current_thread() is not threading.main_thread():
                loop.call_soon_threadsafe(has_begun.set)
                assert may_end.wait(PATIENCE)
            super().commit()

    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Connection))
    disk.flushing, disk.finish = has_begun.wait, may_end.set
    yield disk
    may_end.set()


@pytest.fixture
def other_process(database, tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE_FILE, isolation_level=None)) as connection:
        yield connection


async def save(database, person="@a:hs"):
    async with database.transaction() as tx:
        await tx.owners.save_language(person, "zh")
        tx.wake(CommandLane(person))


async def language(database, person="@a:hs"):
    async with database.transaction() as tx:
        return await tx.owners.language(person)


async def test_open_work_is_found_without_reading_what_is_finished(database, other_process):
    plans = []

    def explain(connection, cursor, statement, values, context, is_many):
        steps = other_process.execute(f"EXPLAIN QUERY PLAN {statement}", values)
        plans.extend(step for *_, step in steps if re.search(r" (inbox|outbox|turns)\b", step))

    async with database.transaction() as tx:
        event.listen(Engine, "before_cursor_execute", explain)
        try:
            await tx.upkeep.wake_unfinished()
            await tx.upkeep.queues()
            await tx.inbox.waiting(1)
            await tx.outbox.retracted(1)
            await tx.outbox.held_kinds("@a:hs", 1)
        finally:
            event.remove(Engine, "before_cursor_execute", explain)

    assert plans
    assert [step for step in plans if not re.search(r"INDEX \w+_(open|retracted)", step)] == []


async def test_a_transaction_that_only_reads_never_leaves_the_event_loop(database):
    await save(database)
    with pytest.raises(StopIteration, match="zh"):
        language(database).send(None)


async def test_a_commit_that_is_cancelled_again_and_again_ends_before_the_next_begins(
    disk, database
):
    woken, disk.is_slow = [], True
    database.on_work(woken.append)
    saving, reading = asyncio.create_task(save(database)), asyncio.create_task(language(database))
    await disk.flushing()
    for _ in range(5):
        saving.cancel()
        await asyncio.sleep(0)
    assert (saving.done(), reading.done()) == (False, False)
    disk.finish()

    assert await reading == "zh"
    assert (saving.cancelled(), woken) == (True, [CommandLane("@a:hs")])


async def test_another_process_is_waited_for_off_the_event_loop(database, other_process):
    other_process.execute("BEGIN IMMEDIATE")
    other_process.execute("INSERT INTO languages VALUES ('@a:hs', 'en', true)")
    reading = asyncio.create_task(language(database))
    await asyncio.sleep(0)
    other_process.commit()
    assert await reading == "en"


async def test_a_lock_that_outlasts_the_wait_is_an_outage(database, other_process, monkeypatch):
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 0)
    other_process.execute("BEGIN IMMEDIATE")
    with pytest.raises(StoreUnavailable, match="SQLITE_BUSY"):
        await save(database)
    other_process.rollback()
    await save(database)
    assert await language(database) == "zh"


async def test_a_sqlite_that_is_too_old_is_named_before_anything_is_created(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"needs 3\.35 or later"):
        await open_store(tmp_path).__aenter__()
    assert list(tmp_path.iterdir()) == []

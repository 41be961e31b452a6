"""On PostgreSQL, since on SQLite every transaction excludes every other."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from bridge.core.clock import system_clock
from bridge.core.rooms import Presence, Role
from bridge.store import StoreUnavailable, pool, queries
from bridge.store.errors import Conflict
from tests.support.store import open_store
from tests.support.waiting import eventually

ANN, BEN, BOT = "@ann:hs", "@b'en\\:hs", "@bot:hs"
LOCKS = {
    "Ann": lambda locks: locks.owner(ANN),
    "Ben": lambda locks: locks.owner(BEN),
    "Ann's room": lambda locks: locks.rooms(1),
    "Ann's other room": lambda locks: locks.rooms(2),
    "a sync": lambda locks: locks.rooms_by_id(BOT, ["!3", "!1", "!unknown"]),
}


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
async def databases(database, tmp_path, url):
    """The same store, as three processes have it."""
    async with database.transaction() as tx:
        for key, owner in enumerate([ANN, ANN, BEN], 1):
            room = BOT, f"!{key}", owner, Role.CONVERSATION, Presence.PRESENT, system_clock()
            await tx.rooms.add(*room)
    async with AsyncExitStack() as stack:
        others = [await stack.enter_async_context(open_store(tmp_path, url)) for _ in range(2)]
        yield database, *others


@pytest.fixture
def waiting(postgres, url):
    waiters = "datname = current_database() AND wait_event_type = 'Lock'"
    query = f"SELECT count(*) FROM pg_stat_activity WHERE {waiters}"
    return lambda: int(postgres.query(url, query)[0])


async def take(database, name):
    async with database.transaction() as tx:
        await LOCKS[name](tx.locks)


@pytest.mark.parametrize(
    ("held", "wanted", "waits"),
    [
        ("Ann's room", "Ann's other room", False),
        ("Ann's room", "Ann's room", True),
        ("Ann's room", "Ann", True),
        ("Ann", "Ann's other room", True),
        ("Ann", "Ben", False),
        ("a sync", "Ann's room", True),
        ("a sync", "Ann's other room", False),
        ("a sync", "Ben", True),
    ],
)
async def test_who_waits_for_whom(databases, waiting, held, wanted, waits):
    async with databases[0].transaction() as tx:
        await LOCKS[held](tx.locks)
        taking = asyncio.create_task(take(databases[1], wanted))
        await eventually(lambda: taking.done() or waiting())
        assert taking.done() != waits
    await taking


async def test_no_chat_passes_a_command_that_is_waiting(databases, waiting):
    async with databases[0].transaction() as tx:
        await tx.locks.rooms(1)
        command = asyncio.create_task(take(databases[1], "Ann"))
        await eventually(waiting)
        chat = asyncio.create_task(take(databases[2], "Ann's other room"))
        await eventually(lambda: chat.done() or waiting() == 2)
        assert not chat.done()
    await asyncio.gather(command, chat)


async def test_a_deadlock_ends_one_transaction_and_the_store_stays_healthy(databases):
    both_hold_one = asyncio.Barrier(2)

    async def cross(database, first, second):
        async with database.transaction() as tx:
            await tx.locks.rooms(first)
            await both_hold_one.wait()
            await tx.locks.rooms(second)

    crossing = cross(databases[0], 1, 2), cross(databases[1], 2, 1)
    endings = await asyncio.gather(*crossing, return_exceptions=True)
    assert set(map(type, endings)) == {Conflict, type(None)}
    assert all(database.is_working for database in databases)


async def test_a_wait_that_is_stuck_is_ended_on_the_server_too(databases, waiting, monkeypatch):
    async with databases[0].transaction() as tx:
        await tx.locks.rooms(1)
        monkeypatch.setattr(pool, "ANSWER_SECONDS", 1)
        with pytest.raises(StoreUnavailable):
            await take(databases[1], "Ann's room")
        monkeypatch.undo()
        await eventually(lambda: not waiting())


def test_no_query_locks_by_itself():
    """A read may run before BEGIN, where its lock would be gone at once.

    The ledger's lock is within an UPDATE, and waits for nobody.
    """
    files = Path(queries.__file__).parent.glob("*.py")
    assert [file.name for file in files if "with_for_update" in file.read_text()] == ["ledger.py"]

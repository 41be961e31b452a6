import asyncio
from datetime import UTC, datetime

import pytest

from bridge.core.rooms import Presence, Role
from bridge.core.work import Notify, Obey

BOT = "@bot:hs"
NOW = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture(autouse=True)
async def counter(database):
    """The checkpoint of the first room."""
    async with database.transaction() as tx:
        await tx.rooms.add(BOT, "!r", "@a:hs", Role.CONVERSATION, Presence.PRESENT, NOW)
        await tx.rooms.save_checkpoint(1, "0")


@pytest.fixture
def woken(database):
    woken = []
    database.on_work(woken.append)
    return woken


async def count(database):
    async with database.transaction() as tx:
        return int(await tx.rooms.checkpoint(1))


async def test_concurrent_transactions_lose_no_update(database):
    async def add_one():
        async with database.transaction() as tx:
            await tx.rooms.save_checkpoint(1, str(int(await tx.rooms.checkpoint(1)) + 1))

    await asyncio.gather(*(add_one() for _ in range(30)))
    assert await count(database) == 30


async def test_each_queue_is_woken_once_and_only_at_the_end(database, woken):
    async with database.transaction() as tx:
        for work in (Obey(BOT), Notify(BOT), Obey(BOT)):
            tx.wake(work)
        await tx.rooms.save_checkpoint(1, "1")
        assert woken == []
    assert woken == [Obey(BOT), Notify(BOT)]


async def test_a_worker_that_is_woken_finds_its_work(database):
    workers = []
    database.on_work(lambda _: workers.append(asyncio.create_task(count(database))))
    async with database.transaction() as tx:
        tx.wake(Obey(BOT))
        await tx.rooms.save_checkpoint(1, "1")
    assert await asyncio.gather(*workers) == [1]


@pytest.mark.parametrize("ending", [RuntimeError, asyncio.CancelledError])
async def test_an_unfinished_transaction_changes_nothing_and_wakes_nobody(database, woken, ending):
    async def fail_halfway():
        async with database.transaction() as tx:
            await tx.rooms.save_checkpoint(1, "1")
            tx.wake(Obey(BOT))
            raise ending

    with pytest.raises(ending):
        await fail_halfway()
    assert (await count(database), woken) == (0, [])


async def test_one_that_goes_last_returns_before_the_next_begins(database):
    order = []

    async def transact(name):
        async with database.transaction() as tx:
            order.append(f"{name} begins")
            await tx.rooms.save_checkpoint(1, "1")
            if name == "decision":
                tx.go_last()
        order.append(f"{name} returns")

    await asyncio.gather(*map(transact, ["earlier", "decision", "later"]))
    assert order.index("decision returns") < order.index("later begins")

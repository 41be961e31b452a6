import asyncio

import pytest

from bridge.core.work import Notify
from bridge.store import StoreUnavailable, open_database
from bridge.store.errors import Fenced
from bridge.store.tables import BOT

KEY = "k" * 32

pytestmark = pytest.mark.parametrize("url", ["postgresql"], indirect=True)


@pytest.fixture
async def replicas(database):
    async with database.membership("@bot:hs") as first, database.membership("@bot:hs") as second:
        async with first.transaction() as tx:
            assert await tx.leases.claim(BOT, first.replica.id)
        yield first, second


async def language(database):
    async with database.transaction() as tx:
        return await tx.owners.language("@a:hs")


async def take_over(successor):
    running = asyncio.create_task(successor.run(lambda: ""))
    async with asyncio.timeout(40):
        while True:
            async with successor.transaction() as tx:
                if await tx.leases.claim(BOT, successor.replica.id):
                    break
            await asyncio.sleep(0.05)
    running.cancel()
    await asyncio.wait([running])


async def test_of_replicas_that_start_together_one_migrates(url, tmp_path, postgres):
    async def start():
        async with open_database(tmp_path, url=url, secret_key=KEY) as database:
            return await language(database)

    assert await asyncio.gather(start(), start(), start()) == [None] * 3
    assert postgres.query(url, "SELECT count(*) FROM keys") == ["1"]


async def test_a_lease_has_one_holder(replicas):
    first, second = replicas
    async with second.transaction() as tx:
        assert not await tx.leases.claim(BOT, second.replica.id)
        assert await tx.leases.holders() == {BOT: first.replica.id}


async def test_a_replica_past_its_lease_cannot_write_though_it_does_not_know(
    replicas, url, postgres
):
    first, second = replicas
    postgres.query(url, f"UPDATE replicas SET expires = 0 WHERE id = '{first.replica.id}'")
    await take_over(second)

    with pytest.raises(Fenced):
        async with first.transaction() as tx:
            await tx.owners.save_language("@a:hs", "zh")
    assert await language(second) is None


async def test_a_replica_frozen_within_a_transaction_cannot_commit_it(replicas, url, postgres):
    first, second = replicas

    async def write_across_a_takeover():
        async with first.transaction() as tx:
            await tx.owners.save_language("@a:hs", "zh")
            postgres.query(url, f"UPDATE replicas SET expires = 0 WHERE id = '{first.replica.id}'")
            await take_over(second)

    with pytest.raises(StoreUnavailable):
        await write_across_a_takeover()
    assert await language(second) is None


async def test_work_is_announced_to_the_replica_that_holds_its_account(replicas):
    first, second = replicas
    woken = asyncio.Queue()
    first.on_work(woken.put_nowait)
    running = asyncio.create_task(first.run(lambda: ""))
    async with asyncio.timeout(40):
        while woken.empty():  # Until it has begun to listen.
            async with second.transaction() as tx:
                tx.wake(Notify("@a:hs"))
            await asyncio.sleep(0.05)
    running.cancel()
    await asyncio.wait([running])

    assert woken.get_nowait() == Notify("@a:hs")

import asyncio
import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from sqlalchemy.exc import IntegrityError, InvalidRequestError

from bridge.core.lanes import CommandLane, NoticeLane
from bridge.core.rooms import Presence, Role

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
            await tx.locks.rooms(1)
            await tx.rooms.save_checkpoint(1, str(int(await tx.rooms.checkpoint(1)) + 1))

    await asyncio.gather(*(add_one() for _ in range(30)))
    assert await count(database) == 30


async def test_each_queue_is_woken_once_and_only_at_the_end(database, woken):
    async with database.transaction() as tx:
        for work in (CommandLane(BOT), NoticeLane(BOT), CommandLane(BOT)):
            tx.wake(work)
        await tx.rooms.save_checkpoint(1, "1")
        assert woken == []
    assert woken == [CommandLane(BOT), NoticeLane(BOT)]


async def test_a_worker_that_is_woken_finds_its_work(database):
    workers = []
    database.on_work(lambda _: workers.append(asyncio.create_task(count(database))))
    async with database.transaction() as tx:
        tx.wake(CommandLane(BOT))
        await tx.rooms.save_checkpoint(1, "1")
    assert await asyncio.gather(*workers) == [1]


@pytest.mark.parametrize("ending", [RuntimeError, asyncio.CancelledError])
async def test_an_unfinished_transaction_changes_nothing_and_wakes_nobody(database, woken, ending):
    async def fail_halfway():
        async with database.transaction() as tx:
            await tx.rooms.save_checkpoint(1, "1")
            tx.wake(CommandLane(BOT))
            raise ending

    with pytest.raises(ending):
        await fail_halfway()
    assert (await count(database), woken) == (0, [])


async def test_a_failed_statement_ends_its_transaction_even_if_the_error_is_caught(database):
    async def carry_on():
        async with database.transaction() as tx:
            await tx.rooms.save_checkpoint(1, "1")
            with suppress(IntegrityError):
                await tx.rooms.change(await tx.rooms.get(1), person=None)

    with pytest.raises(InvalidRequestError):
        await carry_on()
    assert await count(database) == 0


async def test_a_transaction_that_has_ended_is_refused(database):
    async with database.transaction() as tx:
        pass
    with pytest.raises(InvalidRequestError):
        await tx.rooms.save_checkpoint(1, "1")
    assert await count(database) == 0


@pytest.mark.parametrize("seed", range(3))
async def test_under_any_mix_of_endings_each_transaction_is_whole_or_absent(database, woken, seed):
    dice = random.Random(seed)

    async def transact(number):
        async with database.transaction() as tx:
            tx.wake(CommandLane(f"@{number}"))
            for half in "ab":
                await tx.owners.save_language(f"@{number}{half}", "zh")
                await asyncio.sleep(0)
            if number % 5 == 0:
                raise LookupError

    async def cancel_twice(task):
        for _ in range(2):
            for _ in range(dice.randrange(300)):
                await asyncio.sleep(0)
            task.cancel()

    tasks = [asyncio.create_task(transact(number)) for number in range(40)]
    await asyncio.gather(*map(cancel_twice, tasks[::2]))
    endings = await asyncio.gather(*tasks, return_exceptions=True)

    allowed = {type(None): {"zh"}, LookupError: {None}, asyncio.CancelledError: {"zh", None}}
    async with database.transaction() as tx:
        for number, ending in enumerate(endings):
            (stored,) = {await tx.owners.language(f"@{number}{half}") for half in "ab"}
            assert stored in allowed[type(ending)]
            assert CommandLane(f"@{number}") in woken or not stored

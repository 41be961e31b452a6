import asyncio
import random
import sqlite3
import threading
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import Column, Integer, MetaData, Table, bindparam, func, insert, select
from sqlalchemy.dialects import sqlite

from bridge.core.reasons import Reason
from bridge.store.columns import Word
from bridge.store.engines import sqlite_driver

t = Table(
    "t", MetaData(), Column("id", Integer), Column("parent", Integer), Column("why", Word(Reason))
)
ADD = insert(t)


@pytest.fixture
async def driver(tmp_path):
    async with sqlite_driver(tmp_path / "test.db", sqlite.dialect()) as driver:
        await driver.executescript(
            "CREATE TABLE t (id INTEGER PRIMARY KEY, why, "
            "parent REFERENCES t DEFERRABLE INITIALLY DEFERRED)"
        )
        yield driver


async def add(driver, *rows):
    async with driver.transaction() as tx:
        await tx.write(ADD, *rows)


async def ids(driver):
    async with driver.transaction() as tx:
        return (await tx.run(select(t.c.id))).scalars()


async def test_a_read_sees_the_writes_before_it(driver):
    async with driver.transaction() as tx:
        await tx.write(ADD, {"id": 1})
        assert (await tx.run(select(t.c.id))).scalars() == [1]


@pytest.mark.parametrize("wanted", [[], [Reason.OFF], [Reason.OFF, Reason.PAUSED]])
async def test_one_statement_takes_lists_of_any_length_and_converts_both_ways(driver, wanted):
    await add(driver, {"why": Reason.OFF}, {"why": Reason.PAUSED}, {"why": Reason.LOOP})
    query = select(t.c.why).where(t.c.why.in_(bindparam("wanted"))).order_by(t.c.id)
    async with driver.transaction() as tx:
        await tx.run(query, {"wanted": [Reason.LOOP]})
        found = [row.why for row in await tx.run(query, {"wanted": wanted})]
    assert found == wanted
    assert all(isinstance(each, Reason) for each in found)


@pytest.mark.parametrize("bad", [{"id": 1}, {"id": 2, "parent": 99}], ids=["write", "commit"])
async def test_a_failure_leaves_nothing_for_the_next_transaction(driver, bad):
    with pytest.raises(sqlite3.DatabaseError):
        await add(driver, {"id": 1}, bad)
    await add(driver, {"id": 3})
    assert await ids(driver) == [3]


@pytest.fixture
async def stall(driver):
    """`stall()` in SQL holds its thread up until the test lets it go."""
    has_begun, may_end, loop = asyncio.Event(), threading.Event(), asyncio.get_running_loop()

    def stall():
        loop.call_soon_threadsafe(has_begun.set)
        assert may_end.wait(30)

    await driver.create_function("stall", 0, stall)
    yield SimpleNamespace(begun=has_begun.wait, end=may_end.set)
    may_end.set()


async def test_a_write_runs_off_the_loop_and_its_cancellation_undoes_only_its_own(driver, stall):
    async def write():
        async with driver.transaction() as tx:
            await tx.write(ADD, {"id": 2})
            await tx.run(ADD.values(id=3, parent=func.stall()))

    works = add(driver, {"id": 1}), write(), ids(driver)
    before, cancelled, after = map(asyncio.create_task, works)
    await stall.begun()
    cancelled.cancel()
    await asyncio.wait([cancelled])
    stall.end()

    assert await asyncio.gather(before, after, ids(driver)) == [None, [1], [1]]


async def test_a_failure_that_a_cancelled_transaction_never_sees_still_fails_its_batch(
    driver, stall
):
    async def write():
        async with driver.transaction() as tx:
            await tx.write(ADD.values(parent=func.stall()), {"id": 1})
            await tx.write(ADD, {"id": 1})

    writing, reading = map(asyncio.create_task, (write(), ids(driver)))
    await stall.begun()
    reading.cancel()
    await asyncio.wait([reading])
    stall.end()

    with pytest.raises(sqlite3.IntegrityError):
        await writing
    assert await ids(driver) == []


async def test_transactions_that_wait_together_share_one_commit(driver):
    statements = []
    await driver.set_trace_callback(statements.append)
    await asyncio.gather(*(add(driver, {"id": number}) for number in range(50)))
    assert statements.count("COMMIT") == 1
    assert len(await ids(driver)) == 50


async def test_one_members_mistake_is_an_outage_to_the_rest_of_its_batch(driver):
    async def refuse():
        async with driver.transaction() as tx:
            raise LookupError(await tx.run(select(t)))

    works = add(driver, {"id": 1}), ids(driver), refuse(), add(driver, {"id": 1})
    *others, culprit = map(type, await asyncio.gather(*works, return_exceptions=True))
    assert (others, culprit) == ([sqlite3.OperationalError] * 3, sqlite3.IntegrityError)
    assert await ids(driver) == []


async def test_a_transaction_that_has_ended_is_refused_and_harms_no_other(driver):
    async with driver.transaction() as tx:
        pass
    for use in (tx.run, tx.write):
        with pytest.raises(sqlite3.ProgrammingError):
            await use(ADD, {"id": 1})
    assert await ids(driver) == []


@pytest.mark.parametrize("seed", range(20))
async def test_under_any_mix_of_endings_each_transaction_is_whole_or_absent(driver, tmp_path, seed):
    dice = random.Random(seed)

    async def pause():
        for _ in range(dice.randrange(4)):
            await asyncio.sleep(0)

    async def transact(number):
        await pause()
        async with driver.transaction() as tx:
            for row in ({"id": 2 * number}, {"id": 2 * number + 1}):
                await dice.choice([tx.run, tx.write])(ADD, row)
                await pause()
            if dice.random() < 0.2:
                tx.go_last()
            if dice.random() < 0.2:
                raise LookupError
        with closing(sqlite3.connect(tmp_path / "test.db")) as other:
            assert other.execute("SELECT 1 FROM t WHERE id = ?", [2 * number]).fetchall()

    tasks = [asyncio.create_task(transact(number)) for number in range(40)]
    for task in dice.sample(tasks, 15):
        await pause()
        task.cancel()
    results = await asyncio.gather(*tasks, return_exceptions=True)

    counts = Counter(row // 2 for row in await ids(driver))
    allowed = {type(None): {2}, LookupError: {0}, asyncio.CancelledError: {0, 2}}
    assert all(counts[number] in allowed[type(each)] for number, each in enumerate(results))

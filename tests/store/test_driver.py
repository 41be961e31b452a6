import asyncio
import sqlite3
import threading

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
    async with driver.transaction():
        await driver.write(ADD, *rows)


async def ids(driver):
    async with driver.transaction():
        return (await driver.run(select(t.c.id))).scalars()


async def test_a_read_sees_the_writes_before_it(driver):
    async with driver.transaction():
        await driver.write(ADD, {"id": 1})
        assert (await driver.run(select(t.c.id))).scalars() == [1]


@pytest.mark.parametrize("wanted", [[], [Reason.OFF], [Reason.OFF, Reason.PAUSED]])
async def test_one_statement_takes_lists_of_any_length_and_converts_both_ways(driver, wanted):
    await add(driver, {"why": Reason.OFF}, {"why": Reason.PAUSED}, {"why": Reason.LOOP})
    query = select(t.c.why).where(t.c.why.in_(bindparam("wanted"))).order_by(t.c.id)
    async with driver.transaction():
        await driver.run(query, {"wanted": [Reason.LOOP]})
        found = [row.why for row in await driver.run(query, {"wanted": wanted})]
    assert found == wanted
    assert all(isinstance(each, Reason) for each in found)


@pytest.mark.parametrize("bad", [{"id": 1}, {"id": 2, "parent": 99}], ids=["write", "commit"])
async def test_a_failure_leaves_nothing_for_the_next_transaction(driver, bad):
    with pytest.raises(sqlite3.IntegrityError):
        await add(driver, {"id": 1}, bad)
    await add(driver, {"id": 3})
    assert await ids(driver) == [3]


@pytest.mark.parametrize("cancellations", [1, 2])
async def test_a_write_runs_off_the_loop_and_its_cancellation_undoes_all(driver, cancellations):
    has_begun, may_end, loop = asyncio.Event(), threading.Event(), asyncio.get_running_loop()

    def stall():
        loop.call_soon_threadsafe(has_begun.set)
        assert may_end.wait(30)

    async def write():
        async with driver.transaction():
            await driver.write(ADD, {"id": 1})
            await driver.run(ADD.values(id=2, parent=func.stall()))

    await driver.create_function("stall", 0, stall)
    writing = asyncio.create_task(write())
    await has_begun.wait()
    for _ in range(cancellations):
        writing.cancel()
        await asyncio.sleep(0)
    may_end.set()
    await asyncio.wait([writing])

    await add(driver, {"id": 3})
    assert await ids(driver) == [3]

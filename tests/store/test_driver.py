import asyncio
import threading

import pytest
from sqlalchemy.exc import IntegrityError

from bridge.store.engines import sqlite_engine


@pytest.fixture
async def engine(tmp_path):
    engine = sqlite_engine(tmp_path / "test.db")
    async with engine.begin() as connection:
        await connection.exec_driver_sql(
            "CREATE TABLE t (id INTEGER PRIMARY KEY, "
            "parent REFERENCES t DEFERRABLE INITIALLY DEFERRED)"
        )
    yield engine
    await engine.dispose()


async def write(engine, *rows):
    async with engine.begin() as connection:
        for row in rows:
            await connection.exec_driver_sql(f"INSERT INTO t VALUES ({row})")


async def ids(engine):
    async with engine.begin() as connection:
        return list((await connection.exec_driver_sql("SELECT id FROM t")).scalars())


async def define(engine, name, function):
    async with engine.connect() as connection:
        raw = await connection.get_raw_connection()
        await raw.driver_connection.create_function(name, 0, function)


async def test_a_failed_commit_leaves_nothing_for_the_next_transaction(engine):
    with pytest.raises(IntegrityError):
        await write(engine, "1, 99")
    await write(engine, "2, NULL")
    assert await ids(engine) == [2]


async def test_a_write_runs_off_the_loop_and_its_cancellation_undoes_the_transaction(engine):
    has_begun, may_end, loop = asyncio.Event(), threading.Event(), asyncio.get_running_loop()

    def stall():
        loop.call_soon_threadsafe(has_begun.set)
        assert may_end.wait(30)

    await define(engine, "stall", stall)
    writing = asyncio.create_task(write(engine, "1, NULL", "2, stall()"))
    await has_begun.wait()
    writing.cancel()
    may_end.set()
    await asyncio.wait([writing])

    await write(engine, "3, NULL")
    assert await ids(engine) == [3]

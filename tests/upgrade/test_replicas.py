"""A replica of version 0.1, by its own SQL. tests/e2e/rolling_upgrade.py runs the real one."""

import asyncio

import asyncpg
import pytest

from tests.support.waiting import eventually

JOIN = "INSERT INTO replicas (id, expires, bot_state) VALUES ('old', 9e15, '')"
FENCE = "SELECT id FROM replicas WHERE id = 'old' FOR KEY SHARE"
WAITING = """
    SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'
"""


@pytest.mark.parametrize("old", ["postgresql"], indirect=True)
async def test_it_ends_its_transaction_before_the_migration_and_can_begin_no_other(old, postgres):
    async def migrate():
        async with old.open_store() as database, database.transaction() as tx:
            return await tx.owners.language("@last:hs")

    url = old.environment["DAILIAO_DATABASE"]
    replica = await asyncpg.connect(url)
    try:
        await replica.execute(JOIN)
        async with replica.transaction():
            assert await replica.fetch(FENCE)
            migrating = asyncio.create_task(migrate())
            await eventually(lambda: postgres.query(url, WAITING))
            await replica.execute("INSERT INTO languages VALUES ('@last:hs', 'zh')")
        assert await migrating == "zh"

        assert not await replica.fetch(FENCE)
        with pytest.raises(asyncpg.NotNullViolationError):
            await replica.execute(JOIN)
    finally:
        await replica.close()

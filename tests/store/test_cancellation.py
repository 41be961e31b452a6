"""A replica that loses its lease stops its work, just as it finds its connections dead."""

import asyncio

import pytest

from tests.support.store import open_store


@pytest.mark.parametrize("steps", range(4))
async def test_a_cancellation_is_not_lost_with_the_connection(tmp_path, postgres, steps):
    """`steps` of the event loop lie between the two."""
    async with open_store(tmp_path, postgres.new_database()) as database:
        is_dead = asyncio.Event()

        async def work():
            async with database.transaction() as tx:
                await tx.generation.advance()
                asyncio.get_running_loop().call_soon(tx.generation._executor._driver.terminate)
                is_dead.set()
                await tx.generation.advance()

        working = asyncio.create_task(work())
        await is_dead.wait()
        for _ in range(steps):
            await asyncio.sleep(0)
        was_running = working.cancel()
        await asyncio.gather(working, return_exceptions=True)

        assert working.cancelled() == was_running
        async with database.transaction() as tx:
            assert await tx.generation.number() == 0

"""Addresses, poolers and limits."""

import asyncio
from uuid import uuid4

import pytest

from bridge.core.lanes import NoticeLane
from bridge.store import StoreError, StoreUnavailable
from bridge.store.tables import BOT
from tests.support.store import open_store
from tests.support.waiting import eventually


@pytest.fixture
def url(postgres):
    return postgres.new_database()


def limited(postgres, url, connections):
    role, name = f"role_{uuid4().hex}", url.rpartition("/")[2]
    postgres.query(url, f"CREATE ROLE {role} LOGIN CONNECTION LIMIT {connections}")
    postgres.query(url, f"ALTER DATABASE {name} OWNER TO {role}")
    return url.replace("//dailiao@", f"//{role}@")


async def assert_serves(directory, url):
    """Lane that is stored wakes the replica that holds the bot."""
    async with (
        open_store(directory, url) as database,
        database.membership("@bot:hs") as holder,
        database.membership("@bot:hs") as other,
    ):
        woken = []
        holder.on_work(woken.append)
        async with holder.transaction() as tx:
            await tx.leases.claim(BOT, holder.replica.id)
        running = asyncio.create_task(holder.run(lambda: ""))

        async def write():
            async with other.transaction() as tx:
                await tx.owners.save_language("@a:hs", "zh")
                tx.wake(NoticeLane("@a:hs"))

        async def is_heard():
            await asyncio.gather(*(write() for _ in range(20)))
            return woken

        await eventually(is_heard)
        running.cancel()
        await asyncio.wait([running])


@pytest.mark.parametrize(
    "options",
    [
        "connect_timeout=10&channel_binding=prefer&keepalives=1&keepalives_idle=30",
        "sslmode=prefer&channel_binding=require&gssencmode=disable&application_name=mine",
        "options=-c%20work_mem%3D8MB&pgbouncer=true&connection_limit=1",
    ],
)
async def test_an_address_works_as_a_provider_gives_it(tmp_path, url, options):
    await assert_serves(tmp_path, f"{url}?{options}")


async def test_connections_that_the_server_has_ended_fail_one_transaction(database, postgres, url):
    async def save():
        async with database.transaction() as tx:
            await tx.owners.save_language("@a:hs", "zh")

    await asyncio.gather(*(save() for _ in range(10)))
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    postgres.query(
        url, f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE {others}"
    )
    with pytest.raises(StoreUnavailable):
        await save()
    await asyncio.gather(*(save() for _ in range(10)))


async def test_an_option_that_nobody_knows_is_named(tmp_path, url):
    with pytest.raises(StoreError, match="sslmod"):
        await open_store(tmp_path, f"{url}?sslmod=require").__aenter__()


@pytest.mark.parametrize("options", ["sslmode=require", "sslrootcert=system"])
async def test_an_address_that_asks_for_tls_never_goes_without(tmp_path, url, options):
    with pytest.raises(StoreUnavailable, match="rejected SSL"):
        await open_store(tmp_path, f"{url}?{options}").__aenter__()


async def test_pgbouncer_works_in_session_mode(tmp_path, url, postgres):
    with postgres.pgbouncer(url, "session") as pooled:
        await assert_serves(tmp_path, pooled)


@pytest.mark.parametrize("mode", ["transaction", "statement"])
async def test_pgbouncer_is_refused_with_the_mend_in_other_modes(tmp_path, url, postgres, mode):
    with postgres.pgbouncer(url, mode) as pooled, pytest.raises(StoreError, match="= session"):
        await open_store(tmp_path, pooled).__aenter__()
    assert postgres.query(url, r"\dt") == []


async def test_a_limit_of_two_connections_is_named(tmp_path, url, postgres):
    with pytest.raises(StoreError, match="to 2 connections"):
        await open_store(tmp_path, limited(postgres, url, 2)).__aenter__()


async def test_the_pool_keeps_within_a_small_limit(tmp_path, url, postgres):
    await assert_serves(tmp_path, limited(postgres, url, 3))


async def test_a_limit_that_others_have_used_up_is_named(tmp_path, url, postgres):
    address = limited(postgres, url, 5)
    async with open_store(tmp_path, address) as database:
        await database.engine.dispose()
        role = address.partition("//")[2].partition("@")[0]
        postgres.query(url, f"ALTER ROLE {role} CONNECTION LIMIT 0")
        with pytest.raises(StoreUnavailable, match="too many connections for role"):
            await database.transaction().__aenter__()

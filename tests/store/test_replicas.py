import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

from bridge.core.clock import system_clock
from bridge.core.lanes import ConversationLane, NoticeLane
from bridge.core.rooms import Presence, Role
from bridge.store import StoreError, StoreUnavailable, pool
from bridge.store.errors import Fenced
from bridge.store.tables import BOT
from tests.support.store import open_store
from tests.support.waiting import eventually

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


@asynccontextmanager
async def losing(url, port, words):
    """An address for the database, on which a connection falls silent once it has carried one of
    the words, as if a firewall had forgotten it. Each word is then taken off the list."""
    writers = []

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writers.extend([writer, far_writer])

        async def carry(source, target):
            with suppress(ConnectionError):
                while data := await source.read(65536):
                    if found := [word for word in words if word in data]:
                        words.remove(found[0])
                        return
                    target.write(data)
            target.close()

        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        try:
            yield url.replace(f":{port}/", f":{server.sockets[0].getsockname()[1]}/")
        finally:
            for writer in writers:
                writer.close()


async def test_of_replicas_that_start_together_one_migrates(url, tmp_path, postgres):
    async def start():
        async with open_store(tmp_path, url=url, secret_key=KEY) as database:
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
            # As for one that freezes halfway through a statement, which the server never ends.
            await tx.locks._executor.lock("SET LOCAL idle_in_transaction_session_timeout = 0")
            postgres.query(url, f"UPDATE replicas SET expires = 0 WHERE id = '{first.replica.id}'")
            await take_over(second)

    with pytest.raises(StoreUnavailable):
        await write_across_a_takeover()
    assert await language(second) is None


async def test_work_is_announced_to_the_replica_that_holds_its_account(replicas):
    first, second = replicas
    async with second.transaction() as tx:
        for account in ("@bot:hs", "@linked:hs"):
            await tx.rooms.add(
                account, "!r", "@a:hs", Role.CONVERSATION, Presence.PRESENT, system_clock()
            )
    woken, awkward = [], NoticeLane("@'\\\";--你:hs")
    first.on_work(woken.append)
    running = asyncio.create_task(first.run(lambda: ""))

    async def is_heard():
        async with second.transaction() as tx:
            for work in (ConversationLane(1), ConversationLane(2), awkward):
                tx.wake(work)
        return len(woken) > 2

    await eventually(is_heard)
    running.cancel()
    await asyncio.wait([running])

    assert set(woken) == {ConversationLane(1), awkward}


async def test_a_replica_cannot_join_once_a_newer_one_has_migrated(database, url, postgres):
    postgres.query(url, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="from a newer dailiao"):
        await database.membership("@bot:hs").__aenter__()
    assert postgres.query(url, "SELECT id FROM replicas") == []


async def test_a_connection_that_falls_silent_is_given_up(url, postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "ANSWER_SECONDS", 2)
    words = [b"LISTEN", b"FROM languages"]
    async with (
        losing(url, postgres.port, words) as address,
        open_store(tmp_path, url=address) as database,
        database.membership("@bot:hs") as member,
        asyncio.timeout(40),
    ):
        running = asyncio.create_task(member.run(lambda: ""))
        with pytest.raises(StoreUnavailable):
            await language(member)
        assert await language(member) is None
        woken = []
        member.on_work(woken.append)

        def is_heard():
            postgres.query(url, f"""NOTIFY {member.replica.id}, '["NoticeLane", "@a:hs"]'""")
            return woken

        await eventually(is_heard)
        running.cancel()
        await asyncio.wait([running])

    assert words == []


async def test_the_bots_state_is_not_believed_once_its_holder_is_silent(replicas, url, postgres):
    """An `!off` may be waiting unread for as long as the holder's lease lasts."""
    first, second = replicas

    def report(expires_in):
        expiry = f"extract(epoch FROM now()) * 1000 + {expires_in * 1000}"
        changes = f"bot_state = 'syncing', expires = {expiry}"
        postgres.query(url, f"UPDATE replicas SET {changes} WHERE id = '{first.replica.id}'")

    running = asyncio.create_task(second.run(lambda: ""))
    report(expires_in=60)
    await eventually(lambda: second.replica.bot_state == "syncing")
    await eventually(lambda: report(expires_in=4) or not second.replica.bot_state)
    async with second.transaction() as tx:
        assert await tx.leases.holders() == {BOT: first.replica.id}
    running.cancel()
    await asyncio.wait([running])

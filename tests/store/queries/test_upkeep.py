import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from bridge.core.events import Message
from bridge.core.limits import DAY
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role
from bridge.core.turns import Cause
from bridge.store.places import DATABASE_FILE
from bridge.store.queries.pairings import Pairing

OWNER, VISITOR = "@a:hs", "@b:hs"
NOW = datetime(2026, 1, 1, tzinfo=UTC)
CUTOFF = NOW - 7 * DAY
LONG_AGO = NOW - 30 * DAY


@pytest.fixture
async def room(database):
    async with database.transaction() as tx:
        return await tx.rooms.add("@bot:hs", "!r", OWNER, Role.CONVERSATION, Presence.PRESENT, NOW)


@pytest.fixture
def rows(tmp_path, url, request):
    def count(*tables):
        if url:
            server = request.getfixturevalue("postgres")
            return [int(server.query(url, f"SELECT count(*) FROM {name}")[0]) for name in tables]
        with closing(sqlite3.connect(tmp_path / DATABASE_FILE)) as store:
            return [store.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in tables]

    return count


async def prune(database):
    async with database.transaction() as tx:
        return await tx.upkeep.prune(finished_before=CUTOFF, now=NOW)


@pytest.mark.parametrize(("finished_at", "kept"), [(LONG_AGO, 0), (CUTOFF, 1), (None, 1)])
async def test_only_rows_finished_before_the_retention_go(database, room, rows, finished_at, kept):
    message = Message("$event", VISITOR, "hello", LONG_AGO)
    async with database.transaction() as tx:
        await tx.inbox.add((room.key, message))
        await tx.commands.add(room.key, message)
        turn = await tx.turns.start(
            replace(room, visitor=VISITOR), Cause.MESSAGES, "server", LONG_AGO, is_billed=False
        )
        await tx.outbox.add_reply(room.key, turn.id, [{"body": "hi"}], LONG_AGO)
        if finished_at:
            await tx.inbox.finish(room.key, [message.id], Reason.ANSWERED, finished_at)
            await tx.commands.finish(await tx.commands.next(VISITOR), finished_at)
            await tx.turns.finish(turn, Reason.ANSWERED, finished_at)
            await tx.outbox.withdraw(turn.id, finished_at)
            [tally] = await tx.digests.tallies(OWNER, LONG_AGO - DAY)
            await tx.digests.mark_shown(tally, LONG_AGO - DAY)
    assert await prune(database) is False
    assert rows("inbox", "commands", "turns", "outbox", "rooms") == [kept, kept, kept, kept, 1]


async def test_a_message_whose_key_comes_after_its_retention_is_still_erased(database, room):
    async def entry_after_pruning():
        async with database.transaction() as tx:
            await tx.inbox.finish(room.key, ["$event"], Reason.UNREADABLE, LONG_AGO)
        await prune(database)
        async with database.transaction() as tx:
            [tally] = await tx.digests.tallies(OWNER, NOW)
            [entry] = await tx.digests.latest(tally, NOW, 10)
        return tally.waiting, tally.last_at, entry.text

    for text in ("hello", "hello at last"):
        async with database.transaction() as tx:
            await tx.inbox.add((room.key, Message("$event", VISITOR, text, LONG_AGO)))
        assert await entry_after_pruning() == (1, LONG_AGO, None)


async def test_an_event_to_redact_is_remembered_until_that_is_done(database, room):
    async with database.transaction() as tx:
        part = await tx.outbox.add_preview(room.key, "turn", {"body": "half …"}, LONG_AGO)
        await tx.outbox.finish(part, "$half", LONG_AGO)
        await tx.outbox.retract_preview("turn", LONG_AGO)
    await prune(database)
    async with database.transaction() as tx:
        assert await tx.outbox.retracted(room.key) == {part: "$half"}


@pytest.mark.parametrize(("later_by", "kept"), [(-DAY, 0), (DAY, 1)])
async def test_what_has_expired_goes(database, room, rows, later_by, kept):
    async with database.transaction() as tx:
        await tx.outbox.add_notice(OWNER, [{"body": "unheard"}], CUTOFF + later_by)
        await tx.told.is_news(OWNER, "topic", LONG_AGO, until=NOW + later_by)
        await tx.pairings.request(Pairing(VISITOR, OWNER, room.key, NOW + later_by))
    await prune(database)
    assert rows("outbox", "told", "pairings") == [kept] * 3


async def test_a_large_backlog_goes_in_batches(database, room, rows):
    async with database.transaction() as tx:
        await tx.outbox.add_reply(room.key, "turn", [{}] * 1500, LONG_AGO)
        await tx.outbox.withdraw("turn", LONG_AGO)
    assert (await prune(database), rows("outbox")) == (True, [500])
    assert (await prune(database), rows("outbox")) == (False, [0])

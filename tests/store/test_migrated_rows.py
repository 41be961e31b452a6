"""Rows that a migration has to rewrite."""

import json
from datetime import UTC, datetime

from sqlalchemy import make_url, text
from sqlalchemy.ext.asyncio import create_async_engine

from bridge.core.context import build_context
from bridge.store import Transaction
from bridge.store.columns import SEALERS
from bridge.store.executor import PlainExecutor
from bridge.store.schema import migrate
from bridge.store.sealing import Sealer, new_data_key

BEFORE_0006 = [
    """INSERT INTO owners (id, backend, token, can_pair, is_on)
    VALUES ('@a:hs', 'pouchy', '', false, true)""",
    """INSERT INTO rooms (key, account, id, role, presence, person, changed_at, retraction)
    VALUES (1, '@bot:hs', '!r', 'conversation', 'present', '@a:hs', 0, '$half')""",
    """INSERT INTO outbox (part, room, created_at, event)
    VALUES ('one.0', 1, 0, '$whole'), ('twopreview.0', 1, 0, '$half')""",
    """INSERT INTO inbox (number, room, event, sender, sent_at)
    VALUES (1, 1, '$seen', '@b:hs', 0), (2, 1, '$own', '@a:hs', 0), (3, 1, '$new', '@b:hs', 0)""",
]
BEFORE_0007 = [
    """INSERT INTO rooms (key, account, id, role, presence, person, visitor, changed_at, checkpoint)
    VALUES (1, '@bot:hs', '!r', 'conversation', 'present', '@a:hs', '@b:hs', 0, :v0)""",
    """INSERT INTO turns
    (id, room, owner, visitor, started_at, has_reply, failures, outcome, finished_at, reply)
    VALUES ('three', 1, '@a:hs', '@b:hs', 3, true, 0, 'answered', 3, :v1),
    ('four', 1, '@a:hs', '@b:hs', 4, true, 0, 'answered', 4, :v2)""",
    """INSERT INTO inbox (number, room, event, sender, sent_at, turn, outcome, finished_at, text)
    VALUES (1, 1, '$3', '@b:hs', 3, 'three', 'answered', 3, NULL),
    (2, 1, '$4', '@b:hs', 4, 'four', 'answered', 4, :v3),
    (3, 1, 'call', '@b:hs', 4, NULL, 'called_for_owner', 4, :v4)""",
]


async def test_0006_keeps_what_is_to_be_redacted_and_knows_what_is_news(tmp_path, url):
    address = make_url(url).set(drivername="postgresql+asyncpg") if url else None
    engine = create_async_engine(address or f"sqlite+aiosqlite:///{tmp_path / 'old.db'}")
    async with engine.begin() as connection:
        await connection.run_sync(migrate, "0005")
        for statement in BEFORE_0006:
            await connection.execute(text(statement))
        await connection.run_sync(migrate, "0006")
        retracted = await connection.scalars(
            text("SELECT event FROM outbox WHERE retracted_at IS NOT NULL")
        )
        news = await connection.scalars(text("SELECT event FROM inbox WHERE NOT was_shown"))
    await engine.dispose()
    assert (retracted.all(), news.all()) == (["$half"], ["$new"])


async def test_0007_keeps_a_history_that_outlived_its_turns_and_moves_tool_calls(tmp_path, url):
    address = make_url(url).set(drivername="postgresql+asyncpg") if url else None
    engine = create_async_engine(address or f"sqlite+aiosqlite:///{tmp_path / 'old.db'}")
    SEALERS[engine.dialect] = sealer = Sealer({1: new_data_key()})
    recap = '[recap: what happened]\nThe owner wrote: "private"\n[end of recap]\n'
    said = [("first", "1"), (f"{recap}second", "2"), ("deleted", "3"), ("kept", "4")]
    exchanges = [{"question": question, "reply": reply} for question, reply in said]
    history = json.dumps({"openai": {"server": "server", "exchanges": exchanges}})
    texts = [("checkpoint", history), ("reply", "3"), ("reply", "4")]
    texts += [("message", "kept"), ("message", "a note")]
    sealed = {f"v{n}": sealer.seal(value.encode(), use) for n, (use, value) in enumerate(texts)}
    async with engine.begin() as connection:
        await connection.run_sync(migrate, "0006")
        for statement in BEFORE_0007:
            await connection.execute(text(statement), sealed)
        await connection.run_sync(migrate, "head", sealer)
        tx = Transaction(PlainExecutor(connection), lambda _: None, datetime.now(UTC))
        transcript = await tx.transcripts.read(await tx.rooms.get(1), 100)
        last = await tx.digests.last_from_visitor([1])
        usage = await tx.turns.usage("@a:hs", "@b:hs", tx.now)
    await engine.dispose()

    past = build_context(transcript, "server", with_recap=False, history_length=8000).history
    assert [(each.question, each.reply) for each in past] == [said[0], ("second", "2"), said[3]]
    assert [use.call.arguments for use in past[-1].tool_uses] == [{"note": "a note"}]
    assert (last.text, last.called_for_owner, usage.owner_day) == ("kept", True, 0)

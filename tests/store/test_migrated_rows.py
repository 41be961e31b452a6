"""Rows that a migration has to rewrite."""

from sqlalchemy import make_url, text
from sqlalchemy.ext.asyncio import create_async_engine

from bridge.store.schema import migrate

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

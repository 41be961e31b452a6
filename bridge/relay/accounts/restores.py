"""Noticing that the store is an older copy of itself, however it came back.

The store has a generation, which rises as things happen. Each new number is committed first, and
only then published in the bot's account data. So no crash can leave the store behind the published
number: only a restore can.
"""

import asyncio
from contextlib import suppress

import structlog

from bridge.core.wire import number_at
from bridge.matrix.client import Client
from bridge.matrix.errors import MatrixError
from bridge.store import Database, StoreUnavailable

log = structlog.get_logger()

_GENERATION = "dailiao.generation"
_ROUND_SECONDS = 2
_PUBLISH_SECONDS = 3


class Restores:
    def __init__(self, database: Database, bot: Client) -> None:
        self._database = database
        self._bot = bot
        self._is_checked = asyncio.Event()

    async def check(self) -> None:
        """Before the bot reads anything: what it is about to read may have been obeyed already."""
        published = number_at(await self._bot.account_data(_GENERATION), "number") or 0
        async with self._database.transaction() as tx:
            if await tx.generation.number() < published:
                # A new store for an old bot account has nothing to be wrong about.
                if await tx.accounts.cursor(self._bot.user_id) or await tx.owners.all():
                    log.warning("the store has been restored; each owner starts again with !on")
                    await tx.generation.note_restore(tx.now)
                await tx.generation.set_number(published)
        self._is_checked.set()

    async def run(self) -> None:
        """Advance soon after each change."""
        await self._is_checked.wait()
        published_rows = None
        while True:
            with suppress(StoreUnavailable):
                async with self._database.transaction() as tx:
                    rows = await tx.generation.last_rows()
                if rows != published_rows and await self.advance():
                    published_rows = rows
            await asyncio.sleep(_ROUND_SECONDS)

    async def advance(self) -> bool:
        """Only after `check`. False if the homeserver has not taken the new number."""
        async with self._database.transaction() as tx:
            number = await tx.generation.advance()
        try:
            async with asyncio.timeout(_PUBLISH_SECONDS):
                await self._bot.set_account_data(_GENERATION, {"number": number})
        except (MatrixError, TimeoutError) as error:
            log.debug("the generation was not published", cause=str(error))
            return False
        return True

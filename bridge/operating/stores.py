"""Using the store beside a running bridge."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from bridge.config import Config
from bridge.core.ids import UserId
from bridge.matrix.errors import MatrixError
from bridge.matrix.homeservers import Homeservers
from bridge.operating import Outage
from bridge.relay.accounts.restores import Restores
from bridge.relay.erasing import erase_more
from bridge.store import Database, StoreUnavailable, Transaction
from bridge.store.existing import Access, open_existing
from bridge.store.places import location_of, secret_key_of


@asynccontextmanager
async def reading(config: Config) -> AsyncIterator[Transaction]:
    """It sees one moment, and holds up nobody."""
    async with open_existing(location_of(config), Access.READ) as store:
        await store.unlock(secret_key_of(config))
        async with store.reading() as tx:
            yield tx


@asynccontextmanager
async def writing(config: Config) -> AsyncIterator[Database]:
    async with open_existing(location_of(config), Access.WRITE) as store:
        await store.unlock(secret_key_of(config))
        try:
            async with store.database() as database:
                database.language = config.language
                yield database
        except StoreUnavailable as error:
            raise Outage(f"The store is down, busy or full ({error}). Run this again.") from None


async def outdate_backups(config: Config, database: Database, homeservers: Homeservers) -> None:
    """Restoring a backup from before now will be noticed."""
    async with database.transaction() as tx:
        bot = await tx.accounts.device(config.matrix.user_id)
    if bot:
        restores = Restores(database, homeservers.own.client(bot.access_token, bot.user))
        with suppress(MatrixError):  # Then the bridge does it, as it sends its next notice.
            await restores.check()
            await restores.advance()


async def finish_erasing(database: Database, owner: UserId) -> None:
    """If this is cut short, the bridge goes on."""
    while due := await erase_more(database, owner):
        pause = due - database.clock()
        await asyncio.sleep(pause.total_seconds())

"""Fetching visitors' files, so that only a few large ones are in memory at a time."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from bridge.core.ids import UserId
from bridge.core.media import MAX_FILE_BYTES, Attachment
from bridge.matrix.account import Account
from bridge.matrix.errors import Denied, Unreachable

_SMALL_BYTES = 256 * 1024
_PATIENCE_SECONDS = 120


class Downloads:
    """One account gets half of the places, so that a slow homeserver cannot take them all."""

    def __init__(self, places: int) -> None:
        self._places = asyncio.Semaphore(places)
        self._shares: dict[UserId, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(places // 2)
        )

    @asynccontextmanager
    async def opened(self, account: Account, attachment: Attachment) -> AsyncIterator[bytes]:
        """The first request takes no place, since it may wait long for the file's own server.

        If the file proves large, the homeserver has it by then, and it is asked for again.
        """
        async with AsyncExitStack() as held:
            try:
                data = await account.download(attachment, _SMALL_BYTES)
            except Denied as refusal:
                if refusal.status:
                    raise
                await self._take_place(held, account.user)
                data = await account.download(attachment, MAX_FILE_BYTES)
            yield data

    async def _take_place(self, held: AsyncExitStack, account: UserId) -> None:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await held.enter_async_context(self._shares[account])
                await held.enter_async_context(self._places)
        except TimeoutError:
            raise Unreachable("too many large files are waiting") from None

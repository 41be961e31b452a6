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
    """One account gets half of the places, so that a slow homeserver cannot take them all.

    One owner has only a few files open, of any size, so that owners take turns at what uses them.
    """

    def __init__(self, places: int) -> None:
        self._places = asyncio.Semaphore(places)
        self._accounts, self._owners = _shares(places // 2), _shares(max(1, places // 4))

    @asynccontextmanager
    async def opened(
        self, account: Account, owner: UserId, attachment: Attachment
    ) -> AsyncIterator[bytes]:
        """The first request takes no place, since it may wait long for the file's own server.

        If the file proves large, the homeserver has it by then, and it is asked for again.
        """
        async with AsyncExitStack() as held:
            try:
                data = await account.download(attachment, _SMALL_BYTES)
            except Denied as refusal:
                if refusal.status:
                    raise
                await _take(held, self._owners[owner], self._accounts[account.user], self._places)
                data = await account.download(attachment, MAX_FILE_BYTES)
            else:
                await _take(held, self._owners[owner])
            yield data


def _shares(size: int) -> dict[UserId, asyncio.Semaphore]:
    return defaultdict(lambda: asyncio.Semaphore(size))


async def _take(held: AsyncExitStack, *places: asyncio.Semaphore) -> None:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            for place in places:
                await held.enter_async_context(place)
    except TimeoutError:
        raise Unreachable("too many files are waiting") from None

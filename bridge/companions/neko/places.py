"""Keeps few sockets open, since each open session holds one of the server's threads.

A small server has 16, and needs them for everything else too. Once all are held it answers
nothing, not even a request to delete a character. So turns queue for a place, in the order in
which they came, and a socket stays open after its turn only until another needs its place.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Protocol
from weakref import WeakValueDictionary

from bridge.companions.errors import Unavailable
from bridge.core.ids import UserId

PLACES = 6
"""Two replicas still leave the server four threads."""
PLACES_PER_OWNER = 4
"""One owner's visitors can neither take every place, nor fill the queue for them."""


class Occupant(Protocol):
    async def give_way(self) -> None:
        """Close the socket, which is between turns."""


class Places:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._all = asyncio.Semaphore(PLACES)
        self._shares: WeakValueDictionary[UserId, asyncio.Semaphore] = WeakValueDictionary()
        self._busy: set[Occupant] = set()
        self._idle: list[Occupant] = []
        """The longest idle comes first."""

    @contextlib.asynccontextmanager
    async def turn(self, occupant: Occupant, owner: UserId) -> AsyncIterator[None]:
        share = self._shares.setdefault(owner, asyncio.Semaphore(PLACES_PER_OWNER))
        async with contextlib.AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(self._patience):
                    await stack.enter_async_context(share)
                    await stack.enter_async_context(self._all)
            except TimeoutError:
                raise Unavailable("every session is busy") from None
            self._busy.add(occupant)
            stack.callback(self._rest, occupant)
            if occupant in self._idle:
                self._idle.remove(occupant)
            elif len(self._busy) + len(self._idle) > PLACES:
                await self._idle.pop(0).give_way()
            yield

    def _rest(self, occupant: Occupant) -> None:
        self._busy.remove(occupant)
        self._idle.append(occupant)

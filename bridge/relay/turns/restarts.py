"""Turns that were in flight when the process ended. One of them may be what ended it.

Each restart that takes a turn up again is counted, until the turn gets somewhere. From the second,
such turns run one at a time, so that the one which kills the process takes no other with it.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from bridge.core.ids import RoomKey, TurnId
from bridge.core.turns import Turn
from bridge.store import Transaction

MOST_RESTARTS = 5
_WAIT_SECONDS = 60


class Restarts:
    def __init__(self) -> None:
        self._ours: dict[RoomKey, TurnId] = {}
        self._alone = asyncio.Lock()

    def of(self, turn: Turn | None) -> int:
        """How often it has been taken up in vain; 0 once this process has acted on it."""
        return turn.restarts if turn and self._ours.get(turn.room) != turn.id else 0

    async def note(self, tx: Transaction, turn: Turn, *, is_new: bool) -> None:
        """Call this before each act, so that a crash cannot hide it."""
        if not is_new and self._ours.get(turn.room) != turn.id:
            await tx.turns.record_restart(turn)
        self._ours[turn.room] = turn.id

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        """If the others take too long, it goes ahead beside them."""
        async with AsyncExitStack() as stack:
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_SECONDS):
                    await stack.enter_async_context(self._alone)
            yield

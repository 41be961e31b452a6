"""The one answer to "may this be sent now?", asked just before each event of a reply goes out."""

import asyncio

from bridge.core.clock import Clock
from bridge.core.conversations import Exchange
from bridge.core.decide import Decision, Proceed, Propose
from bridge.matrix.account import Account
from bridge.matrix.connection import SyncTimes
from bridge.matrix.errors import MatrixError
from bridge.relay.accounts.freshness import Freshness
from bridge.relay.turns.plan import Planner
from bridge.store import Database

_TYPING_SECONDS = 2
"""A visitor sees a reply typed for this long while it waits for a sync, and no longer."""


class NotNow(Exception):
    """The facts have changed, or cannot be had. The next plan says what becomes of the reply."""


class Gate:
    def __init__(
        self, database: Database, planner: Planner, freshness: Freshness, clock: Clock
    ) -> None:
        self._database = database
        self._planner = planner
        self._freshness = freshness
        self._clock = clock

    def heard(self, account: Account) -> SyncTimes:
        """How fresh the store is. A plan that is made in this transaction rests on that."""
        return self._freshness.heard(account)

    async def check(
        self, account: Account, exchange: Exchange, basis: SyncTimes | None = None
    ) -> None:
        """Raises `NotNow`. If the plan's `basis` is still fresh, the plan stands as it is."""
        room, roster = exchange.conversation.room, exchange.conversation.roster
        if not (basis and self._freshness.is_fresh(basis)):
            await self._refresh(account, exchange)
            if await self.outlook(account, exchange) != Proceed():
                raise NotNow
        # The room key has been shared with these members.
        if account.has_gap(room.id) or account.rosters.known(room.id) != roster:
            raise NotNow

    async def outlook(self, account: Account, exchange: Exchange) -> Decision | Propose:
        """What would become of the turn's reply, by what the store holds now."""
        known = exchange.conversation
        async with self._database.transaction() as tx:
            room = await tx.rooms.get(known.room.key) or known.room
            roster = account.rosters.known(room.id) or known.roster
            return await self._planner.outlook(tx, room, roster, exchange.turn, self._clock())

    async def _refresh(self, account: Account, exchange: Exchange) -> None:
        room = exchange.conversation.room.id
        typing = asyncio.get_running_loop().call_later(_TYPING_SECONDS, account.typing.stop, room)
        try:
            await self._freshness.refresh(account)
        except MatrixError:
            raise NotNow from None
        finally:
            typing.cancel()

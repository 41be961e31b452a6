"""The one answer to "may this be sent now?", asked just before each event of a reply goes out."""

import asyncio
from dataclasses import dataclass

from bridge.core.conversations import Conversation
from bridge.core.decide import Decision, Proceed, Propose
from bridge.matrix.account import Account
from bridge.matrix.errors import MatrixError
from bridge.matrix.sync_requests import SyncTimes
from bridge.relay.accounts.freshness import Freshness
from bridge.relay.turns.plan import Planner
from bridge.store import Database

_TYPING_SECONDS = 2
"""A visitor sees a reply typed for this long while it waits for a sync, and no longer."""


class NotNow(Exception):
    """The facts have changed, or cannot be had. The next plan says what becomes of the reply."""


@dataclass(frozen=True, slots=True)
class Gate:
    database: Database
    planner: Planner
    freshness: Freshness

    async def check(
        self, account: Account, conversation: Conversation, basis: SyncTimes | None = None
    ) -> None:
        """Raises `NotNow`. If the syncs behind the plan are still fresh, it stands as it is."""
        room = conversation.room.id
        if not (basis and self.freshness.is_fresh(basis)):
            typing = asyncio.get_running_loop().call_later(
                _TYPING_SECONDS, account.typing.stop, room
            )
            try:
                await self.freshness.refresh(account)
            except MatrixError:
                raise NotNow from None
            finally:
                typing.cancel()
            if await self.outlook(account, conversation) != Proceed():
                raise NotNow
        # The room key has been shared with these members.
        if account.has_gap(room) or account.rosters.known(room) != conversation.roster:
            raise NotNow

    async def outlook(self, account: Account, conversation: Conversation) -> Decision | Propose:
        """What would become of the open turn's reply, by what the store holds now."""
        assert conversation.turn, "a reply belongs to a turn"
        async with self.database.transaction() as tx:
            await tx.locks.rooms(conversation.room.key)
            roster = account.rosters.known(conversation.room.id) or conversation.roster
            return await self.planner.outlook(tx, conversation.turn, roster)

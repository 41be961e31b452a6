"""The relay, as the backends see it: the `Host` of `bridge.companions.protocol`."""

from collections.abc import Sequence

from bridge.companions.errors import Refused
from bridge.companions.protocol import Aside, Checkpoint, Seat, Tool, ToolCall, ToolResult
from bridge.core.limits import DAY
from bridge.relay.faults import Faults
from bridge.relay.notices import Notices
from bridge.store import Database
from bridge.texts import Phrase


class Hosting:
    tools: Sequence[Tool] = ()

    def __init__(self, database: Database, notices: Notices, faults: Faults) -> None:
        self._database = database
        self._notices = notices
        self._faults = faults

    async def use_tool(self, seat: Seat, call: ToolCall) -> ToolResult:
        return ToolResult(ok=False, text="There is no such tool.")

    async def load_checkpoint(self, seat: Seat) -> Checkpoint | None:
        async with self._database.transaction() as tx:
            stored = await tx.rooms.checkpoint(seat.conversation)
        return Checkpoint(stored) if stored else None

    async def save_checkpoint(self, seat: Seat, checkpoint: Checkpoint) -> None:
        async with self._database.transaction() as tx:
            owner = await tx.owners.get(seat.owner)
            if owner and owner.token == seat.token:  # A dismissed session has its last word here.
                await tx.rooms.save_checkpoint(seat.conversation, checkpoint)

    async def pass_to_owner(self, seat: Seat, aside: Aside) -> None:
        async with self._database.transaction() as tx:
            if await self._notices.is_news(tx, seat.owner, f"aside:{aside.id}", per=7 * DAY):
                heading = Phrase(f"aside.{aside.kind}", who=seat.visitor)
                await self._notices.quote(tx, seat.owner, heading, aside.text)

    async def report_refusal(self, seat: Seat, error: Refused) -> None:
        async with self._database.transaction() as tx:
            await self._faults.refused(tx, seat, error)

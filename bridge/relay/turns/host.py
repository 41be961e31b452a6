"""The relay, as the backends see it: the `Host` of `bridge.companions.protocol`."""

import hashlib
from dataclasses import dataclass

from bridge.companions.errors import Refused
from bridge.companions.protocol import Aside, Checkpoint, Seat
from bridge.core.limits import DAY
from bridge.core.turns import ToolCall, ToolResult
from bridge.relay import notices
from bridge.relay.tools import use_tool
from bridge.relay.turns.failures import record_refusal
from bridge.relay.turns.replies import render
from bridge.store import Database, Transaction
from bridge.texts import Phrase

_LONGEST_QUOTATION = 8000


@dataclass(frozen=True, slots=True)
class RelayHost:
    database: Database

    async def use_tool(self, seat: Seat, call: ToolCall) -> ToolResult:
        if all(tool.name != call.name for tool in seat.tools):
            return ToolResult(ok=False, text="There is no such tool.")
        async with self.database.transaction() as tx:
            await tx.locks.owner(seat.owner)
            room = await tx.rooms.get(seat.conversation)
            if room is None or not await _is_remembered(tx, seat):
                return ToolResult(ok=False, text="The owner cannot be reached.")
            return await use_tool(tx, room, call)

    async def load_checkpoint(self, seat: Seat) -> Checkpoint | None:
        async with self.database.transaction() as tx:
            stored = await tx.rooms.checkpoint(seat.conversation)
        return Checkpoint(stored) if stored else None

    async def save_checkpoint(self, seat: Seat, checkpoint: Checkpoint) -> None:
        async with self.database.transaction() as tx:
            await tx.locks.rooms(seat.conversation)
            if await _is_remembered(tx, seat):
                await tx.rooms.save_checkpoint(seat.conversation, checkpoint)

    async def pass_to_owner(self, seat: Seat, aside: Aside) -> None:
        async with self.database.transaction() as tx:
            language = await tx.language_of(seat.owner)
        heading = Phrase(f"aside.{aside.kind}", who=seat.visitor).plain(language)
        parts = await render(aside.text[:_LONGEST_QUOTATION], heading)
        # A backend's ids may be of any length.
        name = hashlib.sha256(ascii((seat.room, aside.id)).encode()).hexdigest()[:32]
        async with self.database.transaction() as tx:
            await tx.locks.rooms(seat.conversation)
            if await _is_remembered(tx, seat) and await notices.is_news(
                tx, seat.owner, f"aside:{name}", per=7 * DAY
            ):
                await tx.outbox.add_notice(seat.owner, parts, tx.now, room=seat.conversation)

    async def report_refusal(self, seat: Seat, error: Refused) -> None:
        async with self.database.transaction() as tx:
            await tx.locks.rooms(seat.conversation)
            await record_refusal(tx, seat, error)


async def _is_remembered(tx: Transaction, seat: Seat) -> bool:
    """False for the last word of a session that `!forget`, `!logout` or a new key has dismissed."""
    owner, chat = await tx.owners.get(seat.owner), seat.conversation
    if owner is None or owner.token != seat.token:
        return False
    return bool(await tx.turns.open_in(chat) or await tx.rooms.checkpoint(chat))

"""The relay, as the backends see it: the `Host` of `bridge.companions.protocol`."""

import hashlib
from dataclasses import dataclass

from bridge.companions.errors import Refused
from bridge.companions.protocol import ChatInfo, Checkpoint, ForOwner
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

    async def use_tool(self, chat: ChatInfo, call: ToolCall) -> ToolResult:
        if all(tool.name != call.name for tool in chat.tools):
            return ToolResult(ok=False, text="There is no such tool.")
        async with self.database.transaction() as tx:
            await tx.locks.owner(chat.owner)
            room = await tx.rooms.get(chat.conversation)
            if room is None or not await _is_remembered(tx, chat):
                return ToolResult(ok=False, text="The owner cannot be reached.")
            return await use_tool(tx, room, call)

    async def load_checkpoint(self, chat: ChatInfo) -> Checkpoint | None:
        async with self.database.transaction() as tx:
            stored = await tx.rooms.checkpoint(chat.conversation)
        return Checkpoint(stored) if stored else None

    async def save_checkpoint(self, chat: ChatInfo, checkpoint: Checkpoint) -> None:
        async with self.database.transaction() as tx:
            await tx.locks.rooms(chat.conversation)
            if await _is_remembered(tx, chat):
                await tx.rooms.save_checkpoint(chat.conversation, checkpoint)

    async def pass_to_owner(self, chat: ChatInfo, message: ForOwner) -> None:
        async with self.database.transaction() as tx:
            language = await tx.language_of(chat.owner)
        heading = Phrase(f"companion.{message.kind}", who=chat.visitor).plain(language)
        parts = await render(message.text[:_LONGEST_QUOTATION], heading)
        # A backend's ids may be of any length.
        name = hashlib.sha256(ascii((chat.room, message.id)).encode()).hexdigest()[:32]
        async with self.database.transaction() as tx:
            await tx.locks.rooms(chat.conversation)
            if await _is_remembered(tx, chat) and await notices.is_news(
                tx, chat.owner, f"aside:{name}", per=7 * DAY
            ):
                await notices.pass_on(tx, chat.owner, chat.conversation, message.kind, parts)

    async def report_refusal(self, chat: ChatInfo, error: Refused) -> None:
        async with self.database.transaction() as tx:
            await tx.locks.rooms(chat.conversation)
            await record_refusal(tx, chat, error)


async def _is_remembered(tx: Transaction, chat: ChatInfo) -> bool:
    """False for the last word of a session that `!forget`, `!logout` or a new key has dismissed."""
    owner, key = await tx.owners.get(chat.owner), chat.conversation
    if owner is None or owner.token != chat.token:
        return False
    return bool(await tx.turns.open_in(key) or await tx.rooms.checkpoint(key))

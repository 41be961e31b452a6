"""The relay, as the backends see it: the `Host` of `bridge.companions.protocol`."""

import hashlib
from dataclasses import dataclass

from bridge.companions.errors import Refused
from bridge.companions.protocol import ChatInfo, Checkpoint, ForOwner
from bridge.core.limits import DAY
from bridge.core.turns import ToolCall, ToolResult
from bridge.relay import notices
from bridge.relay.knowledge import Knowledge
from bridge.relay.turns.failures import record_refusal
from bridge.relay.turns.replies import render
from bridge.relay.turns.tool_calls import ToolCalls, is_remembered
from bridge.store import Database
from bridge.texts import Phrase

_LONGEST_QUOTATION = 8000


@dataclass(frozen=True, slots=True)
class RelayHost:
    database: Database
    knowledge: Knowledge

    async def use_tool(self, chat: ChatInfo, call: ToolCall) -> ToolResult:
        return await ToolCalls(self.database, self.knowledge).run(chat, call)

    async def load_checkpoint(self, chat: ChatInfo) -> Checkpoint | None:
        async with self.database.transaction() as tx:
            stored = await tx.rooms.checkpoint(chat.conversation)
        return Checkpoint(stored) if stored else None

    async def save_checkpoint(self, chat: ChatInfo, checkpoint: Checkpoint) -> None:
        async with self.database.transaction() as tx:
            await tx.locks.rooms(chat.conversation)
            if await is_remembered(tx, chat):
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
            if await is_remembered(tx, chat) and await notices.is_news(
                tx, chat.owner, f"aside:{name}", per=7 * DAY
            ):
                await notices.pass_on(tx, chat.owner, chat.conversation, message.kind, parts)

    async def report_refusal(self, chat: ChatInfo, error: Refused) -> None:
        async with self.database.transaction() as tx:
            await tx.locks.rooms(chat.conversation)
            await record_refusal(tx, chat, error)

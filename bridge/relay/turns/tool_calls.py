"""Running a tool that a companion has called.

[ may it? ] ─► read ─► [ may it still? act, and record the call ]
"""

import hashlib
from dataclasses import dataclass, replace

from bridge.companions.protocol import ChatInfo
from bridge.core.conversations import Conversation, Rehearsal
from bridge.core.turns import ToolCall, ToolResult, ToolUse
from bridge.relay.knowledge import Knowledge
from bridge.relay.tools import TOOLS
from bridge.relay.tools.definition import ToolDefinition, ToolRequest
from bridge.store import Database, Transaction

MOST_READS_PER_TURN = 4
_UNKNOWN = ToolResult(ok=False, text="There is no such tool.")
_UNREACHABLE = ToolResult(ok=False, text="The owner cannot be reached.")
_TOO_LATE = ToolResult(ok=False, text="This turn is over.", ends_turn=True)
_ENOUGH = ToolResult(ok=False, text="You have read enough for one reply. Answer now.")
_NOT_KEPT = "[The result is not kept. Call the tool again if you need it.]"
_REHEARSED = ToolResult(ok=True, text="Done. The owner may not see it at once.")


@dataclass(frozen=True, slots=True)
class ToolCalls:
    database: Database
    knowledge: Knowledge

    async def run(self, chat: ChatInfo, call: ToolCall) -> ToolResult:
        """A tool acts once. If its call comes again, as after a crash, it gets the first result."""
        if all(tool.name != call.name for tool in chat.tools):
            return _UNKNOWN
        tool = TOOLS[call.name]
        if chat.rehearsal:
            return await self._rehearse(tool, chat.rehearsal, call)
        # A backend's ids may be of any length.
        digest = hashlib.sha256(ascii((call.name, call.id)).encode()).hexdigest()[:32]
        call, found = replace(call, id=digest), None
        if tool.read:
            async with self.database.transaction() as tx:
                request = await self._request(tx, tool, chat, call)
            if isinstance(request, ToolResult):
                return request
            found = await tool.read(request)
        async with self.database.transaction() as tx:
            await tx.locks.owner(chat.owner)
            request = await self._request(tx, tool, chat, call)
            if isinstance(request, ToolResult):
                return request
            return await _finish(tx, tool, request, call, found)

    async def _request(
        self, tx: Transaction, tool: ToolDefinition, chat: ChatInfo, call: ToolCall
    ) -> ToolRequest | ToolResult:
        """A result, if the tool is not to run."""
        conversation = await tx.conversations.get(chat.conversation)
        if conversation is None or not await is_remembered(tx, chat):
            return _UNREACHABLE
        key, turn = chat.conversation, conversation.turn
        if tool.act and (earlier := await tx.tool_calls.earlier(key, call, turn)):
            return earlier.result
        if (turn and turn.is_redacted) or (tool.read and not turn):
            return _TOO_LATE
        if turn and not tool.act:
            uses = (await tx.tool_calls.of_turns(key, [turn.id])).get(turn.id, [])
            if _has_read_enough([use for use in uses if use.call.id != call.id]):
                return _ENOUGH
        notes = await tx.notes.heard_by(conversation.visitor, conversation.owner)
        return self._if_offered(tool, replace(conversation, notes=notes), call)

    def _if_offered(
        self, tool: ToolDefinition, conversation: Conversation, call: ToolCall
    ) -> ToolRequest | ToolResult:
        if not tool.is_offered(conversation):
            return _UNKNOWN
        return ToolRequest(conversation, call.arguments, self.database.clock(), self.knowledge)

    async def _rehearse(
        self, tool: ToolDefinition, rehearsal: Rehearsal, call: ToolCall
    ) -> ToolResult:
        request, result = self._if_offered(tool, rehearsal.conversation, call), _REHEARSED
        if isinstance(request, ToolResult):
            return request
        if not tool.act and _has_read_enough(rehearsal.uses):
            return _ENOUGH
        if tool.read:
            found = await tool.read(request)
            result = result if tool.act and found.ok else found
        result = replace(result, ends_turn=tool.description.ends_turn)
        rehearsal.uses.append(ToolUse(call, result))
        return result


async def _finish(
    tx: Transaction,
    tool: ToolDefinition,
    request: ToolRequest,
    call: ToolCall,
    found: ToolResult | None,
) -> ToolResult:
    room, turn = request.conversation.room.key, request.conversation.turn
    if tool.act and (found is None or found.ok):
        result = kept = await tool.act(tx, request)
    else:
        assert found, "a tool reads or acts"
        if tool.act:  # Its refusal may not last, so a repeat is to ask again.
            return found
        result, kept = found, ToolResult(found.ok, _NOT_KEPT)
        await tx.turns.record_notes(room, found.notes)
    message = await tx.inbox.last_asked(room)
    await tx.tool_calls.add(room, turn.id if turn else None, message, ToolUse(call, kept), tx.now)
    return result


def _has_read_enough(uses: list[ToolUse]) -> bool:
    return sum(not TOOLS[use.call.name].act for use in uses) >= MOST_READS_PER_TURN


async def is_remembered(tx: Transaction, chat: ChatInfo) -> bool:
    """False for the last word of a session that `!forget`, `!logout` or a new key has dismissed."""
    owner, key = await tx.owners.get(chat.owner), chat.conversation
    if owner is None or owner.token != chat.token:
        return False
    return bool(await tx.turns.open_in(key) or await tx.rooms.checkpoint(key))

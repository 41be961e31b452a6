"""The tools that a companion may use. Each has a file, and a place in `TOOLS`."""

import hashlib
from dataclasses import replace

from bridge.companions.protocol import Tool
from bridge.core.conversations import Conversation
from bridge.core.rooms import Room
from bridge.core.turns import ToolCall, ToolResult, ToolUse
from bridge.relay.tools import notify_owner
from bridge.relay.tools.definition import ToolRequest
from bridge.store import Transaction

TOOLS = {tool.description.name: tool for tool in (notify_owner.TOOL,)}


def tools_for(conversation: Conversation) -> tuple[Tool, ...]:
    return tuple(tool.description for tool in TOOLS.values() if tool.is_offered(conversation))


async def use_tool(tx: Transaction, room: Room, call: ToolCall) -> ToolResult:
    """A call is made once. If it comes again, as after a crash, it gets the first result."""
    # A backend's ids may be of any length.
    call = replace(call, id=hashlib.sha256(ascii((call.name, call.id)).encode()).hexdigest()[:32])
    turn = open_turn.id if (open_turn := await tx.turns.open_in(room.key)) else None
    if earlier := await tx.tool_calls.earlier(room.key, call, turn):
        return earlier.result
    message = await tx.inbox.last_asked(room.key)
    result = await TOOLS[call.name].run(tx, ToolRequest(room, message, call.arguments))
    await tx.tool_calls.add(room.key, turn, message, ToolUse(call, result), tx.now)
    return result

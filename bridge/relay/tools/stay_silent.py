"""The companion lets a message pass that needs no reply."""

import re

from bridge.companions.protocol import Tool
from bridge.core.conversations import Conversation
from bridge.core.decide import needs_approval
from bridge.core.reasons import Reason
from bridge.core.turns import Cause, ToolResult
from bridge.relay.tools.definition import ToolDefinition, ToolRequest, parameters
from bridge.relay.turns.finish import finish_turn
from bridge.store import Transaction

NAME = "stay_silent"
_QUESTION = re.compile(r"[?？﹖¿؟⁇⁈⁉❓❔]|[吗嗎]")
"""Chinese often asks with a particle, and no mark."""


def is_offered(conversation: Conversation) -> bool:
    turn, messages = conversation.turn, conversation.messages
    if turn is None or turn.has_reply or turn.cause is Cause.SPEECH:
        return False
    if needs_approval(turn, conversation):
        return False
    return bool(messages) and not any(each.card or _QUESTION.search(each.text) for each in messages)


async def stay_silent(tx: Transaction, request: ToolRequest) -> ToolResult:
    await finish_turn(tx, request.conversation, Reason.SILENT)
    return ToolResult(ok=True, text="Nothing will be sent.", ends_turn=True)


TOOL = ToolDefinition(
    Tool(
        NAME,
        'Send no reply. Use it only when the message needs none, such as "ok", "thanks" or "lol".',
        parameters(),
        ends_turn=True,
    ),
    is_offered,
    act=stay_silent,
)

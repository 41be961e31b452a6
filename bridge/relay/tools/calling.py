"""What the tools that ring for the owner share."""

from bridge.core.cards import Card, CardKind
from bridge.core.limits import HOUR
from bridge.relay.tools.definition import ToolRequest
from bridge.store import Transaction

CALLS_PER_CHAT_PER_HOUR = 3
CALLS_PER_OWNER_PER_HOUR = 20


async def card_for_owner(
    tx: Transaction, request: ToolRequest, tool: str, kind: CardKind, text: str
) -> Card | None:
    """None if that tool has rung too often. The caller shows the card."""
    room = request.conversation.room
    recent = await tx.tool_calls.counts(room.person, tool, since=tx.now - HOUR)
    if (
        recent.get(room.key, 0) >= CALLS_PER_CHAT_PER_HOUR
        or sum(recent.values()) >= CALLS_PER_OWNER_PER_HOUR
    ):
        return None
    if (message := await tx.inbox.last_asked(room.key)) is not None:
        await tx.inbox.mark_called_for_owner(message)
    return await tx.cards.add(kind, room, request.conversation.turn, tx.now, text)

"""The companion calls for its owner, with a note."""

from collections.abc import Mapping

from bridge.companions.protocol import Tool
from bridge.core.limits import HOUR, clip
from bridge.core.turns import ToolResult
from bridge.relay import notices
from bridge.relay.tools.definition import ToolDefinition, ToolRequest
from bridge.store import Transaction
from bridge.texts import Phrase, Quotation

NAME = "notify_owner"
CALLS_PER_CHAT_PER_HOUR = 3
CALLS_PER_OWNER_PER_HOUR = 20
_LONGEST_NOTE = 1000


async def notify_owner(tx: Transaction, request: ToolRequest) -> ToolResult:
    room, note = request.room, note_in(request.arguments)
    if not note:
        return ToolResult(ok=False, text="Give a note.")
    recent = await tx.tool_calls.counts(room.person, NAME, since=tx.now - HOUR)
    if (
        recent.get(room.key, 0) >= CALLS_PER_CHAT_PER_HOUR
        or sum(recent.values()) >= CALLS_PER_OWNER_PER_HOUR
    ):
        return ToolResult(ok=False, text="Not sent: the owner was notified too often.")
    if request.message is not None:
        await tx.inbox.mark_called_for_owner(request.message)
    news = Phrase("companion.call", who=notices.visitor_link(room), note=Quotation(note))
    await notices.tell(tx, room.person, news, chat=room.key)
    return ToolResult(ok=True, text="The owner has been notified. They may not see it at once.")


def note_in(arguments: Mapping[str, object]) -> str:
    """Models do not always keep to the schema's name for the one argument."""
    texts = (each for each in (arguments.get("note"), *arguments.values()) if isinstance(each, str))
    return clip(next(filter(None, map(str.strip, texts)), ""), _LONGEST_NOTE)


TOOL = ToolDefinition(
    Tool(
        NAME,
        "Send the person you represent a private notification. Use it when the visitor needs them "
        "personally or urgently, or asks you to pass a message on. It does not bring back an "
        "answer.",
        {
            "type": "object",
            "properties": {"note": {"type": "string", "description": "What they need to know."}},
            "required": ["note"],
        },
    ),
    notify_owner,
)

"""The companion calls for its owner, with a note."""

from bridge.companions.protocol import Tool
from bridge.core.cards import CardKind
from bridge.core.turns import ToolResult
from bridge.relay import notices
from bridge.relay.tools.calling import card_for_owner
from bridge.relay.tools.definition import ToolDefinition, ToolRequest, parameters
from bridge.store import Transaction
from bridge.texts import Phrase, Quotation

NAME = "notify_owner"


async def notify_owner(tx: Transaction, request: ToolRequest) -> ToolResult:
    room, note = request.conversation.room, request.text("note")
    if not note:
        return ToolResult(ok=False, text="Give a note.")
    card = await card_for_owner(tx, request, NAME, CardKind.NOTIFICATION, note)
    if card is None:
        return ToolResult(ok=False, text="Not sent: the owner was notified too often.")
    news = Phrase("companion.call", who=notices.visitor_link(room), note=Quotation(note))
    await notices.tell(tx, room.person, news, card.id)
    return ToolResult(ok=True, text="The owner has been notified. They may not see it at once.")


TOOL = ToolDefinition(
    Tool(
        NAME,
        "Send the person you represent a private notification. Use it when the visitor needs them "
        "personally or urgently, or asks you to pass a message on. It does not bring back an "
        "answer.",
        parameters(note="What they need to know."),
    ),
    act=notify_owner,
)

"""The companion asks its owner something. Their answer starts a turn of its own."""

from bridge.companions.protocol import Tool
from bridge.core.cards import Approval, CardKind
from bridge.core.conversations import from_visitor
from bridge.core.turns import ToolResult
from bridge.relay import notices
from bridge.relay.notices.drafts import quotation
from bridge.relay.tools.calling import card_for_owner
from bridge.relay.tools.definition import ToolDefinition, ToolRequest, parameters
from bridge.store import Transaction
from bridge.texts import Phrase, Quotation, lines

NAME = "ask_owner"
MOST_OPEN_QUESTIONS = 5
"""In one chat."""
_ASKED = ToolResult(
    ok=True,
    text="The owner has been asked, and may take days. Tell the visitor that you will write again "
    "once you know. Do not guess the answer.",
)


async def ask_owner(tx: Transaction, request: ToolRequest) -> ToolResult:
    room, question = request.conversation.room, request.text("question")
    if not question:
        return ToolResult(ok=False, text="Give a question.")
    cards = await tx.cards.open_in(room.key, CardKind.QUESTION)
    asked = [card.text for card in cards if card.approval is Approval.PENDING]
    if question in asked:
        return _ASKED
    if len(asked) >= MOST_OPEN_QUESTIONS or not (
        card := await card_for_owner(tx, request, NAME, CardKind.QUESTION, question)
    ):
        return ToolResult(ok=False, text="Not asked: the owner was asked too often.")
    who, messages = notices.visitor_link(room), from_visitor(request.conversation.messages)
    shown = Phrase("question.shown", who=who, question=Quotation(question), number=card.number)
    # The owner answers the visitor, so they see what was really written.
    said = [quotation(room, messages)] if messages else []
    await notices.tell(tx, room.person, lines(*said, shown), card.id)
    return _ASKED


TOOL = ToolDefinition(
    Tool(
        NAME,
        "Ask the person you represent a question that only they can answer or decide. Their "
        "answer comes later, and you then tell the visitor.",
        parameters(question="The whole question, in the visitor's language."),
    ),
    is_offered=lambda conversation: bool(conversation.messages),
    act=ask_owner,
)

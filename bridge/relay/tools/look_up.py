"""The companion searches the notes that this visitor may hear."""

from bridge.companions.protocol import Tool
from bridge.core.briefing import worded_passage
from bridge.core.turns import ToolResult
from bridge.relay.tools.definition import LONGEST_RESULT, ToolDefinition, ToolRequest, parameters

_NO_QUERY = ToolResult(ok=False, text="Give a query: a few words to search for.")
_NOTHING = ToolResult(
    ok=True, text="No note matches. Try other words, or another language. Do not guess."
)


async def look_up(request: ToolRequest) -> ToolResult:
    if not (query := request.text("query")):
        return _NO_QUERY
    owner, notes = request.conversation.room.person, request.conversation.notes
    if not (found := await request.knowledge.notes.look_up(owner, notes, query, LONGEST_RESULT)):
        return _NOTHING
    text = "\n".join(map(worded_passage, found))[:LONGEST_RESULT]
    return ToolResult(ok=True, text=text, notes=frozenset(each.note.number for each in found))


TOOL = ToolDefinition(
    Tool(
        "look_up",
        "Search the owner's notes and documents, and get the passages that match best.",
        parameters(query="A few keywords with their synonyms, in the language of the notes."),
    ),
    lambda conversation: bool(conversation.notes),
    read=look_up,
)

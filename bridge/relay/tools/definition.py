"""What a tool is, and what it has to work with."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from bridge.companions.protocol import Tool
from bridge.core.conversations import Conversation
from bridge.core.limits import clip
from bridge.core.turns import ToolResult
from bridge.relay.knowledge import Knowledge
from bridge.store import Transaction

LONGEST_RESULT = 1800
"""In characters, for a tool that reads. A request has room for a few of them."""
_LONGEST_TEXT = 1000


@dataclass(frozen=True, slots=True)
class ToolRequest:
    conversation: Conversation
    """As it stands now, with its notes and without its roster."""
    arguments: Mapping[str, object] = field(repr=False)
    now: datetime
    knowledge: Knowledge

    def text(self, name: str) -> str:
        """A tool's only argument. Models do not always keep to the schema's name for it."""
        return text_in(self.arguments, name)


@dataclass(frozen=True, slots=True)
class ToolDefinition:
    description: Tool
    is_offered: Callable[[Conversation], bool] = lambda _: True
    """Asked before each turn, and again at each call."""
    read: Callable[[ToolRequest], Awaitable[ToolResult]] | None = None
    """It runs first, outside any transaction, and changes nothing. Its result is never stored."""
    act: Callable[[Transaction, ToolRequest], Awaitable[ToolResult]] | None = None
    """It runs once, unless `read` has refused. It holds the owner's lock, and commits with the
    record of the call."""


def text_in(arguments: Mapping[str, object], name: str) -> str:
    texts = (each for each in (arguments.get(name), *arguments.values()) if isinstance(each, str))
    return clip(next(filter(None, map(str.strip, texts)), ""), _LONGEST_TEXT)


def parameters(**descriptions: str) -> Mapping[str, object]:
    """The schema of arguments that are all text, and all required."""
    texts = {name: {"type": "string", "description": it} for name, it in descriptions.items()}
    return {"type": "object", "properties": texts, "required": list(descriptions)}

"""What a tool is, and what it has to work with."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from bridge.companions.protocol import Tool
from bridge.core.conversations import Conversation
from bridge.core.rooms import Room
from bridge.core.turns import ToolResult
from bridge.store import Transaction


@dataclass(frozen=True, slots=True)
class ToolRequest:
    room: Room
    message: int | None
    """The number in the inbox of the message that led to it."""
    arguments: Mapping[str, object] = field(repr=False)


@dataclass(frozen=True, slots=True)
class ToolDefinition:
    description: Tool
    run: Callable[[Transaction, ToolRequest], Awaitable[ToolResult]]
    """It commits with the record of the call, and holds the owner's lock."""
    is_offered: Callable[[Conversation], bool] = lambda _: True
    """Asked before each turn."""

"""A stand-in for Pouchy's companion API: a real HTTP server with scripted replies."""

from bridge.demo.pouchy.script import (
    Attachment,
    Blocked,
    Failed,
    Outcome,
    Rich,
    ToolAnswer,
    ToolUse,
    Turn,
    echo,
)
from bridge.demo.pouchy.settings import ALL_SCOPES, Settings
from bridge.demo.pouchy.simulator import Simulator

__all__ = [
    "ALL_SCOPES",
    "Attachment",
    "Blocked",
    "Failed",
    "Outcome",
    "Rich",
    "Settings",
    "Simulator",
    "ToolAnswer",
    "ToolUse",
    "Turn",
    "echo",
]

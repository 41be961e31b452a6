"""A stand-in for Pouchy's companion API: a real HTTP server with scripted replies."""

from bridge.demo.pouchy.script import Blocked, Failed, Outcome, ToolAnswer, ToolUse, Turn, echo
from bridge.demo.pouchy.settings import ALL_SCOPES, Settings
from bridge.demo.pouchy.simulator import Simulator

__all__ = [
    "ALL_SCOPES",
    "Blocked",
    "Failed",
    "Outcome",
    "Settings",
    "Simulator",
    "ToolAnswer",
    "ToolUse",
    "Turn",
    "echo",
]

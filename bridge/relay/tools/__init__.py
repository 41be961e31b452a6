"""The tools that a companion may use. Each has a file, and a place in `TOOLS`."""

from bridge.companions.protocol import Tool
from bridge.core.conversations import Conversation
from bridge.relay.tools import (
    ask_owner,
    free_times,
    look_up,
    notify_owner,
    propose_meeting,
    stay_silent,
)

# Providers cache the beginning of a request, so the one that comes and goes most is the last.
TOOLS = {
    tool.description.name: tool
    for tool in (
        notify_owner.TOOL,
        ask_owner.TOOL,
        free_times.TOOL,
        propose_meeting.TOOL,
        look_up.TOOL,
        stay_silent.TOOL,
    )
}


def tools_for(conversation: Conversation) -> tuple[Tool, ...]:
    return tuple(tool.description for tool in TOOLS.values() if tool.is_offered(conversation))

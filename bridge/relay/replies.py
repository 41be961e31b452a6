"""Making the events of a reply: labelled for people, and marked for machines."""

import asyncio
from collections.abc import Sequence
from typing import Any

from bridge.core.conversations import Waiting
from bridge.core.events import ANSWERS, ON_BEHALF_OF
from bridge.core.ids import UserId
from bridge.matrix.render import render_reply

Parts = list[dict[str, Any]]


async def render(text: str, label: str) -> Parts:
    """In a thread, and never within a transaction: contrived Markdown can take seconds."""
    return await asyncio.to_thread(render_reply, text, label)


def marked(parts: Parts, owner: UserId, answered: Sequence[Waiting]) -> Parts:
    marks = {ON_BEHALF_OF: owner, ANSWERS: [message.event for message in answered]}
    return [part | marks for part in parts]

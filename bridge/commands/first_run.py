"""The first run."""

from bridge.commands.request import Request
from bridge.texts import Phrase


async def start(request: Request) -> Phrase:
    raise NotImplementedError

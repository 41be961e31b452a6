"""Groups of people."""

from bridge.commands.request import Request
from bridge.texts import Phrase


async def circle(request: Request) -> Phrase:
    raise NotImplementedError

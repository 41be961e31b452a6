"""The calendar."""

from bridge.commands.request import Request
from bridge.texts import Phrase


async def calendar(request: Request) -> Phrase:
    raise NotImplementedError


def holds_an_address(request: Request) -> bool:
    raise NotImplementedError

"""Trying a reply out."""

from bridge.commands.request import Request
from bridge.texts import Phrase


async def try_out(request: Request) -> Phrase:
    raise NotImplementedError

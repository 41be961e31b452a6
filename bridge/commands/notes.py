"""Notes, and who may hear them."""

from bridge.commands.request import Request
from bridge.core.cards import Card
from bridge.texts import Phrase


async def note(request: Request) -> Phrase:
    raise NotImplementedError


async def notes(request: Request) -> Phrase:
    raise NotImplementedError


async def unnote(request: Request) -> Phrase:
    raise NotImplementedError


async def keep_offered(request: Request, card: Card) -> Phrase:
    raise NotImplementedError


async def reply_to_offer(request: Request, card: Card) -> Phrase:
    raise NotImplementedError

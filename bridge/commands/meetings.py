"""Meetings."""

from bridge.commands.request import Request
from bridge.core.cards import Card
from bridge.texts import Phrase


async def confirm(request: Request, card: Card) -> Phrase:
    raise NotImplementedError


async def decline(request: Request, card: Card) -> Phrase:
    raise NotImplementedError


async def reply_to_proposal(request: Request, card: Card) -> Phrase:
    raise NotImplementedError

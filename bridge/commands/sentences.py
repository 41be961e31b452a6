"""Sentences in place of commands."""

from bridge.commands.request import Request
from bridge.core.cards import Card
from bridge.texts import Phrase


async def run_commands(request: Request, card: Card) -> Phrase:
    raise NotImplementedError


async def reply_to_commands(request: Request, card: Card) -> Phrase:
    raise NotImplementedError

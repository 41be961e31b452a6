"""Rationing the answers to words that are no command, so that two bots cannot talk for ever."""

from datetime import datetime, timedelta

from bridge.commands.request import Command, Request
from bridge.core.ids import UserId
from bridge.store import Transaction
from bridge.texts import Phrase, lines

MOST_SMALL_TALK = 10
"""So many answers in a row, with no command between. More would keep up a loop with another bot."""
_ONE_MORE_AFTER = timedelta(minutes=5)
_SMALL_TALK = "small talk"


async def small_talk(request: Request, answer_with: Command) -> Phrase | None:
    """The answer to anything that is no command. The last one before a silence says so."""
    async with request:  # Which ends its transaction, since the answer may wait for a model.
        if (await _after_one_more(request))[0] < 0:
            return None
    answer = await answer_with(request)
    left, rested_at = await _after_one_more(request)
    await (await request.transaction()).told.remember(request.sender, _SMALL_TALK, rested_at)
    return answer if left >= 1 else lines(*filter(None, [answer]), Phrase("greeting.enough"))


async def _after_one_more(request: Request) -> tuple[float, datetime]:
    """How many answers would be left, and when all would be there again."""
    tx, now = await request.transaction(), request.now
    rested_at = max(await tx.told.until(request.sender, _SMALL_TALK) or now, now) + _ONE_MORE_AFTER
    return MOST_SMALL_TALK - (rested_at - now) / _ONE_MORE_AFTER, rested_at


async def renew_small_talk(tx: Transaction, person: UserId) -> None:
    await tx.told.forget(person, _SMALL_TALK)

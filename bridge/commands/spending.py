"""A command's own request to a model. It is limited, and counted, as a turn is."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bridge.commands.request import Deferred, Refusal, Request
from bridge.companions.errors import CompanionError
from bridge.core.spending import Meter, Spender, Totals, month_of
from bridge.relay.budgets import describe_limit, spender_for, tell_of_limits, what_stops_a_turn
from bridge.texts import Phrase


@asynccontextmanager
async def asking_a_model(request: Request, backend: str, own_key: str) -> AsyncIterator[Meter]:
    """Enter it outside the request's transaction."""
    if not request.said.is_slow:
        raise Deferred
    config = request.services.config
    spender = spender_for(config, request.owner.id, backend, own_key)
    month, meter, failure = await _count(request, spender), Meter(), None
    try:
        yield meter
    except CompanionError as error:
        meter.note_failure(may_be_billed=error.may_be_billed)
        failure = error
    async with request.services.database.transaction() as tx:
        await tx.ledger.add(month, spender, meter.correction)
        await tell_of_limits(tx, config, spender)
    if failure:
        raise failure


async def _count(request: Request, spender: Spender) -> str:
    """Before it is made, so that a crash cannot hide it. Gives the month that it counts in."""
    config, owner = request.services.config, spender.owner
    limit = config.limits.of(owner).turns_per_owner_per_day
    async with request.services.database.transaction() as tx:
        await tx.locks.count(owner)
        if reached := await what_stops_a_turn(tx, config, spender):
            raise Refusal(Phrase("usage.refused", state=describe_limit(reached)))
        if (await tx.turns.usage(owner, None, tx.now)).owner_day >= limit:
            raise Refusal(Phrase("command.over_limit", limit=limit))
        await tx.turns.count_request(owner, tx.now)
        await tx.ledger.add(month := month_of(tx.now), spender, Totals(turns=1))
    return month

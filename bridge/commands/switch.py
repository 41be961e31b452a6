"""Turning the answers on and off."""

from bridge.commands.pausing import describe_pause
from bridge.commands.request import Request
from bridge.core.reasons import Reason
from bridge.relay.notices import LEFT
from bridge.relay.turns.failures import fault_phrase
from bridge.texts import Phrase, lines


async def on(request: Request) -> Phrase:
    owner = request.owner
    # A quota comes back and a backend is mended; only a new token mends a token.
    lasting = owner.fault if owner.fault in (Reason.BAD_TOKEN, Reason.MISSING_SCOPE) else None
    tx = await request.transaction()
    await tx.owners.change(owner.id, is_on=True, fault=lasting)
    await tx.rooms.lift_pauses(owner.id, Reason.LOOP)
    await tx.told.forget(owner.id, LEFT)
    fault = owner.fault if lasting or owner.fault is Reason.BACKEND_MOVED else None
    told = [fault_phrase(fault)] if fault else []
    return lines(Phrase("switch.on"), *told, *describe_pause(owner.rules, request.now))


async def off(request: Request) -> Phrase:
    owner = request.owner
    tx = await request.transaction()
    await tx.owners.change(owner.id, is_on=False)
    return Phrase("switch.off")

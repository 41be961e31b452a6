"""Turning the answers on and off."""

from bridge.commands.request import Request
from bridge.core.reasons import Reason
from bridge.relay.faults import fault_phrase
from bridge.relay.notices import LEFT
from bridge.texts import Phrase, lines


async def on(request: Request) -> Phrase:
    owner = request.owner
    # A quota comes back and a backend is mended; only a new token mends a token.
    lasting = owner.fault if owner.fault in (Reason.BAD_TOKEN, Reason.MISSING_SCOPE) else None
    tx = await request.transaction()
    await tx.owners.change(owner.id, is_on=True, fault=lasting)
    await tx.rooms.lift_pauses(owner.id, Reason.LOOP)
    await tx.told.forget(owner.id, LEFT)
    return lines(Phrase("switch.on"), fault_phrase(lasting)) if lasting else Phrase("switch.on")


async def off(request: Request) -> Phrase:
    owner = request.owner
    tx = await request.transaction()
    await tx.owners.change(owner.id, is_on=False)
    return Phrase("switch.off")

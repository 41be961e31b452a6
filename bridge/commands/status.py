"""How things stand for an owner."""

from bridge.commands.request import Request
from bridge.core.rooms import Presence, Role
from bridge.relay.faults import fault_phrase
from bridge.relay.notices import visitor_link
from bridge.texts import Phrase, lines

_MOST_LISTED = 20


async def status(request: Request) -> Phrase:
    owner = request.owner
    tx = await request.transaction()
    rooms = await tx.rooms.of(owner.id, Role.CONVERSATION)
    rooms = [room for room in rooms if room.presence is Presence.PRESENT]
    waiting = await tx.inbox.waiting_for(owner.id)
    usage = await tx.turns.usage(owner.id, None, request.now)
    limit = request.services.config.limits.turns_per_owner_per_day
    paused = [Phrase("status.paused", who=visitor_link(room)) for room in rooms if room.pause]
    return lines(
        Phrase("status.on", backend=owner.backend) if owner.is_on else Phrase("status.off"),
        *([fault_phrase(owner.fault)] if owner.fault else []),
        Phrase("status.chats", chats=len(rooms), waiting=sum(waiting.values())),
        Phrase("status.usage", used=usage.owner_day, limit=limit),
        *paused[:_MOST_LISTED],
    )

"""How things stand for an owner."""

from bridge.commands.request import Request
from bridge.core.conversations import Owner
from bridge.core.devices import Trust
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
        *_link(owner, await tx.accounts.trust(owner.id)),
        Phrase("status.chats", chats=len(rooms), waiting=sum(waiting.values())),
        Phrase("status.usage", used=usage.owner_day, limit=limit),
        *paused[:_MOST_LISTED],
    )


def _link(owner: Owner, trust: Trust | None) -> list[Phrase]:
    if trust is None:
        return [Phrase("status.unlinked")]
    return [
        Phrase("status.unsigned") if trust is Trust.UNSIGNED else Phrase("status.linked"),
        Phrase("strangers.on") if owner.answers_strangers else Phrase("strangers.off"),
        Phrase("bridged.on") if owner.answers_bridged else Phrase("bridged.off"),
    ]

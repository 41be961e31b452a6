"""What becomes of a room that the homeserver will not let us read."""

from uuid import uuid4

from bridge.core.conversations import Owner
from bridge.core.events import Message
from bridge.core.ids import EventId
from bridge.core.lanes import ConversationLane
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room
from bridge.relay import notices
from bridge.relay.notices.cards import close_cards_in
from bridge.store import Transaction
from bridge.texts import Phrase


async def report_stuck(tx: Transaction, room: Room) -> None:
    """Nothing is lost so far, and reading goes on."""
    if room.role is Role.CONTROL:
        phrase = Phrase("gap.control_stuck")
    elif room.role is not Role.ABANDONED and await tx.owners.get(room.person):
        link = notices.visitor_link(room) if room.visitor else notices.room_link(room)
        phrase = Phrase("gap.stuck", room=link)
    else:
        return
    await notices.tell_once(tx, room.person, f"stuck:{room.key}", phrase)


async def report_loss(tx: Transaction, room: Room, owner: Owner | None) -> None:
    """What has been given up may have been the owner's "no", so it counts as one."""
    if room.role is Role.UNDECIDED and room.presence is Presence.PRESENT:
        await notices.tell(tx, room.person, Phrase("gap.lost", room=notices.room_link(room)))
    elif room.role is Role.CONTROL:
        await notices.tell(tx, room.person, Phrase("gap.control_lost"))
        if owner and owner.is_on:  # It is queued, so that no earlier command can undo it.
            stop = Message(EventId(f"$gap-{uuid4().hex}"), room.person, "!stop", tx.now)
            await tx.commands.add(room.key, stop)
    elif room.role is Role.CONVERSATION and owner:
        while waiting := await tx.inbox.waiting(room.key):
            await tx.inbox.finish(room.key, [each.event for each in waiting], Reason.GAP, tx.now)
        tx.wake(ConversationLane(room.key))
        await close_cards_in(tx, room, Reason.GAP)
        await notices.report(tx, room, Reason.GAP, occasion=tx.now.isoformat())

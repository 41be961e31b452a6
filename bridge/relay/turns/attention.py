"""Telling an owner of messages that their own client may not point out.

A chat in which their linked account has spoken looks read. A chat with the bot in it has three
members, so it notifies as a group does, which for many people is on mentions only.
"""

from bridge.core.limits import HOUR
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.relay import notices
from bridge.relay.notices import visitor_link
from bridge.store import Transaction
from bridge.texts import Phrase


async def answered(tx: Transaction, room: Room) -> Room:
    if room.is_linked:
        room = await tx.rooms.change(room, unread_since=tx.now)
        news = Phrase("room.answered", who=visitor_link(room))
    else:
        news = Phrase("room.answered_by_bot", who=visitor_link(room))
    await notices.tell_once(tx, room.person, f"answered:{room.key}", news, HOUR)
    return room


async def unanswered(tx: Transaction, room: Room, reason: Reason) -> None:
    """Where the companion stands back because it counts on the owner to answer."""
    if room.is_linked:
        return
    if reason is Reason.TAKEOVER:
        news = Phrase("room.taken_over", who=visitor_link(room))
    elif reason is Reason.GRACE:
        news = Phrase("room.in_grace", who=visitor_link(room))
    else:
        return
    await notices.tell_once(tx, room.person, f"{reason}:{room.key}", news, HOUR)

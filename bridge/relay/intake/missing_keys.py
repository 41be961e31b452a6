"""Telling a person why a message cannot be decrypted."""

from bridge.core.events import Locked
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.relay import notices
from bridge.store import Transaction
from bridge.texts import Phrase


async def report_unreadable(tx: Transaction, room: Room, locked: Locked) -> None:
    """A visitor's message is now the owner's to answer, even if its key comes after all."""
    if locked.withheld is None:
        await notices.report(tx, room, Reason.UNREADABLE, locked.key)
        return
    phrase = Phrase(f"withheld.{locked.withheld}", who=notices.visitor_link(room))
    topic = f"{notices.LEFT}{room.key}:{Reason.UNREADABLE}:{locked.withheld}"
    await notices.tell_once(tx, room.person, topic, phrase)


async def explain_withheld_command(tx: Transaction, room: Room, locked: Locked) -> None:
    """Sending it again would not help."""
    if locked.withheld and locked.is_overdue:
        phrase = Phrase(f"withheld_by_you.{locked.withheld}")
        await notices.tell_once(tx, room.person, f"withheld:{room.key}:{locked.withheld}", phrase)

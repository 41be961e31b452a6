"""Taking something back from those who could hear it.

No tool's result that quotes a note or the calendar is stored. But a reply may repeat either, and so
may every reply after that. So all of those leave the history, and one that is unsent is made anew.
"""

from collections.abc import Callable
from datetime import UTC, datetime

from bridge.core.audience import may_hear
from bridge.core.clock import CLOCK_SLACK
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.notes import Note
from bridge.core.rooms import Role
from bridge.core.rules import Rules
from bridge.store import Transaction

_EVER = datetime.fromtimestamp(0, UTC)


async def revoke_note(tx: Transaction, owner: Owner, note: Note) -> None:
    """The caller holds the owner's lock, as for the next function."""

    def lost(visitor: UserId) -> list[datetime]:
        return [note.created_at] if may_hear(visitor, note.audience, owner.rules.circles) else []

    await _revoke(tx, owner.id, lost)


async def revoke_by_rules(tx: Transaction, owner: Owner, new: Rules) -> None:
    """From whoever a new circle, or a new audience of the calendar, leaves out."""
    old = owner.rules
    if (old.circles, old.calendar_audience) == (new.circles, new.calendar_audience):
        return
    notes = [note for note in await tx.notes.of(owner.id) if note.audience.circles]
    changes = {(note.audience, note.audience): note.created_at for note in reversed(notes)}
    changes[old.calendar_audience, new.calendar_audience] = _EVER

    def lost(visitor: UserId) -> list[datetime]:
        return [
            since
            for (before, after), since in changes.items()
            if may_hear(visitor, before, old.circles) and not may_hear(visitor, after, new.circles)
        ]

    await _revoke(tx, owner.id, lost)


async def _revoke(tx: Transaction, owner: UserId, lost: Callable[[UserId], list[datetime]]) -> None:
    """`lost` gives, for each thing that a visitor loses, since when it may have been heard."""
    for room in await tx.rooms.of(owner, Role.CONVERSATION):
        if room.visitor and (moments := lost(room.visitor)):
            await tx.transcripts.withhold_replies_since(room.key, min(moments) - CLOCK_SLACK)

"""Taking something back from those who could hear it.

No tool's result that quotes a note or the calendar is stored. But a reply may repeat either, and so
may every reply after that. So all of those leave the history, and one that is unsent is made anew.
"""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from bridge.core.audience import Audience, may_hear
from bridge.core.clock import CLOCK_SLACK
from bridge.core.conversations import Owner
from bridge.core.notes import Note
from bridge.core.rooms import Role
from bridge.core.rules import Rules
from bridge.store import Transaction

_EVER = datetime.fromtimestamp(0, UTC)


async def revoke_notes(tx: Transaction, owner: Owner, notes: Sequence[Note]) -> None:
    """They come oldest first. The caller holds the owner's lock, as for the next function."""
    changes = {(note.audience, Audience()): note.created_at for note in reversed(notes)}
    await _revoke(tx, owner, owner.rules, changes)


async def revoke_by_rules(tx: Transaction, owner: Owner, new: Rules) -> None:
    """From whoever a new circle, or a new audience of the calendar, leaves out."""
    old = owner.rules
    if (old.circles, old.calendar_audience) == (new.circles, new.calendar_audience):
        return
    notes = [note for note in await tx.notes.of(owner.id) if note.audience.circles]
    changes = {(note.audience, note.audience): note.created_at for note in reversed(notes)}
    changes[old.calendar_audience, new.calendar_audience] = _EVER
    await _revoke(tx, owner, new, changes)


async def _revoke(
    tx: Transaction, owner: Owner, new: Rules, changes: Mapping[tuple[Audience, Audience], datetime]
) -> None:
    """Each change is an audience before and after, with since when it may have been told."""
    for room in await tx.rooms.of(owner.id, Role.CONVERSATION):
        moments = [
            since
            for (before, after), since in changes.items()
            if room.visitor
            and may_hear(room.visitor, before, owner.rules.circles)
            and not may_hear(room.visitor, after, new.circles)
        ]
        if moments:
            await tx.transcripts.withhold_replies_since(room.key, min(moments) - CLOCK_SLACK)

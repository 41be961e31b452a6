"""What a companion is told for one turn, beside the visitor's words. It is never history."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from bridge.core.notes import Passage

NO_NEW_MESSAGE = "[The visitor has written nothing new. The owner has answered you.]"
"""It stands for the visitor's words in a turn that only passes on the owner's answer."""


@dataclass(frozen=True, slots=True)
class OwnersAnswer:
    question: str = field(repr=False)
    """What the companion asked or told the owner. Empty if that may not be repeated."""
    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Briefing:
    """Its times are in the owner's zone, or in UTC while that is unknown."""

    now: datetime
    is_zone_known: bool = False
    away_until: datetime | None = None
    passages: Sequence[Passage] = ()
    """Of the notes that this visitor may hear."""
    has_more_notes: bool = False
    """They may hear more than these passages."""
    meetings: Sequence[tuple[datetime, datetime]] = ()
    """The start and end of each that the owner has confirmed with this visitor."""
    answers: Sequence[OwnersAnswer] = ()
    """What the companion is to pass on now."""
    changes: Sequence[str] = field(default=(), repr=False)
    """How the owner wants the draft rewritten, the latest wish last."""
    draft: str = field(default="", repr=False)
    """The reply that they want rewritten. Empty if it may not be repeated."""

    @property
    def notes(self) -> frozenset[int]:
        return frozenset(passage.note.number for passage in self.passages)

"""A note is something that an owner lets their companion know: a text, or a document."""

from dataclasses import dataclass, field
from datetime import datetime

from bridge.core.audience import Audience
from bridge.core.ids import NoteId


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Note:
    """Its text is stored apart, and never changes."""

    id: NoteId
    number: int
    """What its owner calls it in a command. No later note gets the same."""
    audience: Audience = field(repr=False)
    title: str = field(repr=False)
    """A document's file name, or a text's first words."""
    is_document: bool
    length: int
    """Of its text, in characters."""
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Passage:
    """A short note, or a part of a long one."""

    note: Note
    text: str = field(repr=False)

"""Pictures, sounds and files, as they pass between a room and a companion."""

from dataclasses import dataclass, field

MAX_FILE_BYTES = 20 * 1024 * 1024
"""Of any one file, in either direction."""
MAX_FILES_PER_REPLY = 5


@dataclass(frozen=True, slots=True)
class File:
    name: str = field(repr=False)
    mime: str
    data: bytes = field(repr=False)
    seconds: float | None = None
    """A sound's length, where it is known."""


@dataclass(frozen=True, slots=True)
class PictureLimits:
    """What a backend takes. Every picture is sent as a JPEG."""

    per_turn: int = 4
    longest_side: int = 1568

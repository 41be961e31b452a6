"""Pictures, sounds and files, as they pass between a room and a companion."""

import io
import wave
from dataclasses import dataclass, field
from enum import StrEnum

from bridge.core.ids import EventId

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


def wav_file(pcm: bytes, rate: int) -> File:
    """From mono PCM16."""
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes(pcm)
    return File("sound.wav", "audio/wav", file.getvalue())


@dataclass(frozen=True, slots=True)
class PictureLimits:
    """What a backend takes. Every picture is sent as a JPEG."""

    per_turn: int = 4
    longest_side: int = 1568


class Medium(StrEnum):
    PICTURE = "picture"
    SOUND = "sound"
    DOCUMENT = "document"


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file in a room, not yet downloaded."""

    medium: Medium
    url: str
    """Empty once a sound has turned out to say nothing."""
    mime: str
    secret: tuple[str, str, str] | None = field(default=None, repr=False)
    """The key, hash and initialisation vector of an encrypted one."""
    thumbnail: "Attachment | None" = None
    """It stands in for a picture that cannot be opened."""
    name: str = field(default="", repr=False)
    """A document's."""


@dataclass(frozen=True, slots=True)
class Enclosure:
    """A small text file that goes with a fixed reply."""

    name: str = field(repr=False)
    mime: str
    text: str = field(repr=False)

    @property
    def file(self) -> File:
        return File(self.name, self.mime, self.text.encode())


@dataclass(frozen=True, slots=True)
class MessageExtras:
    """What a message brings besides its text."""

    attachment: Attachment | None = None
    thread: EventId | None = None
    quotes: EventId | None = None
    gallery: tuple[Attachment, ...] = ()
    """The pictures of a message that holds several files."""
    enclosure: Enclosure | None = None

    @property
    def pictures(self) -> tuple[Attachment, ...]:
        lone = self.attachment
        return (lone,) if lone and lone.medium is Medium.PICTURE else self.gallery

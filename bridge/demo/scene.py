"""What the parts of the demo share: the lines that are said, and the ways to fail."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from bridge.core.ids import EventId
from bridge.texts import LANGUAGES, catalogue


class DemoError(Exception):
    """The demo cannot go on. The message says why."""


class NotSent(Exception):
    """The homeserver did not take a message."""


class Voice(Enum):
    VISITOR = auto()
    OWNER = auto()
    OWNER_TO_BOT = auto()
    COMPANION = auto()
    BOT = auto()


@dataclass(frozen=True, slots=True)
class Line:
    """A message, as someone's client shows it."""

    id: EventId
    voice: Voice
    speaker: str
    text: str = field(repr=False)
    private_to: str | None = None
    """Whose control room it is in, if it is not in the chat."""
    answers: tuple[EventId, ...] = ()
    is_encrypted: bool = True


def without_room_links(text: str) -> str:
    """A graphical client hides each behind the name before it."""
    return re.sub(r" <https://matrix\.to/#/!\S+>", "", text)


def says(text: str, *keys: str) -> bool:
    """Whether some lines of the text are one of these sentences of the bot's, in any language."""
    return any(
        re.search(_pattern(catalogue(language)[key]), text, re.DOTALL | re.MULTILINE)
        for key in keys
        for language in LANGUAGES
    )


def _pattern(entry: str) -> str:
    fixed = re.split(r" ?\$[a-z_]+ ?", entry.replace("**", ""))
    return f"^{'.*?'.join(map(re.escape, fixed))}$"

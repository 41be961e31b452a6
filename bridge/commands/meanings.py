"""What the bot says when a time has no meaning that it knows, or more than one."""

from collections.abc import Sequence

from bridge.core.limits import clip
from bridge.texts import Phrase

_LONGEST_ECHO = 80


def which(name: str, arguments: Sequence[Phrase | str]) -> Phrase:
    """Each meaning is named as a command that has only that one."""
    choices = [Phrase("time.choice", name=name, argument=each) for each in arguments]
    return Phrase("time.which", choices=choices)


def unreadable(text: str) -> Phrase:
    return Phrase("time.unreadable", text=clip(text, _LONGEST_ECHO))

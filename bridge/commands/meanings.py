"""What the bot says when a time has no meaning that it knows, or more than one."""

from collections.abc import Sequence

from bridge.commands.request import Request
from bridge.core.limits import clip
from bridge.core.vocabulary import name_in
from bridge.texts import Phrase

_LONGEST_ECHO = 80


def which(request: Request, name: str, arguments: Sequence[Phrase | str]) -> Phrase:
    """Each meaning is named as a command that has only that one."""
    shown = name_in(request.language, name)
    choices = [Phrase("time.choice", name=shown, argument=each) for each in arguments]
    return Phrase("time.which", choices=choices)


def unreadable(text: str) -> Phrase:
    return Phrase("time.unreadable", text=clip(text, _LONGEST_ECHO))

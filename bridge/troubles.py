"""What only the operator can mend. Any part notes it here, and `admin/` tells the admin room.

It stays in memory, since the store may be the trouble. No trouble names a person or quotes one.
"""

from dataclasses import dataclass
from datetime import timedelta

from bridge.texts import Phrase

_REMIND_AFTER = timedelta(hours=6)


@dataclass(frozen=True, slots=True)
class Trouble:
    phrase: Phrase
    remind_after: timedelta


UNTOLD: dict[str, Trouble] = {}
"""By topic. There are few topics, so it stays small where nobody is told."""


def note(topic: str, phrase: Phrase, remind_after: timedelta = _REMIND_AFTER) -> None:
    UNTOLD[topic] = Trouble(phrase, remind_after)

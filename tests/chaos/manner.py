"""The pace of a run, and how people behave in it. Times are in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Manner:
    per_second: float = 12
    """The most messages, from all visitors together."""
    pauses: tuple = (2, 10, 0.5)
    """Of freezes, and of PostgreSQL after a crash, in turn. The longest outlasts a lease."""
    asking_share: float = 0.015
    """Of messages, about which the companion asks. The bridge allows 3 an hour in a chat."""
    glance: float = 1.5
    """Between an owner's looks at their control room."""
    longest_delay: float = 30
    """Of their answer to a question."""
    silence: float = 8
    """From their no to their yes."""
    verdicts: tuple = ("👍", "!say", "!drop", "!send", "!redo", "👍", "!send", "👎", "👍", "!send")
    """On drafts, in turn."""


BRISK = Manner(pauses=(0.3,), asking_share=0.1, glance=0.5, longest_delay=1, silence=2)
"""For a short run."""

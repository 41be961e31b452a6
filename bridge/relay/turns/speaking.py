"""Replies that are spoken in a call, where others are sent.

A caller's words are rows of the inbox, so their turn is an ordinary one up to its reply. That is
never queued: it is spoken now or not at all, and only what the caller has heard is recorded.
"""

from typing import Protocol

from bridge.core.ids import RoomKey


class Utterance(Protocol):
    """One reply, on its way to the caller."""

    def grow(self, text: str) -> None:
        """All of the reply so far. Its whole sentences may be spoken at once."""

    async def finish(self, text: str) -> str:
        """Speak the rest of this, and give as much of it as the caller has heard."""

    def abandon(self) -> None:
        """Fall silent. `finish` then speaks nothing more."""


class Speaker(Protocol):
    def begin(self) -> Utterance: ...

    def fail(self) -> None:
        """A turn has given no reply, and is not tried again."""


Speakers = dict[RoomKey, Speaker]
"""The calls that this process holds, and in which it speaks turns' replies."""

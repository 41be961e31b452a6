"""Works out which message an audio clip speaks. The clip itself does not say.

A wrong guess could play the visitor something that was meant for the owner. So a clip counts only
if a single message was waiting for one.
"""

import time

_LATEST_CLIP = 60.0
"""Seconds after which a message is taken to have no clip coming."""


class Clips:
    def __init__(self) -> None:
        self._waiting: dict[str, float] = {}
        """When each message without a clip was heard, the oldest first."""
        self.links: dict[str, str | None] = {}
        """The clips of the latest messages. None for a message whose clip cannot be told."""

    def hear_message(self, message_id: str) -> None:
        now = time.monotonic()
        self._waiting = {id_: at for id_, at in self._waiting.items() if now - at < _LATEST_CLIP}
        self._waiting[message_id] = now
        if len(self._waiting) > 1:
            self.links = dict.fromkeys(self._waiting)

    def hear_clip(self, link: str) -> None:
        if self._waiting:
            oldest = next(iter(self._waiting))
            del self._waiting[oldest]
            if oldest not in self.links:
                self.links = {oldest: link}

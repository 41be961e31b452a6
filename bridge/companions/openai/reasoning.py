"""Keeping a model's reasoning out of its reply, where the server leaves the two in one text."""

import re

from bridge.companions.wire import well_formed

_TAGS = ("<think>", "</think>", "<thinking>", "</thinking>")
_TAG = re.compile(f"({'|'.join(_TAGS)})", re.IGNORECASE)


class Sieve:
    """Takes a text in pieces, and keeps what lies outside `<think>` blocks."""

    def __init__(self) -> None:
        self._kept = ""
        self._undecided = ""
        """A tail that the next piece may turn into a tag."""
        self._is_thinking = False
        self.is_past_reasoning = False
        self.began_unmarked = False
        """A block ended that never began: some chat templates put the opening tag in the prompt."""

    @property
    def so_far(self) -> str:
        return well_formed(self._kept).strip()

    def add(self, piece: str) -> None:
        *parts, tail = _TAG.split(self._undecided + piece)
        for text, tag in zip(parts[::2], parts[1::2], strict=True):
            self._keep(text)
            self._cross(tag)
        start = tail.rfind("<")
        if start < 0 or not any(tag.startswith(tail[start:].lower()) for tag in _TAGS):
            start = len(tail)
        self._keep(tail[:start])
        self._undecided = tail[start:]

    def finish(self) -> str:
        self._keep(self._undecided)
        self._undecided = ""
        return self.so_far

    def _keep(self, text: str) -> None:
        if not self._is_thinking:
            self._kept += text

    def _cross(self, tag: str) -> None:
        closes = tag.startswith("</")
        if closes and not self._is_thinking:
            self._kept, self.began_unmarked = "", True
        self._is_thinking = not closes
        self.is_past_reasoning |= closes

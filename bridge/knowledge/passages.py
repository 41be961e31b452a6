"""Cutting a note into passages that can each be understood alone."""

import re
from collections.abc import Iterator

SHORT_NOTE = 800
"""In characters. Such a note is one passage, since half an instruction may mislead."""
_LONGEST = 600
"""In bytes of UTF-8, which are a fairer measure of content than characters are, for Chinese."""
_LONGEST_HEADING = 80
_HEADING = re.compile(r"^#{1,6} +\S.*", re.MULTILINE)
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"\n(?=#{1,6} )", r"\n\s*\n", r"[.!?]\s|[。！？]", r"\n", r"[\s，；、]")
]
"""The best place to cut comes first."""


def split(text: str) -> Iterator[tuple[int, str]]:
    """Each passage, after where it starts. One from the middle of a section gets its heading."""
    start, heading = 0, ""
    while start < len(text):
        part = text if len(text) <= SHORT_NOTE else _next_part(text, start)
        if passage := part.strip():
            has_its_own = _HEADING.match(passage)
            yield start, passage if has_its_own or not heading else f"{heading}\n{passage}"
        for found in _HEADING.findall(part):
            heading = found[:_LONGEST_HEADING].strip()
        start += len(part)


def _next_part(text: str, start: int) -> str:
    most = text[start : start + _LONGEST].encode()[:_LONGEST].decode(errors="ignore")
    if start + len(most) < len(text):
        for kind in _BREAKS:
            if ends := [found.end() for found in kind.finditer(most, len(most) // 4)]:
                return most[: ends[-1]]
    return most

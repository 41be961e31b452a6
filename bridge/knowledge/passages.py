"""Cutting a note into passages that can each be understood alone."""

import re
from collections.abc import Iterator

SHORT_NOTE = 800
"""In characters. Such a note is one passage, since half an instruction may mislead."""
_SHORTEST, _LONGEST = 150, 600
"""In bytes of UTF-8, which measure Chinese more fairly than characters do."""
_LONGEST_HEADING = 80
_HEADING = re.compile(r"^#{1,6} +\S.*", re.MULTILINE)
_PARAGRAPH_END = re.compile(r"\n\s*\n|\n(?=#{1,6} )")
_LESSER_BREAKS = [re.compile(each) for each in (r"[.!?]\s|[。！？]", r"\n", r"[\s，；、]")]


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
    """A paragraph, with the next if it is very short. Of a long one, as many sentences as fit."""
    most = _clipped(text[start : start + _LONGEST], _LONGEST)
    least = len(_clipped(most, _SHORTEST))
    if found := _PARAGRAPH_END.search(most, least):
        return most[: found.end()]
    if start + len(most) < len(text):
        for kind in _LESSER_BREAKS:
            if ends := [found.end() for found in kind.finditer(most, least)]:
                return most[: ends[-1]]
    return most


def _clipped(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")

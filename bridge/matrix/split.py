"""Cutting long Markdown into parts that each fit an event and each render well alone."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import regex
from markdown_it import MarkdownIt

_NATURAL_ENDS = (
    re.compile(r"\n(?:[ \t\r]*\n)+"),  # of a paragraph
    re.compile(r"\n"),  # of a line
    re.compile(r"""[.!?]["')\]”’]* +|[。！？…]+[”’」』）】》]*"""),  # of a sentence
    re.compile(r"[ \t\u3000，、；：]+"),  # of a word or a clause
)
# At the start of a part, the rest of a line could pass for an item, a heading or a quotation.
_BLOCK_MARK = re.compile(r"[-+*>#|`~ \t]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

_CHARACTER = regex.compile(r"\X")
"""A character as a reader counts it: a flag, or a letter with its accents, is one."""

_FIRST_GUESS = 512
_LONGEST_FENCE_LINE = 100
_BLOCKS = MarkdownIt("js-default").disable(["inline", "reference", "table"])


@dataclass(frozen=True)
class _Fence:
    """A code block that is still open where a part ends."""

    start: int
    margin: str
    """What stands before each of its lines, within a list or a quotation."""
    marker: str
    language: str

    def closing(self, after: str) -> str:
        return ("" if after.endswith("\n") else "\n") + self.margin + self.marker

    def reopening(self, after: str) -> str:
        # Only within a list can a fence be indented by four or more, so bullets stand in for it.
        bullets = re.sub(r"  (?=  )", "- ", self.margin)
        rest_of_line = "" if after.endswith("\n") else self.margin
        return f"{bullets}{self.marker}{self.language}\n{rest_of_line}"


@dataclass(frozen=True)
class _Cut:
    part: str
    end: int
    """Where in the text the next part goes on."""
    reopening: str = ""
    """What the next part must start with."""


def split(text: str, fits: Callable[[str], bool]) -> Iterator[str]:
    """The text in order, with nothing added but the fences around a code block that is cut."""
    if fits(text):
        yield text
        return
    cut = _Cut("", 0)
    while cut.end < len(text):
        cut = _next_cut(text, cut.end, cut.reopening, fits)
        yield cut.part


def split_plain(text: str, fits: Callable[[str], bool]) -> Iterator[str]:
    """For text that is no Markdown. Nothing is parsed, so it takes no time to speak of."""

    def fits_up_to(length: int) -> bool:
        return fits(text[:length])

    while not fits(text):
        room = _longest(fits_up_to, len(text))
        end = _natural_end(text[: room + 1])
        yield text[:end]
        text = text[end:]
    yield text


def _next_cut(text: str, start: int, opening: str, fits: Callable[[str], bool]) -> _Cut:
    left = len(text) - start
    room = _longest(lambda length: fits(opening + text[start : start + length]), left)
    if room == left:
        return _Cut(opening + text[start:], len(text))
    while True:
        cut = _cut_within(text, start, room, opening)
        if room == 1 or fits(cut.part):
            return cut
        room = max(1, room * 7 // 8)


def _longest(fits: Callable[[int], bool], limit: int) -> int:
    """Roughly the greatest length that fits.

    The search grows from below, so that a part costs time in proportion to its own length.
    """
    good, bad = 1, min(_FIRST_GUESS, limit)
    while fits(bad):
        if bad == limit:
            return limit
        good, bad = bad, min(bad * 2, limit)
    while bad - good > 1 + good // 4:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if fits(middle) else (good, middle)
    return good


def _cut_within(text: str, start: int, room: int, opening: str) -> _Cut:
    end = start + _natural_end(text[start : start + room + 1])
    part = opening + text[start:end]
    fence = _open_fence(part)
    if fence is None:
        return _Cut(part, end)
    if fence.start > len(opening) + room // 2:
        # The block has barely begun, and may well fit the next part whole.
        return _Cut(part[: fence.start], start + fence.start - len(opening))
    return _Cut(part + fence.closing(part), end, fence.reopening(part))


def _natural_end(text: str) -> int:
    """The best place to cut in the second half. The last character only shows what follows."""
    room = len(text) - 1
    for pattern in _NATURAL_ENDS:
        ends = [it.end() for it in pattern.finditer(text, room // 2) if it.end() <= room]
        if end := next((end for end in reversed(ends) if not _makes_a_mark(text, end)), None):
            return end
    ends = [it.end() for it in _CHARACTER.finditer(text) if room // 2 < it.end() <= room]
    return next((end for end in reversed(ends) if not _makes_a_mark(text, end)), room)


def _makes_a_mark(text: str, at: int) -> bool:
    """Whether a cut would move a sign from within a line to the edge of one."""
    before = text[at - 1]
    return before != "\n" and (before in "*~`" or bool(_BLOCK_MARK.match(text, at)))


def _open_fence(part: str) -> _Fence | None:
    lines = _LINE.findall(part)
    fences = [token for token in _BLOCKS.parse(part + "\n") if token.type == "fence"]
    if not (fences and fences[-1].map):
        return None
    fence, (first, end) = fences[-1], fences[-1].map
    is_closed = fence.content.count("\n") == end - first - 2
    if is_closed or end < len(lines) or len(lines[first]) > _LONGEST_FENCE_LINE:
        return None
    margin = re.sub(r"[^>\t]", " ", lines[first].partition(fence.markup)[0])
    return _Fence(sum(map(len, lines[:first])), margin, fence.markup, fence.info)

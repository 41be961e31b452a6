"""Separating a model's text into its answer, its reasoning and its tool calls. No I/O."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bridge.companions.output import markers
from bridge.companions.output.calls import (
    TextCall,
    any_of,
    read_calls,
    split_bare_calls,
    split_unmarked_calls,
)
from bridge.companions.output.echoes import without_echoes
from bridge.companions.output.markers import Markers
from bridge.companions.protocol import Tool

_HARMONY_CALL = re.compile(rf"{markers.HARMONY_CALL}(.*?)(?:{markers.HARMONY_END}|\Z)", re.DOTALL)
_SPECIAL_TOKEN = re.compile(f"({markers.MENTION})|{markers.SPECIAL_TOKEN}")
_EMPTY_FENCE = re.compile(r"```\w{1,20}\s{1,20}```")
_ANSWER_TAG = re.compile(f"({markers.MENTION})|{markers.ANSWER_TAG}")


@dataclass(frozen=True, slots=True)
class Output:
    answer: str = field(repr=False)
    """All that a visitor may read. It is the raw text itself if nothing was taken out."""
    calls: tuple[TextCall, ...]
    has_reasoning: bool
    began_unmarked: bool
    """It began with reasoning, which only a closing marker gave away."""


def parse_output(raw: str, tools: Sequence[Tool]) -> Output:
    """Takes linear time. A block that is never closed reaches to the end of the text."""
    reasoning = _split(raw, markers.REASONING, drops_earlier_text=True)
    answer, blocks = _without_calls(without_echoes(reasoning.public), tools)
    blocks += _HARMONY_CALL.findall(raw)
    answer = _SPECIAL_TOKEN.sub(r"\1", answer)
    if reasoning.private:
        answer = _ANSWER_TAG.sub(r"\1", answer)
    calls = _calls_in(blocks, tools)
    if not calls and (blocks or not answer.strip()):
        # A call within reasoning is only a plan, unless nothing else came of it.
        calls = _calls_in(_without_calls(without_echoes(raw), tools)[1], tools)
    if blocks:
        answer = _EMPTY_FENCE.sub("", answer)
    return Output(
        raw if answer == raw else answer.strip(),
        calls,
        has_reasoning=bool(reasoning.private),
        began_unmarked=reasoning.lacks_opening,
    )


def _calls_in(blocks: list[str], tools: Sequence[Tool]) -> tuple[TextCall, ...]:
    return tuple(dict.fromkeys(call for block in blocks for call in read_calls(block, tools)))


def _without_calls(text: str, tools: Sequence[Tool]) -> tuple[str, list[str]]:
    names = tuple(tool.name for tool in tools)
    marked = _split(text, _call_markers(names), drops_earlier_text=False)
    rest, unmarked = split_unmarked_calls(marked.public, names)
    prose = _split(rest, _prose_markers(names), drops_earlier_text=False)
    rest, bare = split_bare_calls(prose.public, tools)
    return rest, marked.private + unmarked + prose.private + bare


@functools.cache
def _call_markers(names: tuple[str, ...]) -> tuple[Markers, ...]:
    """Some models use the name of the tool as a tag."""
    own = (
        Markers(f"<{name}(?=[ />])|<function>{name}</function>", f"</{name}>", "/>")
        for name in (any_of((each,)) for each in names)
    )
    return (*markers.CALLS, *own)


@functools.cache
def _prose_markers(names: tuple[str, ...]) -> tuple[Markers, ...]:
    """Small models write `tool: words` or `tool note=words`. That ends with its paragraph.

    Only the exact name counts here, since "a quick look-up: …" is ordinary prose.
    """
    before = r"[\[(*`]{0,3}(?:(?:Calling|Action:) )?"
    after = r"[*`]{0,3}(?:[:：]|[\s(]{1,3}(?:with |Action )?\w{1,20}[:=])"
    call = f"{before}(?:{'|'.join(map(re.escape, names)) or markers.NEVER}){after}"
    return (Markers(call, ending="(?=\n\n)"),)


@dataclass(frozen=True, slots=True)
class _Split:
    public: str
    private: list[str]
    lacks_opening: bool


def _split(text: str, families: tuple[Markers, ...], *, drops_earlier_text: bool) -> _Split:
    """A closing marker by itself ends a block that began after the last one, or before all."""
    public: list[str] = []
    private: list[str] = []
    lacks_opening, place = False, 0
    while found := next(_markers_in(text, place, _any_marker(families)), None):
        public.append(text[place : found.start()])
        if found.lastgroup == "closing":
            first = 0 if drops_earlier_text else -1
            private.append("".join(public[first:]))
            del public[first:]
            lacks_opening, place = True, found.end()
        else:
            family = families[int(str(found.lastgroup).removeprefix("opening"))]
            end = next(_markers_in(text, found.end(), _end_of(family)), None)
            private.append(text[found.start() : end.start() if end else None])
            place = end.end() if end else len(text)
    return _Split("".join(public) + text[place:], private, lacks_opening)


def _markers_in(text: str, start: int, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    return (found for found in pattern.finditer(text, start) if found.lastgroup != "mention")


@functools.cache
def _any_marker(families: tuple[Markers, ...]) -> re.Pattern[str]:
    openings = "|".join(f"(?P<opening{n}>{each.opening})" for n, each in enumerate(families))
    closings = "|".join(each.closing for each in families)
    return re.compile(f"(?P<mention>{markers.MENTION})|{openings}|(?P<closing>{closings})")


@functools.cache
def _end_of(family: Markers) -> re.Pattern[str]:
    return re.compile(f"(?P<mention>{markers.MENTION})|{family.closing}|{family.ending}")

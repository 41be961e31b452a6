"""The changes of a request that a server's refusal can call for."""

import re
from dataclasses import dataclass
from enum import StrEnum


class Change(StrEnum):
    NO_STREAM = "no streaming"
    NO_STREAM_OPTIONS = "no stream_options"
    NO_SYSTEM_ROLE = "no system role"
    NO_PICTURES = "no pictures"
    NO_TOOLS = "no tools"
    NO_REASONING = "reasoning_effort: none"
    NEWER_CAP = "max_completion_tokens"
    MODEST_CAP = "a cap on the reply"
    NO_EMPTY_TEXT = "null in place of an empty text"
    NO_ADDITIONS = "its own fields left out of its calls"
    PAST_CALLS_AS_TEXT = "earlier turns' calls as text"
    BLANK_REASONING = "an empty reasoning_content"


@dataclass(frozen=True, slots=True)
class Remedy:
    changes: tuple[Change, ...]
    """The first that alters the request is made."""
    is_lasting: bool
    """The server will always want it, as opposed to disliking this one request."""


def _lasting(*changes: Change) -> Remedy:
    return Remedy(changes, is_lasting=True)


def _once(*changes: Change) -> Remedy:
    return Remedy(changes, is_lasting=False)


def _both(one: str, other: str) -> str:
    return f"(?s)^(?=.*({one}))(?=.*({other}))"


MODEST_CAP = 4000
CAN_AFFORD_A_MODEST_CAP = r"can only afford ([4-9][0-9]{3}|[0-9]{5})"
"""OpenRouter wants credit for the longest reply that the request allows."""

_CANNOT = (
    r"not (currently )?support|only support|that support|requires --|not a multi.?modal"
    r"|not enabled|unknown variant"
)
_PICTURES = r"image|\bvision|multi.?modal"
_TOOLS = r"\btool|function.call"
_UNWANTED = r"is unsupported|extra.(inputs|forbidden)|unknown (field|name|param)|unrecognized"

BOTCHED_CALL = _once(Change.NO_TOOLS)

_REMEDIES = {
    r"stream_options|include_usage": _lasting(Change.NO_STREAM_OPTIONS),
    r"use .?max_completion_tokens": _lasting(Change.NEWER_CAP),
    CAN_AFFORD_A_MODEST_CAP: _lasting(Change.MODEST_CAP),
    r"text content blocks must": _lasting(Change.NO_EMPTY_TEXT, Change.PAST_CALLS_AS_TEXT),
    _both(r"\bstream", f"must be verified|unsupported|{_CANNOT}"): _lasting(Change.NO_STREAM),
    _both(_TOOLS, r"reasoning_effort.{0,20}none"): _lasting(Change.NO_REASONING, Change.NO_TOOLS),
    _both(r"(developer|system).(instruction|role|message)|role.*system", _CANNOT): _lasting(
        Change.NO_SYSTEM_ROLE
    ),
    r"roles are supported|invalid message role: system": _lasting(Change.NO_SYSTEM_ROLE),
    r"roles must alternate": _lasting(
        Change.PAST_CALLS_AS_TEXT, Change.NO_SYSTEM_ROLE, Change.NO_TOOLS
    ),
    _both(r"\bmessages\b", _UNWANTED): _lasting(Change.NO_ADDITIONS),
    # The transcript keeps no reasoning and no signature, which might hold words since deleted.
    r"reasoning_content": _lasting(Change.PAST_CALLS_AS_TEXT, Change.BLANK_REASONING),
    r"thought.signature|thinking.{0,2}block": _lasting(Change.PAST_CALLS_AS_TEXT),
    _both(_PICTURES, _CANNOT): _lasting(Change.NO_PICTURES),
    _both(_TOOLS, _CANNOT): _lasting(Change.NO_TOOLS),
    _PICTURES: _once(Change.NO_PICTURES),
    _TOOLS: BOTCHED_CALL,
}

GUESS = _once(Change.NO_PICTURES)
"""For a refusal that names no cause."""
GUESS_AT_FIRST = _once(Change.NO_STREAM_OPTIONS)
"""Until the server has taken that field. If a wrong guess lasted, no tokens would be counted."""
GUESS_AFTER_A_CALL = _once(Change.NO_ADDITIONS, Change.NO_TOOLS)


def remedies_for(prose: str) -> list[Remedy]:
    """The most specific first. `prose` is in lower case."""
    return [remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, prose)]

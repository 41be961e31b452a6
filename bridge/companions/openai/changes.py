"""The changes of a request that a server's refusal can call for."""

import re
from dataclasses import dataclass
from enum import StrEnum


class Change(StrEnum):
    NO_STREAM = "no streaming"
    NO_SYSTEM_ROLE = "no system role"
    NO_PICTURES = "no pictures"
    NO_TOOLS = "no tools"
    NO_TOOL_CHOICE = "no tool_choice"
    NO_REASONING = "reasoning_effort: none"
    NEWER_CAP = "max_completion_tokens"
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


_CANNOT = r"not support|only support|that support|requires --|not a multi.?modal|not enabled"
_PICTURES = r"image|\bvision|multi.?modal"
_TOOLS = r"\btool|function.call"
_UNWANTED = r"is unsupported|extra.(inputs|forbidden)|unknown (field|name|param)|unrecognized"

_REMEDIES = {
    r"use .?max_completion_tokens": _lasting(Change.NEWER_CAP),
    _both(r"\bstream", f"must be verified|unsupported|{_CANNOT}"): _lasting(Change.NO_STREAM),
    _both(_TOOLS, r"reasoning_effort.{0,20}none"): _lasting(Change.NO_REASONING, Change.NO_TOOLS),
    _both(r"(developer|system).(instruction|role|message)|role.*system", _CANNOT): _lasting(
        Change.NO_SYSTEM_ROLE
    ),
    r"roles are supported": _lasting(Change.NO_SYSTEM_ROLE),
    r"roles must alternate": _lasting(
        Change.PAST_CALLS_AS_TEXT, Change.NO_SYSTEM_ROLE, Change.NO_TOOLS
    ),
    _both(r"\bmessages\b", _UNWANTED): _lasting(Change.NO_ADDITIONS),
    # The transcript keeps no reasoning and no signature, which might hold words since deleted.
    r"reasoning_content": _lasting(Change.PAST_CALLS_AS_TEXT, Change.BLANK_REASONING),
    r"thought.signature|thinking.{0,2}block": _lasting(Change.PAST_CALLS_AS_TEXT),
    r"\btool_choice": _lasting(Change.NO_TOOL_CHOICE),
    _both(_PICTURES, _CANNOT): _lasting(Change.NO_PICTURES),
    _both(_TOOLS, _CANNOT): _lasting(Change.NO_TOOLS),
    _PICTURES: _once(Change.NO_PICTURES),
    _TOOLS: _once(Change.NO_TOOLS),
}

GUESS = _once(Change.NO_PICTURES)
"""For a refusal that names no cause."""
GUESS_AFTER_A_CALL = _once(Change.NO_ADDITIONS, Change.NO_TOOLS)


def remedies_for(prose: str) -> list[Remedy]:
    """The most specific first. `prose` is in lower case."""
    return [remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, prose)]

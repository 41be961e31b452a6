"""Keeping people's text from passing for the bridge's own words to a model."""

import json
import re
import unicodedata

_OPENING = re.compile(r"([\[［【〔〖⟦﹇])")
_CLOSING = re.compile(r"[\]］】〕〗⟧﹈]")
_MOST_LETTERS = 20
_OF_ANY_TURN = (
    "briefing",
    "endbriefing",
    "endofbriefing",
    "theowner",
    "thevisitorhas",
    "youthen",
    "inreplyto",
)
_OF_A_RECAP = ("recap", "endrecap", "endofrecap", "yourlastreply", "thevisitor")
# Some servers read a chat template's markers in any message, so these could open a system message.
_TEMPLATE_MARKER = re.compile(
    r"<(?=[|｜][\w▁]{2,30}[|｜]?>|(?:start|end)_of_turn>|turn\|>|/?tool_response>|</?SYS>>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_RESULTS)\])"
)


def without_imitations(text: str, *, of_a_recap: bool = True) -> str:
    """An imitation loses its opening bracket. The text keeps its length."""
    openings = _OF_ANY_TURN + (_OF_A_RECAP if of_a_recap else ())
    parts, inside = _OPENING.split(text), ""
    for at in range(len(parts) - 2, 0, -2):  # From the end, to see through one bracket in another.
        words, *after = _CLOSING.split(parts[at + 1], maxsplit=1)
        inside = (_letters(words) + ("" if after else inside))[:_MOST_LETTERS]
        if inside.startswith(openings):
            parts[at] = "("
    return _TEMPLATE_MARKER.sub("(", "".join(parts))


def _letters(text: str) -> str:
    """A model reads past the width of letters, and past whatever stands between them."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKC", text))).casefold()


def quoted(text: str) -> str:
    """On one line, within quotes that it cannot close."""
    one_kind_of_break = "\n".join(text.splitlines())  # JSON escapes this one.
    return json.dumps(without_imitations(one_kind_of_break), ensure_ascii=False)

"""A server's own words on a failure, as one plain line, without secrets or people's text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bridge.core.tokens import REMOVED, SHORTEST_KNOWN_KEY, scrub
from bridge.core.wire import parse_json, well_formed

_LONGEST = 1000
_MOST_READ = 8000
_DEEPEST = 8
_SHORTEST_QUOTATION = 16
_SHORTEST_MESSAGE = 4
# Routers nest their provider's answer, often as a string of JSON. A validator's `input` is unread.
_TELLING_KEYS = (
    *("error", "message", "msg", "detail", "metadata", "raw", "base_resp", "status_msg"),
    *("loc", "param", "code", "type"),
)
_ECHO = re.compile(r"""(['"]input['"]: |input_value=).*""")
_ACCOUNT_OR_PART_OF_A_KEY = re.compile(r"\b(org|ak|proj)[-_]\w{8,}|\S*\*{3,}\S*", re.ASCII)


@dataclass(frozen=True, slots=True)
class Private:
    """What a request held that a server may quote, and that nobody may hear from it."""

    secrets: Sequence[str] = field(default=(), repr=False)
    texts: Sequence[str] = field(default=(), repr=False)


def complaint_in(body: object, private: Private) -> str:
    """With people's text gone, no visitor's words can pass for the server's either."""
    parts = dict.fromkeys(_ECHO.sub("", _one_line(part)) for part in _parts(body, _DEEPEST))
    words = " · ".join(filter(None, parts))
    for secret in filter(None, private.secrets):
        is_long = len(secret) >= SHORTEST_KNOWN_KEY
        words = words.replace(secret, REMOVED) if is_long else _replace_word(words, secret, REMOVED)
    words = _ACCOUNT_OR_PART_OF_A_KEY.sub("…", scrub(words)[:_LONGEST])
    return _without_quotations(words, [_one_line(text) for text in private.texts])


def _parts(value: object, depth: int) -> Iterator[str]:
    match value:
        case _ if not depth:
            return
        case dict():
            for key in _TELLING_KEYS:
                yield from _parts(value.get(key), depth - 1)
        case list():
            for each in value[:4]:
                yield from _parts(each, depth - 1)
        case str() if isinstance(inner := parse_json(value), dict | list):
            yield from _parts(inner, depth - 1)
        case str():
            yield well_formed(value[:_MOST_READ])


def _one_line(text: str) -> str:
    line = " ".join(text.replace("\\n", " ").split())
    return line if line.isprintable() else "".join(filter(str.isprintable, line))


def _without_quotations(words: str, texts: Sequence[str]) -> str:
    whole, signs = "\n".join(texts), list(words)
    for start in range(len(words) - _SHORTEST_QUOTATION + 1):
        if words[start : start + _SHORTEST_QUOTATION] in whole:
            signs[start : start + _SHORTEST_QUOTATION] = "…" * _SHORTEST_QUOTATION
    words = "".join(signs)
    for text in texts:
        if _SHORTEST_MESSAGE <= len(text) < _SHORTEST_QUOTATION:
            words = _replace_word(words, text, "…")
    return re.sub("…+", "…", words)


def _replace_word(words: str, word: str, stand_in: str) -> str:
    return re.sub(rf"(?<![A-Za-z]){re.escape(word)}(?![A-Za-z])", stand_in, words)

"""A reply as it is read aloud: sentences, without Markdown, links or emoji.

A sentence of a growing text is given only once more text cannot change it.
"""

import re
from collections.abc import Iterable

from bridge.core.vocabulary import HAN

LONGEST_SPEECH = 4000
"""In characters, which take about five minutes. OpenAI's `/audio/speech` takes 4096."""
LONGEST_SENTENCE = 240
"""A longer one is cut, since none of it is heard until all of it is made."""

_WIDE = f"{HAN}\u3000-\u30ff\uff00-\uffef"
_UNSPOKEN = re.compile(
    "|".join(
        [
            r"```(?s:.*?)(?:```|\Z)",
            r"^[ \t]*(?:(?:#{1,6}|[-+*•]|[0-9]{1,2}[.)])[ \t]+|>[ \t]*)+",
            r"\]\([^()\s]*(?:\([^()\s]*\)[^()\s]*)?\)",  # A link's target; its text is read.
            rf" ?(?:https?://|\bwww\.)[^\s<>{_WIDE}]*[^\s<>{_WIDE}.,;:!?)]",
            r"</?[a-z]{1,10} ?/?>",
            r"!(?=\[)|[\[\]`]|<(?=http)|(?<=[^\s=-])>(?![ ]?[0-9])|~~|-{3,}",
            r"(?<![0-9])\*|\*(?![0-9])|(?<![^\W_])_|_(?![^\W_])",
            "[\U0001f000-\U0001faff\U000e0020-\U000e007f\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff]",
            "[\u200d\u20e3\ufe0f]",
        ]
    ),
    re.MULTILINE,
)
_CLOSERS = "\"'”’)）」』》"
_END = re.compile(
    rf"\n|[。！？][。！？{_CLOSERS}]*+(?=(?s:.))|[.!?…][{_CLOSERS}]*+(?= +[^\sa-z])|[!?](?=[{HAN}])"
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|vs|approx|e\.g|i\.e)|(?<![\w'’])[A-HJ-Z])\.\Z"
)
_LAST_BREATH = re.compile(r".+[，、；：]|.+[,;:] |.+ |.+")
_WORD = re.compile(rf"[{HAN}]|[^\s{HAN}]+")
_SPACE_IN_CHINESE = re.compile(rf"(?<=[。！？，、；：」』）]) |(?<=[{HAN}]) (?=[{HAN}])")


def sentences_of(text: str, *, is_whole: bool = True) -> list[str]:
    text = _UNSPOKEN.sub("", text[:LONGEST_SPEECH])
    text = re.sub(r"[^\S\n]+|\|", " ", text) + "\n" * is_whole
    ends = [
        end.end()
        for end in _END.finditer(text)
        if not _ABBREVIATION.search(text, max(0, end.end() - 8), end.end())
    ]
    parts = [text[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    found = [piece for part in parts for piece in _in_breaths(" ".join(part.split()))]
    return [each for each in found if any(map(str.isalnum, each))]


def joined(sentences: Iterable[str]) -> str:
    return _SPACE_IN_CHINESE.sub("", " ".join(filter(None, sentences)))


def beginning_of(sentence: str, share: float) -> str:
    """The words that are over once this share of its sound has been played."""
    ends = [word.end() for word in _WORD.finditer(sentence) if word.end() <= share * len(sentence)]
    return f"{sentence[: ends[-1]]}…" if ends else ""


def _in_breaths(sentence: str) -> list[str]:
    pieces = []
    while len(sentence) > LONGEST_SENTENCE:
        breath = _LAST_BREATH.match(sentence, endpos=LONGEST_SENTENCE)
        assert breath, "its last choice matches anything"
        pieces.append(breath[0].strip())
        sentence = sentence[breath.end() :].strip()
    return [*pieces, sentence]

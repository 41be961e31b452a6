"""The words before a colon that say whom a command is about: `for bob: …`, and `as bob: …`."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field

from bridge.core.ids import SERVER_NAME

LONGEST_HEADING = 4000
"""In characters: fifty long ids."""

ADDRESS = (
    r"(?:https://matrix\.to/#/(?:[@!]|%40|%21)[^\s:：/?]{1,255}?(?::|%3[Aa])"
    rf"{SERVER_NAME}(?:%3[Aa][0-9]{{1,5}})?(?:\?via=[\w.=&-]*+)?"
    rf"|[@＠!][!-+\--9;-?A-~]{{1,255}}+[:：]{SERVER_NAME})"
)
"""An id or a link, whose colons do not end a heading."""

WRAPPERS = "`\"'“”‘’「」<>"
_UP_TO_A_COLON = re.compile(rf"((?>{ADDRESS}|[^:：\n])*+)([:：]?)")
_FOR = re.compile(rf"[{WRAPPERS}]*(?:(?:for|ｆｏｒ)(?![a-z])|[给給])", re.IGNORECASE)
_AS = re.compile(
    rf"[{WRAPPERS}]*(?:(?:as|ａｓ)(?![a-z])|作[为為]|假[装裝]是?|扮演|以(?=[^\n]{{1,300}}身[份分]))",
    re.IGNORECASE,
)
_IN_THE_ROLE = re.compile(r"的?身[份分]$")

_NO_HEADINGS_COLON = re.compile(r"(?<=https):|(?<=http):|(?<=[0-9]):(?=[0-5][0-9](?![0-9]))")
"""That of an address, or of a time of day."""
_SAYS_WHOM = (
    r"for(?![a-z])|[给給@]|https://matrix\.to/"
    r"|(?:only|just|note|private|privately|secret|confidential)\W*(?:for|to)(?![a-z])"
    r"|[只仅僅][给給对對限供让讓告]|[写寫发發留专專][给給]"
)
_TO_OR_A_SLIP = "to|fro|ofr|fo|fr|foor|forr|fir|fpr|fot|foe"
_MAY_LEAD_A_NAME = f"{_TO_OR_A_SLIP}|or|far|4|as|tell|gei|[对對致]|告[诉訴]"
_RESTRICTS = re.compile(
    r"(?<![a-z])(?:only|except|private|privately|secret|confidential)(?![a-z])"
    r"|n[o'’]?t tell|[只仅僅]|除了|[保私机機]密|[别別要能]告[诉訴]"
)


@dataclass(frozen=True, slots=True)
class Headed:
    who: str = field(repr=False)
    """Empty if the heading names nobody."""
    text: str = field(repr=False)
    has_colon: bool


def parse_for(text: str) -> Headed | None:
    """None unless the text opens with `for`."""
    return _after(_FOR, text)


def parse_as(text: str) -> Headed | None:
    """None unless the text opens with `as`."""
    found = _after(_AS, text)
    return found and Headed(_IN_THE_ROLE.sub("", found.who).strip(), found.text, found.has_colon)


def _after(opening: re.Pattern[str], text: str) -> Headed | None:
    word = opening.match(text := text.strip())
    if word is None:
        return None
    found = _heading(text[word.end() :])
    rest = found.text
    if text[0] in WRAPPERS:  # It closes after the colon, or at the very end.
        rest = rest[1:] if rest[:1] in WRAPPERS else rest.removesuffix(text[0])
    return Headed(found.who, rest.strip(), found.has_colon)


def _heading(text: str) -> Headed:
    found = _UP_TO_A_COLON.match(text, endpos=LONGEST_HEADING)
    assert found, "it matches the empty text"
    return Headed(found[1].strip(), text[found.end() :].strip(), bool(found[2]))


def may_be_private(text: str, names: Collection[str]) -> bool:
    """Whether a note with no `for` may yet be meant for only some. The names are `folded`.

    A wrong yes costs its owner one more message, and a wrong no gives a secret away.
    """
    text = re.sub(r"^[^\w@]*+_*", "", folded(text))
    heading = _heading(_NO_HEADINGS_COLON.sub(" ", text))
    if re.match(_SAYS_WHOM, text):
        return True
    present = "|".join(re.escape(name) for name in names if name in text)
    name = rf"(?:{ADDRESS}|{present})" if present else ADDRESS
    someone = re.compile(rf"(?<![a-z0-9]){name}(?![a-z0-9])")
    if re.match(rf"(?:(?:{_MAY_LEAD_A_NAME})\W*|for)@?{name}(?![a-z0-9])", text):
        return True
    if heading.has_colon and (
        someone.search(heading.who)
        or _RESTRICTS.search(heading.who)
        or re.match(f"(?:{_TO_OR_A_SLIP}) |致", heading.who)
    ):
        return True
    ends_with_whom = re.search(rf"(?:(?<![a-z])for|[给給]) ?{name}\W*$", text)
    return bool(ends_with_whom or (_RESTRICTS.search(text) and someone.search(text)))


def folded(text: str) -> str:
    """The form in which names are compared."""
    return unicodedata.normalize("NFKC", text).lower()

"""Reading a command as people really type it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from bridge.core.periods import names_a_period
from bridge.core.vocabulary import CHINESE_NAMES, COMMAND_CALLED, HAN, pattern_for, spellings

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200e\u200f\u2060"))
_WRAPPERS = "`\"'“”‘’「」<>。"
# How clients and people address the bot: `@dailiao:example.org`, `@[Our Bot]`, `Our Bot:`.
_ADDRESS = (
    r"(?:@\[[^\]\n]{1,100}+\]|@[^\s!！]{1,255}+|(?i:dailiao|bot)"
    r"|(?:[^\s!！:：]{1,60}+ )?[^\s!！:：]{1,60}+(?: 🤖)? ?[:：])[:：,，]?"
)
_SIGN = rf"(?:{_ADDRESS})?[\s`]*[!！][ \u3000]?"
_COMMAND = re.compile(
    rf"{_SIGN}([A-Za-zＡ-Ｚａ-ｚ]+)(?:(?:[:：`]*\s|(?=[\d{HAN}]))(.*)|[`.。!！?？]*)", re.DOTALL
)
# Nobody who wants it to stop should have to mind what follows the word.
_STOP = re.compile(rf"{_SIGN}((?i:off|stop))(?![a-zA-Z])(.*)", re.DOTALL)
# Chinese is typed without spaces, so only a known name can be told from its argument.
_CHINESE_COMMAND = re.compile(
    rf"{_SIGN}({pattern_for(*CHINESE_NAMES)})(?:[`.。!！?？]*|[:：,，`]*(.*))", re.DOTALL
)
_CHINESE_SLIP = re.compile(rf"{_SIGN}([{HAN}]{{1,30}})")
_SWITCHES = ("voice", "calls", "recap", "strangers", "bridged")
STOPS = ("off", "stop", "pause")
_THUMB = re.compile("[👍👎🔁🔄][\U0001f3fb-\U0001f3ff\ufe0f]*")


@dataclass(frozen=True, slots=True)
class Invocation:
    name: str
    rest: str = field(default="", repr=False)
    """All that follows the name, as typed."""
    is_chinese: bool = False
    """Whether the name was."""

    @property
    def words(self) -> list[str]:
        """The arguments, in their ordinary width and out of their quotes or backticks."""
        words = unicodedata.normalize("NFKC", self.rest).split()
        return [bare for word in words if (bare := word.strip(_WRAPPERS))]


def parse_command(text: str) -> Invocation | None:
    text = text.translate(_INVISIBLE).strip()
    if found := _CHINESE_COMMAND.fullmatch(text):
        return _from_chinese(COMMAND_CALLED[found[1]], (found[2] or "").strip())
    found = _COMMAND.fullmatch(text) or _STOP.fullmatch(text)
    if found is None:
        return None
    name = unicodedata.normalize("NFKC", found[1]).lower()
    return Invocation(name, (found[2] or "").strip())


def _from_chinese(name: str, rest: str) -> Invocation:
    if name == "pause" and not _ends_in_a_period(Invocation(name, rest).words):
        name = "stop"  # 暂停 is also the plain word for that, which is never refused.
    elif name in ("on", "off") and (switch := COMMAND_CALLED.get(rest.rstrip("。"))) in _SWITCHES:
        name, rest = switch, name  # The verb comes first in 关闭语音.
    return Invocation(name, rest, is_chinese=True)


def _ends_in_a_period(words: list[str]) -> bool:
    """A person may be named first, in up to three words."""
    return any(names_a_period(" ".join(words[count:])) for count in range(min(len(words), 4)))


def mistyped_chinese_name(text: str) -> str | None:
    """What follows the sign, in a text that is no command."""
    found = _CHINESE_SLIP.match(text.strip())
    return found[1] if found else None


def is_conversation_command(text: str, *, from_owner: bool) -> bool:
    """In a conversation, all but these few is talk."""
    invocation = parse_command(text)
    if invocation is None or not from_owner:
        return invocation is not None and invocation.name == "pair"
    if invocation.name in ("off", "stop"):
        return True
    # "!pause for a moment, I'm thinking" is the owner talking, and must count as such.
    rest = " ".join(invocation.words)
    return invocation.name in ("pause", "resume") and (not rest or names_a_period(rest))


def command_for_reaction(key: str) -> str | None:
    """A thumb counts in any skin tone."""
    return {"👍": "!send", "👎": "!drop", "🔁": "!redo", "🔄": "!redo"}.get(key[:1])


def command_for_thumb(text: str) -> str | None:
    """A thumb that is typed by itself means what the reaction does."""
    return command_for_reaction(text.strip()) if _THUMB.fullmatch(text.strip()) else None


def parse_switch(words: Sequence[str]) -> bool | None:
    word = " ".join(words).lower().rstrip(".。!")
    if word in spellings("on", "yes", "y", "true", "match"):
        return True
    if word in spellings("off", "no", "n", "false"):
        return False
    return None

"""Reading a command as people really type it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from bridge.core.periods import names_a_period

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200e\u200f\u2060"))
_WRAPPERS = "`\"'“”‘’「」<>。"
# How clients and people address the bot: `@dailiao:example.org`, `@[Our Bot]`, `Our Bot:`.
_ADDRESS = (
    r"(?:@\[[^\]\n]{1,100}+\]|@[^\s!！]{1,255}+|(?i:dailiao|bot)"
    r"|(?:[^\s!！:：]{1,60}+ )?[^\s!！:：]{1,60}+(?: 🤖)? ?[:：])[:：,，]?"
)
_COMMAND = re.compile(
    rf"(?:{_ADDRESS})?[\s`]*[!！][ \u3000]?([A-Za-zＡ-Ｚａ-ｚ]+|暂停|暫停|停止)"
    r"(?:(?:[:：`]*\s|(?=[\d\u4e00-\u9fff]))(.*)|[`.。!！?？]*)",
    re.DOTALL,
)
# Nobody who wants it to stop should have to mind what follows the word.
_STOP = re.compile(
    rf"(?:{_ADDRESS})?[\s`]*[!！][ \u3000]?((?i:off|stop)(?![a-zA-Z])|暂停|暫停|停止|停(?!\w))(.*)",
    re.DOTALL,
)
STOPS = ("off", "stop", "pause")
_THUMB = re.compile("[👍👎][\U0001f3fb-\U0001f3ff\ufe0f]*")


@dataclass(frozen=True, slots=True)
class Invocation:
    name: str
    rest: str = field(default="", repr=False)
    """All that follows the name, as typed."""

    @property
    def words(self) -> list[str]:
        """The arguments, in their ordinary width and out of their quotes or backticks."""
        words = unicodedata.normalize("NFKC", self.rest).split()
        return [bare for word in words if (bare := word.strip(_WRAPPERS))]


def parse_command(text: str) -> Invocation | None:
    text = text.translate(_INVISIBLE).strip()
    found = _COMMAND.fullmatch(text) or _STOP.fullmatch(text)
    if found is None:
        return None
    name = unicodedata.normalize("NFKC", found[1]).lower()
    return Invocation(name if name.isascii() else "stop", (found[2] or "").strip())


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
    """A thumb in any skin tone."""
    return {"👍": "!send", "👎": "!drop"}.get(key[:1])


def command_for_thumb(text: str) -> str | None:
    """A thumb that is typed by itself means what the reaction does."""
    return command_for_reaction(text.strip()) if _THUMB.fullmatch(text.strip()) else None


def parse_switch(words: Sequence[str]) -> bool | None:
    word = " ".join(words).lower().rstrip(".。!")
    if word in ("on", "yes", "y", "true", "match", "开", "开启", "是"):
        return True
    if word in ("off", "no", "n", "false", "关", "关闭", "否"):
        return False
    return None

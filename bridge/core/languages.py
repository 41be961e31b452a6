"""Telling which language a person is speaking to the bot."""

import re

from bridge.core.syntax import mistyped_chinese_name, parse_command
from bridge.core.vocabulary import HAN

_CHINESE = re.compile(f"[{HAN}]")
_KANA = re.compile("[\u3040-\u30ff]")
_ENGLISH_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z'’]{0,19}[,.?!]{0,3}(?!\S)")
_ENGLISH_BY_ITSELF = ("help", "hello")
"""Those who write Chinese also say "ok", "hi" and "stop"."""


def language_shown_by(text: str) -> str | None:
    """None unless it is clear.

    A command's arguments are names, tokens and words for others, so only its name counts. An
    English name shows nothing, since everyone may use those.
    """
    if invocation := parse_command(text):
        return "zh" if invocation.is_chinese else None
    if mistyped_chinese_name(text):
        return "zh"
    if _KANA.search(text) or text.startswith("["):  # The bracket opens a file's description.
        return None
    characters, words = len(_CHINESE.findall(text)), len(_ENGLISH_WORD.findall(text))
    if characters > (words if _CHINESE.match(text) else 3 * words):
        return "zh"
    is_english = words > max(characters, 1) or text.lower().strip(" .?!") in _ENGLISH_BY_ITSELF
    return "en" if is_english else None

"""Recognising Pouchy tokens, so that none travels where it should not."""

import re

# Some clients escape an underscore with a backslash, lest it be read as Markdown.
_TOKEN = re.compile(r"pchy\\?_(?:\\?[a-z0-9_-]){4,}(?:[.+/=~]+[a-z0-9_-]+)*", re.I | re.ASCII)
REMOVED = "[token removed]"


def find_token(text: str) -> str | None:
    found = _TOKEN.search(text)
    return found.group().replace("\\", "") if found else None


def scrub(text: str) -> str:
    return _TOKEN.sub(REMOVED, text)

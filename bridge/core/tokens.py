"""Recognising Pouchy tokens, so that none travels where it should not."""

import re

_TOKEN = re.compile(r"pchy_[A-Za-z0-9_-]{4,}(?:[.+/=~]+[A-Za-z0-9_-]+)*", re.IGNORECASE)
REMOVED = "[token removed]"


def find_token(text: str) -> str | None:
    found = _TOKEN.search(text)
    return found.group() if found else None


def scrub(text: str) -> str:
    return _TOKEN.sub(REMOVED, text)

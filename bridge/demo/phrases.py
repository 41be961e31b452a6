"""Recognising the bot's sentences, in whichever language the owner has chosen."""

import re

from bridge.texts import LANGUAGES, catalogue


def says(text: str, *keys: str) -> bool:
    """Whether some lines of the text are one of these entries of the catalogue."""
    return any(
        re.search(_pattern(catalogue(language)[key]), text, re.DOTALL | re.MULTILINE)
        for key in keys
        for language in LANGUAGES
    )


def _pattern(entry: str) -> str:
    fixed = re.split(r"\$[a-z_]+", entry.replace("**", ""))
    return f"^{'.*?'.join(map(re.escape, fixed))}$"

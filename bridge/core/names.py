"""Names that others have chosen, made fit to stand in a sentence."""

import unicodedata

from bridge.core.tokens import scrub

MAX_NAME_LENGTH = 64
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def tidy_name(name: str, length: int = MAX_NAME_LENGTH) -> str:
    """One short line that cannot rearrange the words around it."""
    visible = (
        " " if unicodedata.category(each) in ("Cc", "Cs") or each in _REORDERING else each
        for each in scrub(name)
    )
    return " ".join("".join(visible).split())[:length]

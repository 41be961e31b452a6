"""Taking the bridge's own words to a model out of what that model says."""

import re

# A block that is never closed reaches to the end of the text.
_BLOCK = r"\[(?P<kind>briefing|recap):.*?(?:\[end of (?P=kind)\]|\Z)"
_OPENINGS = (
    r"end of (?:briefing|recap)\b",
    r"The visitor (?:has written nothing|has edited this|wrote earlier:|sent a picture that)",
    "The owner has left word",
    "Your last reply was never delivered",
    "You then used ",
    "The result is not kept",
)
# A note ends at its bracket, but not at one within a quotation.
_REST_OF_A_NOTE = r'(?:"(?:\\.|[^"\\\n])*+"?|[^\]\n"])*+\]?'
_NOTE = rf"\[(?:{'|'.join(_OPENINGS)}){_REST_OF_A_NOTE}"
_ECHO = re.compile(rf"(?:{_BLOCK}|{_NOTE})\n?", re.DOTALL)


def without_echoes(text: str) -> str:
    """They may hold the owner's wishes, or a draft that was held back."""
    return _ECHO.sub("", text)

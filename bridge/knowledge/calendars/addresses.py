"""A calendar's address, as people paste it."""

import re
import unicodedata

from yarl import URL

LONGEST_ADDRESS = 2000
_WRAPPERS = "`\"'“”‘’「」<>。., \n"
_MARKDOWN_LINK = re.compile(r"\[[^\]]*\]\((.+)\)")
_ADDRESS = re.compile(
    r"(?:(?P<scheme>https?|webcals?)://|(?=[\w-]+\.[\w.:-]+/))(?P<rest>\S+)", re.I
)


def address_in(text: str) -> str | None:
    """None unless the text is one address. It keeps its spelling, which may be signed."""
    if len(text) > 2 * LONGEST_ADDRESS + 10:  # A Markdown link may hold it twice.
        return None
    # Some clients put a backslash before what could be read as Markdown.
    text = unicodedata.normalize("NFKC", text).replace("\\", "").strip(_WRAPPERS)
    if link := _MARKDOWN_LINK.fullmatch(text):
        text = link[1].strip(_WRAPPERS)
    if not (found := _ADDRESS.fullmatch(text)) or not text.isprintable():
        return None
    address = (
        f"{'http' if (found['scheme'] or '').lower() == 'http' else 'https'}://{found['rest']}"
    )
    try:
        return address if len(address) <= LONGEST_ADDRESS and URL(address).host else None
    except ValueError:
        return None


def host_of(address: str) -> str:
    """The one part that may be shown."""
    return URL(address).host or ""

"""A backend's key or a calendar's address: how it is recognised, and where it may be sent.

A key is known by its form, by its place after `!login` or `!calendar`, or by being one that the
bridge holds.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from difflib import get_close_matches
from unicodedata import normalize
from urllib.parse import urlsplit

from bridge.core.vocabulary import pattern_for

REMOVED = "[token removed]"
SHORTEST_KNOWN_KEY = 8
"""Anything shorter is a stand-in for a server that wants no key, such as `ollama` or `EMPTY`."""

# Some clients escape an underscore with a backslash, lest it be read as Markdown.
_POUCHY = r"(?i:pchy\\?_(?:\\?[a-z0-9_-]){4,}(?:[.+/=~]+[a-z0-9_-]+)*)"
_PREFIXED = (
    r"(?<![\w-])(?:(?:sk|xai|pplx|nvapi|csk)-|(?:sk|gsk|hf|fw|tgp|ghp|github\\?_pat)\\?_|AIza)"
    r"(?=[\w\\-]{0,80}?[A-Z0-9])(?:\\?[\w-]){16,}(?:\.[\w-]{8,})*"
)
_ID_AND_SECRET = r"(?<![\w-])[0-9a-f]{32}\.[A-Za-z0-9]{16}(?![\w-])"  # Zhipu's and Z.ai's.
_SCHEME = r"(?i:https?|webcals?)://"
_IN_ADDRESS = r"[!#-&*-;=?-Z\\^_a-z~]"
# The secret addresses of Google, Outlook, iCloud and Nextcloud, and any address with a password.
_CALENDAR = (
    r"(?:/calendar/ical/[^\s/]{1,300}+/private-|/owa/calendar/|icloud\.com(?:\.cn)?/published/"
    rf"|/dav/public-calendars/|{_SCHEME}[^\s/:]{{1,200}}+:[^\s/@]{{1,200}}+@){_IN_ADDRESS}+"
)
_POUCHY_TOKEN = re.compile(_POUCHY, re.ASCII)
_ANY_KEY = re.compile(f"{_POUCHY}|{_PREFIXED}|{_ID_AND_SECRET}|{_CALENDAR}", re.ASCII)

_MAYBE_LOGIN = re.compile(
    r"(?:(?P<sign>[!！/]) ?|^)"
    rf"(?P<name>log ?-?in|[a-zａ-ｚ]{{4,7}}|(?P<chinese>{pattern_for('login')}))"
    r"(?(chinese)[:：,，`]?(?:\s{1,9}+|(?=[!-~“「]))|[:：`]?\s{1,9}+)"
    r"(?=(?P<words>\S{1,4200}+(?:\s{1,9}+\S{1,4200}+){0,5}))",
    re.I | re.M,
)
_MAYBE_CALENDAR = re.compile(
    rf"(?P<command>(?<!\w)[!！/] ?(?:{pattern_for('calendar')}|(?P<name>[a-zａ-ｚ]{{3,10}}))"
    rf"[^\n!！]{{0,60}}?\s{{0,9}}+[`<\[]{{0,3}}){_SCHEME}(?!matrix\.to/)\S+",
    re.I,
)
_WRAPPERS = "`\"'“”‘’「」<>。"


def find_token(text: str) -> str | None:
    """A Pouchy token, which no other kind of backend may see."""
    found = _POUCHY_TOKEN.search(text)
    return found.group().replace("\\", "") if found else None


def scrub(text: str) -> str:
    """The text without any key that its form gives away."""
    return _ANY_KEY.sub(REMOVED, text)


def origin_of(base_url: str) -> str:
    """A key is sent only to the origin that it was given for."""
    url = urlsplit(base_url)
    return f"{url.scheme}://{url.hostname}:{url.port or (443 if url.scheme == 'https' else 80)}"


@dataclass(frozen=True, slots=True)
class Keys:
    backends: Collection[str] = ()
    """Their names, in lower case."""
    known: Collection[str] = field(default=(), repr=False)

    def with_own(self, *secrets: str) -> "Keys":
        return Keys(self.backends, (*self.known, *secrets))

    def scrub(self, text: str) -> str:
        text = _MAYBE_CALENDAR.sub(_without_address, text)
        for secret in self.known:
            known = secret.removeprefix("https://")  # The same address may begin with `webcal://`.
            if len(known) >= SHORTEST_KNOWN_KEY:
                text = text.replace(known, REMOVED).replace(known.replace("_", "\\_"), REMOVED)
        kept, end = [], 0
        for found in _MAYBE_LOGIN.finditer(text):
            if found.start() >= end and (key := self._key_after(found)):
                kept.append(text[end : found.start("words") + key.start()])
                end = found.start("words") + key.end()
        return scrub(REMOVED.join([*kept, text[end:]]))

    def are_in(self, text: str) -> bool:
        return self.scrub(text) != text

    def _key_after(self, found: re.Match[str]) -> re.Match[str] | None:
        """The key in `!login local secret`, with a slip in the command or the backend's name."""
        if not (found["chinese"] or get_close_matches(found["name"].lower(), ["login"], 1, 0.75)):
            return None
        words = [
            word
            for word in re.finditer(r"\S+", found["words"])
            if word[0].strip(_WRAPPERS).lower() not in ("", "bearer")
        ]
        is_named = bool(words) and words[0][0].strip(_WRAPPERS).lower() in self.backends
        if is_named:
            key = words[1] if words[1:] and (found["sign"] or not words[2:]) else None
        elif found["sign"] and _opens_a_command(found):
            # Words of letters alone are talk, or the name of some backend.
            key = next((word for word in words[:2] if re.search(r"[\d_-]", word[0])), None)
            key = words[1] if len(words) == 2 else key
        else:
            return None
        return None if key and REMOVED.startswith(key[0]) else key


def _without_address(found: re.Match[str]) -> str:
    """The address in `!calendar https://…` goes, even with a slip in the command."""
    name = normalize("NFKC", found["name"] or "calendar").lower()
    is_meant = name in ("cal", "ical", "ics") or get_close_matches(name, ["calendar"], 1, 0.7)
    return found["command"] + REMOVED if is_meant else found[0]


def _opens_a_command(found: re.Match[str]) -> bool:
    """The sign in "Hi! Logan here" ends a sentence, and the one in an address is part of it."""
    before = found.string[max(found.start() - 1, 0) : found.start()]
    if found["chinese"]:  # Its sentences follow each other without a space.
        return before.strip() in ("", ":", "：", "`")
    is_attached = found.start("name") == found.end("sign")
    return before in ("", "\n") or (is_attached and not (before.isascii() and before.isalnum()))

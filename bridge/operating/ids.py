"""Whom the operator means by an id that they have typed or pasted."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from urllib.parse import unquote

from bridge.core.ids import SERVER_NAME, UserId, is_user_id
from bridge.operating import Refusal

_ID_IN_TEXT = re.compile(rf"(?<!\w)@[^\s:]+:(?>{SERVER_NAME})(?![\w:])")


def read_id(typed: str, known: Collection[UserId] = ()) -> UserId:
    """One that is not known is taken in lower case, as homeservers give them out."""
    name = typed if typed in known else _tidy(typed)
    alike = sorted(user for user in known if user.lower() == name.lower())
    if name in alike:
        return UserId(name)
    if len(alike) > 1:
        raise Refusal(f"{name} could be {' or '.join(alike)}. Mind the letter case.")
    if not is_user_id(name):
        raise Refusal(f"{typed!r} is not a Matrix id, like @ann:example.org.{_hint(name, known)}")
    return alike[0] if alike else UserId(name.lower())


def find_person(typed: str, known: Collection[UserId], what: str, mend: str = "") -> UserId:
    """One of those known. `what` they are, like "an owner", and `mend` go into the refusal."""
    user = read_id(typed, known)
    if user not in known:
        raise Refusal(f"{user} is not {what}.{_hint(user, known) or f' {mend}'}".rstrip())
    return user


def _tidy(typed: str) -> str:
    """A text with two ids is left to be refused, since a display name can pose as one."""
    text = typed.strip().strip("`")
    if "matrix.to/#/" in text or text.startswith("matrix:u/"):
        text = unquote(text.replace("matrix:u/", "@", 1))
    found = {match[0].rstrip(".") for match in _ID_IN_TEXT.finditer(text)}
    return found.pop() if len(found) == 1 else "@" + text.removeprefix("@")


def _hint(name: str, known: Collection[UserId]) -> str:
    near = get_close_matches(name, known, n=1)
    return f" Did you mean {near[0]}?" if near else ""

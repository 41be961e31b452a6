"""A distinct type for each kind of id, and the rules for Matrix user ids."""

import hashlib
import re
from typing import NewType
from urllib.parse import quote

UserId = NewType("UserId", str)
RoomId = NewType("RoomId", str)
EventId = NewType("EventId", str)
DeviceId = NewType("DeviceId", str)
TurnId = NewType("TurnId", str)
CardId = NewType("CardId", str)
NoteId = NewType("NoteId", str)
RoomKey = NewType("RoomKey", int)
"""The store's number for one room as one account sees it."""

SERVER_NAME = r"(?:\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*)(?::[0-9]{1,5})?"
_USER_ID = re.compile(rf"@[!-9;-~]+:{SERVER_NAME}")
_MAX_ID_LENGTH = 255


def is_user_id(text: str) -> bool:
    return len(text) <= _MAX_ID_LENGTH and _USER_ID.fullmatch(text) is not None


def server_of(user: UserId) -> str:
    return user.partition(":")[2]


def matches(pattern: str, user: UserId) -> bool:
    """Whether `pattern` (a user id, `*:server` or `*`) covers the user, in any letter case."""
    return pattern.lower() in ("*", f"*:{server_of(user).lower()}", user.lower())


def visitor_id(user: UserId) -> str:
    """The stable name under which a backend knows a visitor without learning their Matrix id."""
    return hashlib.sha256(user.encode()).hexdigest()[:48]


def link_to(room: RoomId) -> str:
    return f"https://matrix.to/#/{quote(room, safe='!:')}"

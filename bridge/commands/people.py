"""Whom an owner means: by id, pill, link, room, or the name of someone they have a chat with."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from bridge.commands.request import Refusal, Request
from bridge.core.ids import SERVER_NAME, UserId, is_user_id
from bridge.core.limits import clip
from bridge.core.rooms import Presence, Role, Room
from bridge.core.vocabulary import spellings
from bridge.texts import Phrase

EVERYONE = spellings("everyone", "all")
_LONGEST_ECHO = 80


async def find_person(request: Request, words: Sequence[str]) -> UserId:
    name = _bare(" ".join(words))
    rooms = await conversations(request) + await passed_over(request)
    found = {room.visitor for room in rooms if room.visitor and _is_called(room, name)}
    if len(found) > 1:
        raise Refusal(Phrase("people.ambiguous", people=", ".join(sorted(found))))
    if found:
        return found.pop()
    if is_user_id(name):
        return UserId(name)
    raise Refusal(Phrase("people.unknown", name=clip(name, _LONGEST_ECHO)))


async def find_pattern(request: Request, word: str) -> str:
    """A person, or a whole server as `*:server`."""
    server = re.fullmatch(rf"(@?\*?:)?({SERVER_NAME})", _bare(word))
    if not (server and re.search(r"[.:]|^localhost$", word)):
        return await find_person(request, [word])
    pattern, rooms = f"*:{server[2].lower()}", await conversations(request)
    # Anyone can take a server's name for their own.
    namesakes = {room.visitor for room in rooms if room.visitor and _is_called(room, word)}
    if namesakes and not server[1]:
        raise Refusal(Phrase("people.ambiguous", people=", ".join([pattern, *sorted(namesakes)])))
    return pattern


async def is_known(request: Request, words: Sequence[str]) -> bool:
    return any(_is_called(room, " ".join(words)) for room in await conversations(request))


async def conversations(request: Request, visitor: UserId | None = None) -> list[Room]:
    rooms = await (await request.transaction()).rooms.of(request.owner.id, Role.CONVERSATION)
    return [room for room in rooms if visitor in (None, room.visitor)]


async def passed_over(request: Request, visitor: UserId | None = None) -> list[Room]:
    """Two-person rooms that are not direct chats, the last to be written in first."""
    rooms = await (await request.transaction()).rooms.of(request.owner.id, Role.IGNORED)
    joined = (room for room in rooms if room.presence is Presence.PRESENT)
    return [room for room in joined if visitor in (None, room.visitor)]


def _bare(text: str) -> str:
    link = re.fullmatch(r"https://matrix\.to/#/([^/?]+).*", text)
    if link:
        return unquote(link[1])
    # A name may end in a full stop. An id or a server, which has a colon or a dot, does not.
    return text.rstrip(",;:." if re.search(r"[.:]\w", text) and " " not in text else ",;:")


def _is_called(room: Room, name: str) -> bool:
    visitor = (room.visitor or "").lower()
    if is_user_id(name):  # An id is never taken for a display name, which anyone can choose.
        return name.lower() == visitor
    names = (visitor[1:], visitor[1:].partition(":")[0], (room.visitor_name or "").lower())
    return name == room.id or name.lower().removeprefix("@") in filter(None, names)

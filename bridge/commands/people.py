"""Whom an owner means: by id, pill, link, room, or the name of someone they have a chat with."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from bridge.commands.request import Refusal, Request
from bridge.core.headings import folded
from bridge.core.ids import SERVER_NAME, UserId, is_user_id
from bridge.core.limits import clip
from bridge.core.rooms import Presence, Role, Room
from bridge.core.vocabulary import spellings
from bridge.texts import Phrase

EVERYONE = spellings("everyone", "all")
_LONGEST_ECHO = 80


async def find_person(request: Request, words: Sequence[str]) -> UserId:
    name = _bare(" ".join(words))
    if person := person_called(await known_rooms(request), name):
        return person
    if is_user_id(name):
        return UserId(name)
    raise unknown(name)


def person_called(rooms: Sequence[Room], name: str) -> UserId | None:
    """The visitor of one of these rooms. A name that fits two is refused."""
    name = _bare(name)
    found = {room.visitor for room in rooms if room.visitor and _is_called(room, name)}
    if name in found:  # Two ids may differ in their letter case alone.
        return UserId(name)
    if len(found) > 1:
        raise Refusal(Phrase("people.ambiguous", people=", ".join(sorted(found))))
    return found.pop() if found else None


def exact_id(rooms: Sequence[Room], name: str) -> UserId | None:
    """An id that no room has is taken in lower case, as homeservers give them out."""
    bare = _bare(name)
    return person_called(rooms, name) or (UserId(bare.lower()) if is_user_id(bare) else None)


def unknown(name: str) -> Refusal:
    return Refusal(Phrase("people.unknown", name=clip(name, _LONGEST_ECHO)))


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


async def known_rooms(request: Request) -> list[Room]:
    return await conversations(request) + await passed_over(request)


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


def names_of(room: Room) -> set[str]:
    """What an owner may call its visitor, short of their id."""
    visitor = (room.visitor or "")[1:]
    return {
        folded(name) for name in (visitor, visitor.partition(":")[0], room.visitor_name) if name
    }


def _is_called(room: Room, name: str) -> bool:
    if is_user_id(name):  # An id is never taken for a display name, which anyone can choose.
        return name.lower() == (room.visitor or "").lower()
    return name == room.id or folded(name).removeprefix("@") in names_of(room)

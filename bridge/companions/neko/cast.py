"""The bridge's characters: one for each owner and visitor, since each is one memory.

    dailiao-<hash of the owner>-<hash of the owner and the visitor>

The names say whose a character is, so the server's own list is the only record.
"""

import asyncio
import hashlib
from collections.abc import Mapping

from bridge.companions.errors import Misconfigured, Rejected, Unavailable
from bridge.companions.neko.api import VOICE_FIELD, Api
from bridge.companions.neko.framing import ROLE_FIELD, role
from bridge.companions.protocol import Seat
from bridge.companions.wire import Json, string
from bridge.config.models import NekoBackend
from bridge.core.ids import UserId

PREFIX = "dailiao-"

_HASH_DIGITS = 19
"""The server creates a name of 60 units, but starts no session for one of over 50 characters.
Two of these fit, with room for the `(1)` that it adds to a name in use."""
_NICKNAME_FIELDS = ("昵称", "Nickname")


def name_for(owner: UserId, visitor: UserId | None) -> str:
    """Without a visitor, what the names of all the owner's characters begin with."""
    stem = f"{PREFIX}{_hash(owner)}-"
    return stem if visitor is None else stem + _hash(f"{owner} {visitor}")


class Cast:
    def __init__(self, api: Api, config: NekoBackend) -> None:
        self._api = api
        self._template = config.template
        self._max_characters = config.max_characters
        # The server rewrites its whole list at each change, so two at once would lose one.
        self._changing = asyncio.Lock()

    async def nickname(self) -> str:
        """What the template calls itself. Fails unless there is one."""
        return self._nickname_in(self._template_in(await self._api.characters()))

    async def provide(self, seat: Seat) -> str:
        """The name of the seat's character, which is made or brought up to date if need be."""
        name = name_for(seat.owner, seat.visitor)
        async with self._changing:
            characters = await self._api.characters()
            template = self._template_in(characters)
            fields = _profile_of(template) | {ROLE_FIELD: role(self._nickname_in(template), seat)}
            if name not in characters:
                self._require_room(characters)
                name = await self._create(name, fields)
            # Only for a new role, because a rewrite costs the character its recent history.
            elif characters[name].get(ROLE_FIELD) != fields[ROLE_FIELD]:
                await self._api.rewrite(name, fields)
            voice = string(template, VOICE_FIELD)
            if voice and voice != characters.get(name, {}).get(VOICE_FIELD):
                await self._api.give_voice(name, voice)
            return name

    async def delete(self, owner: UserId, visitor: UserId | None) -> None:
        stem = name_for(owner, visitor)
        async with self._changing:
            for name in await self._api.characters():
                if name.startswith(stem):
                    await self._api.delete(name)

    async def _create(self, name: str, fields: Json) -> str:
        given = await self._api.create(name, fields)
        if not given.startswith(name):
            raise Unavailable("the new character was given a name that is not ours")
        return given

    def _require_room(self, characters: Mapping[str, Json]) -> None:
        if sum(name.startswith(PREFIX) for name in characters) >= self._max_characters:
            raise Rejected("N.E.K.O has no room for a new visitor; raise max_characters")

    def _template_in(self, characters: Mapping[str, Json]) -> Json:
        if self._template.startswith(PREFIX):
            raise Misconfigured(f"names that begin with {PREFIX} are taken; rename the template")
        if self._template not in characters:
            raise Misconfigured(
                "N.E.K.O has no character of the name in template; create it there, or name another"
            )
        return characters[self._template]

    def _nickname_in(self, template: Json) -> str:
        nicknames = (string(template, field).strip() for field in _NICKNAME_FIELDS)
        return next(filter(None, nicknames), self._template)


def _profile_of(template: Json) -> dict[str, object]:
    """Fields that begin with an underscore are the server's own records.

    The voice goes apart: a creation ignores it, and a rewrite fails if the provider lacks it.
    """
    return {
        key: value
        for key, value in template.items()
        if not key.startswith("_") and key != VOICE_FIELD
    }


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_HASH_DIGITS]

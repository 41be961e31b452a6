"""The bridge's characters: one for each owner and visitor, since each is one memory.

    dailiao-<hash of the owner>-<hash of the owner and the visitor><two random symbols>

The names say whose a character is, so the server's own lists are the only record.

The server files memory by name, and writes it in the background, even after a deletion. So a
deletion is checked, and a visitor's next character gets a new name, which inherits nothing.
"""

import asyncio
import hashlib
import secrets
from collections.abc import Collection, Mapping

import structlog

from bridge.companions.errors import Misconfigured, Rejected, Unavailable
from bridge.companions.neko import last_use
from bridge.companions.neko.api import NICKNAME_FIELDS, VOICE_FIELD, Api
from bridge.companions.neko.framing import ROLE_FIELD, role
from bridge.companions.neko.timing import Timing
from bridge.companions.protocol import ChatInfo
from bridge.config.models import NekoBackend
from bridge.core.ids import UserId
from bridge.core.wire import Json, text_at

log = structlog.get_logger()

PREFIX = "dailiao-"

# The server creates a name of 60 units, but starts no session for one of over 50 characters.
# Ours have 47, which leaves room for the `(1)` that it adds to a name in use.
_OWNER_DIGITS = 19
_VISITOR_DIGITS = 17
_RANDOM_SIGNS = "0123456789abcdefghijklmnopqrstuvwxyz"

_ERASURE_ATTEMPTS = 3
_PLACEHOLDER_FIELD = "Being erased"
"""Marks a character that exists only so that the memory under its name can be deleted."""


def stem_for(owner: UserId, visitor: UserId | None) -> str:
    """What the name of the visitor's character begins with, or the names of all the owner's."""
    stem = f"{PREFIX}{_hash(owner)[:_OWNER_DIGITS]}-"
    return stem if visitor is None else stem + _hash(f"{owner} {visitor}")[:_VISITOR_DIGITS]


class Characters:
    def __init__(self, api: Api, config: NekoBackend, timing: Timing) -> None:
        self._api = api
        self._timing = timing
        self._template = config.template
        self._max_characters = config.max_characters
        # The server rewrites its whole list at each change, so two at once would lose one.
        self._changing = asyncio.Lock()

    async def nickname(self) -> str:
        """What the template calls itself. Fails unless there is one."""
        return self._nickname_in(self._template_in(await self._api.characters()))

    async def provide(self, chat: ChatInfo) -> str:
        """The name of the chat's character, which is made or brought up to date if need be."""
        stem = stem_for(chat.owner, chat.visitor)
        async with self._changing:
            characters = await self._api.characters()
            template = self._template_in(characters)
            fields = _profile_of(template) | {ROLE_FIELD: role(self._nickname_in(template), chat)}
            theirs = (n for n in characters if n.startswith(stem) and _is_in_use(n, characters))
            if (name := min(theirs, default=None)) is None:
                self._require_room(characters)
                name = await self._create(stem + _random_ending(), fields)
            # A rewrite erases the character's recent history, so only a new role causes one.
            elif characters[name].get(ROLE_FIELD) != fields[ROLE_FIELD]:
                await self._api.rewrite(name, fields)
            # The server gives each new character a voice, and checks every character's voice at
            # the start of any session. With a hundred voices, that takes seconds.
            voice = text_at(template, VOICE_FIELD) if chat.wants_speech else ""
            if name not in characters or voice != text_at(characters[name], VOICE_FIELD):
                await self._api.give_voice(name, voice)
            if name in (days := last_use.read(characters)):  # A sweep enters the new ones.
                await last_use.write(self._api, characters, {**days, name: last_use.today()})
            return name

    async def erase(self, stem: str) -> None:
        """Returns once the server is seen to have no character and no history of such a name."""
        if not (names := await self._remaining_names(stem)):
            return
        await asyncio.sleep(self._timing.saving)
        for _ in range(_ERASURE_ATTEMPTS):
            try:
                for name in names:
                    await self._delete(name)
            except Misconfigured:
                raise
            except Unavailable as error:
                # The server gives up, with a 500, if it writes to a folder that it is removing.
                log.info("character not deleted", cause=str(error))
            await asyncio.sleep(self._timing.saving)
            if not (names := await self._remaining_names(stem)):
                return
        raise Unavailable("N.E.K.O still has the memory")

    async def sweep(self) -> None:
        """Delete what the server has written for characters that were erased before."""
        # Histories are listed first, so that a character made meanwhile is not taken for erased.
        histories = await self._api.names_with_a_history()
        characters = await self._api.characters()
        for name in {*histories, *characters}:
            if name.startswith(PREFIX) and not _is_in_use(name, characters):
                await self._delete(name)

    async def expire(self, active_stems: Collection[str]) -> None:
        """Delete the characters that have long been idle, so that new visitors find room."""
        async with self._changing:
            characters = await self._api.characters()
            known, active = last_use.read(characters), tuple(active_stems)
            idle = {name: day for name, day in known.items() if not name.startswith(active)}
            ours = (name for name in characters if name.startswith(PREFIX))
            days = {name: idle.get(name, last_use.today()) for name in ours}
            await last_use.write(self._api, characters, days)
        for name in days:
            if last_use.has_expired(name, idle):
                await self._delete_if_still_idle(name)

    async def _delete_if_still_idle(self, name: str) -> None:
        async with self._changing:
            if last_use.has_expired(name, last_use.read(await self._api.characters())):
                try:
                    await self._api.delete(name)
                except Unavailable as error:  # It must not keep the others from going.
                    log.warning("idle character not deleted", cause=str(error))

    async def _remaining_names(self, stem: str) -> list[str]:
        """Characters come first: they are deleted even if the histories cannot be listed."""
        names = [name for name in await self._api.characters() if name.startswith(stem)]
        return names or [
            name for name in await self._api.names_with_a_history() if name.startswith(stem)
        ]

    async def _delete(self, name: str) -> None:
        async with self._changing:
            # The server deletes a memory only together with its character.
            if not await self._api.delete(name):
                await self._api.delete(await self._create(name, {_PLACEHOLDER_FIELD: "yes"}))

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
        nicknames = (text_at(template, field).strip() for field in NICKNAME_FIELDS)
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


def _is_in_use(name: str, characters: Mapping[str, Json]) -> bool:
    return name in characters and _PLACEHOLDER_FIELD not in characters[name]


def _random_ending() -> str:
    return secrets.choice(_RANDOM_SIGNS) + secrets.choice(_RANDOM_SIGNS)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()

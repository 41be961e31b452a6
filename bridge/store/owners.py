"""The people whom a companion answers for."""

from datetime import datetime
from typing import TypedDict, Unpack

from pydantic import TypeAdapter
from sqlalchemy import bindparam, delete, select, update

from bridge.core.conversations import Owner
from bridge.core.ids import RoomKey, UserId
from bridge.core.reasons import Reason
from bridge.core.rules import Rules
from bridge.store.queries import Queries
from bridge.store.tables import languages, owners, rooms

_RULES = TypeAdapter(Rules)
_OWNER = select(owners).where(owners.c.id == bindparam("id"))
_LOCK = select(owners.c.id).where(owners.c.id == bindparam("id")).with_for_update()
_PERSON = select(rooms.c.person).where(rooms.c.key == bindparam("room")).scalar_subquery()
_LOCK_BY_ROOM = select(owners.c.id).where(owners.c.id == _PERSON).with_for_update()
_LANGUAGE = select(languages.c.language).where(languages.c.person == bindparam("person"))


class OwnerChanges(TypedDict, total=False):
    is_on: bool
    fault: Reason | None
    held_until: datetime | None
    answers_strangers: bool
    answers_bridged: bool
    digested_at: datetime | None
    away_since: datetime | None


class Owners(Queries):
    async def get(self, user: UserId) -> Owner | None:
        row = (await self._run(_OWNER, {"id": user})).first()
        if row is None:
            return None
        return Owner(**{**row._asdict(), "rules": _RULES.validate_json(row.rules or "{}")})

    async def lock(self, user: UserId) -> None:
        """An owner's commands and conversations may run on different replicas. This makes their
        transactions take turns, as on SQLite they all do."""
        if not self._is_sqlite:
            await self._run(_LOCK, {"id": user})

    async def lock_owner_of(self, room: RoomKey) -> None:
        if not self._is_sqlite:
            await self._run(_LOCK_BY_ROOM, {"room": room})

    async def enrol(self, owner: Owner) -> None:
        """A new token is a fresh start, but an owner's settings outlast it."""
        fresh = (
            "id",
            "backend",
            "token",
            "can_pair",
            "is_on",
            "fault",
            "held_until",
            "companion_name",
            "portrait_url",
        )
        await self._put(owners, **{name: getattr(owner, name) for name in fresh})

    async def change(self, user: UserId, **changes: Unpack[OwnerChanges]) -> None:
        await self._run(update(owners).where(owners.c.id == user).values(**changes))

    async def save_rules(self, user: UserId, rules: Rules) -> None:
        stored = _RULES.dump_json(rules, exclude_defaults=True).decode()
        await self._run(update(owners).where(owners.c.id == user).values(rules=stored))

    async def remove(self, user: UserId) -> None:
        await self._run(delete(owners).where(owners.c.id == user))
        await self._run(delete(languages).where(languages.c.person == user))

    async def language(self, person: UserId) -> str | None:
        """Anyone with a control room may choose one, enrolled or not."""
        language: str | None = (await self._run(_LANGUAGE, {"person": person})).scalar()
        return language

    async def save_language(self, person: UserId, language: str) -> None:
        await self._put(languages, person=person, language=language)

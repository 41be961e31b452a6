"""The people whom a companion answers for."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, TypedDict, Unpack

from pydantic import TypeAdapter
from sqlalchemy import bindparam, delete, func, insert, select, update

from bridge.core.conversations import Owner, PastRules
from bridge.core.ids import UserId
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role
from bridge.core.rules import Rules
from bridge.store.queries import Queries, columns_for
from bridge.store.tables import languages, owners, past_rules, rooms, turns

_RULES = TypeAdapter(Rules)
_OWNERS = select(*columns_for(Owner, owners))
_OWNER = _OWNERS.where(owners.c.id == bindparam("id"))
_SOME = _OWNERS.where(owners.c.id.in_(bindparam("ids")))
_LANGUAGE = select(languages.c.language).where(languages.c.person == bindparam("person"))


class OwnerChanges(TypedDict, total=False):
    is_on: bool
    fault: Reason | None
    held_until: datetime | None
    answers_strangers: bool
    answers_bridged: bool
    digested_at: datetime | None
    away_since: datetime | None
    origin: str
    changed_at: datetime
    barred_at: datetime | None
    is_restored: bool
    calendar: str | None
    first_run: str | None


class Owners(Queries):
    async def get(self, user: UserId) -> Owner | None:
        row = (await self._run(_OWNER, {"id": user})).first()
        return owner_from(row) if row else None

    async def all(self) -> list[Owner]:
        return [owner_from(row) for row in await self._run(_OWNERS.order_by(owners.c.id))]

    async def some(self, users: Collection[UserId]) -> dict[UserId, Owner]:
        rows = await self._run(_SOME, {"ids": list(users)}) if users else []
        return {row.id: owner_from(row) for row in rows}

    async def usage(self, turns_since: datetime) -> list[tuple[UserId, int, int]]:
        """Each owner, with the number of their chats and of their turns."""
        is_chat = (rooms.c.role == Role.CONVERSATION) & (rooms.c.presence == Presence.PRESENT)
        chats = select(func.count()).where(rooms.c.person == owners.c.id, is_chat)
        recent = select(func.coalesce(func.sum(turns.c.bills), 0)).where(
            turns.c.owner == owners.c.id, turns.c.started_at >= turns_since
        )
        return await self._run(
            select(owners.c.id, chats.scalar_subquery(), recent.scalar_subquery())
        )

    async def enrol(self, owner: Owner) -> None:
        """A new token is a fresh start, but an owner's settings outlast it."""
        login = ("id", "backend", "token", "origin", "can_pair", "companion_name", "portrait_url")
        state = ("is_on", "fault", "held_until")
        await self._put(owners, **{name: getattr(owner, name) for name in login + state})

    async def change(self, user: UserId, **changes: Unpack[OwnerChanges]) -> None:
        await self._run(update(owners).where(owners.c.id == user).values(**changes))

    async def note_fault(self, user: UserId, fault: Reason) -> bool:
        """False if one is on record already."""
        faultless = update(owners).where(owners.c.id == user, owners.c.fault.is_(None))
        return (await self._run(faultless.values(fault=fault))).rowcount > 0

    async def save_rules(self, user: UserId, rules: Rules) -> None:
        await self._run(update(owners).where(owners.c.id == user).values(rules=_dump(rules)))

    async def keep_past(self, owner: Owner, until: datetime) -> None:
        """Record how an owner stood until then. Their own words decide nothing, and stay out."""
        rules = _dump(replace(owner.rules, persona="", label=None, circles={}))
        row = {"owner": owner.id, "until": until, "is_on": owner.is_on, "rules": rules}
        await self._run(insert(past_rules).values(row))
        await self.change(owner.id, changed_at=max(until, owner.changed_at or until))

    async def past(self, owner: Owner | None, since: datetime | None) -> list[PastRules]:
        if not (owner and owner.changed_at and since and since < owner.changed_at):
            return []
        later = select(past_rules).where(past_rules.c.owner == owner.id, past_rules.c.until > since)
        rows = await self._run(later.order_by(past_rules.c.number))
        return [PastRules(row.until, row.is_on, _load(row.rules)) for row in rows]

    async def remove(self, user: UserId) -> None:
        await self._run(delete(owners).where(owners.c.id == user))

    async def forget_language(self, person: UserId) -> None:
        await self._run(delete(languages).where(languages.c.person == person))

    async def language(self, person: UserId) -> str | None:
        """Anyone with a control room may choose one, enrolled or not."""
        return await self._value(_LANGUAGE, {"person": person})

    async def save_language(self, person: UserId, language: str) -> None:
        await self._put(languages, person=person, language=language, is_chosen=True)

    async def follow_language(self, person: UserId, language: str) -> None:
        """The one that they write in, unless they have chosen one."""
        if not await self._value(select(languages.c.is_chosen).where(languages.c.person == person)):
            await self._put(languages, person=person, language=language, is_chosen=False)


def owner_from(row: Sequence[Any]) -> Owner:
    values = dict(zip(Owner.__match_args__, row, strict=True))
    return Owner(**{**values, "rules": _load(values["rules"])})


def _dump(rules: Rules) -> str:
    return _RULES.dump_json(rules, exclude_defaults=True).decode()


def _load(stored: str | None) -> Rules:
    return _RULES.validate_json(stored or "{}")

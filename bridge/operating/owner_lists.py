"""How the owners stand, as the operator sees it. It holds none of their words."""

from datetime import datetime

from bridge.config import Config
from bridge.core.conversations import Owner
from bridge.core.devices import Trust
from bridge.core.ids import UserId
from bridge.core.limits import DAY
from bridge.core.reasons import Reason
from bridge.core.rooms import Role
from bridge.core.spending import month_of
from bridge.operating.ids import find_person
from bridge.operating.stores import reading
from bridge.relay.accounts.admission import as_admitted
from bridge.store import Transaction

Facts = dict[str, object]
WHO_IS = "`dailiao owners list` shows who is."
_NONE = "-"


async def list_owners(config: Config) -> list[Facts]:
    async with reading(config) as tx:
        return list((await _rows(tx, config)).values())


async def describe_owner(config: Config, typed: str) -> Facts:
    async with reading(config) as tx:
        rows = await _rows(tx, config)
        person = find_person(typed, rows, "an owner", WHO_IS)
        facts = rows[person]
        if since := (await tx.bans.all()).get(UserId(person.lower())):
            facts["banned_since"] = _moment(since)
        if owner := await tx.owners.get(person):
            facts |= await _details(tx, owner) | await _this_month(tx, config, owner)
    return facts


async def _rows(tx: Transaction, config: Config) -> dict[UserId, Facts]:
    """Of the owners, and of those who are banned and not enrolled."""
    banned, rows = await tx.bans.all(), dict[UserId, Facts]()
    for person, chats, turns in await tx.owners.usage(turns_since=tx.now - DAY):
        if owner := await tx.owners.get(person):
            is_banned = banned.pop(UserId(person.lower()), None)
            state = "banned" if is_banned else await _state(tx, config, owner)
            facts = (owner.backend, state, owner.rules.mode, await _link(tx, person), chats, turns)
            rows[person] = _row(person, *facts)
    rows |= {person: _row(person, _NONE, "banned", _NONE, "no", 0, 0) for person in banned}
    return dict(sorted(rows.items()))


def _row(*facts: object) -> Facts:
    names = ("owner", "backend", "state", "mode", "linked", "chats", "turns_24h")
    return dict(zip(names, facts, strict=True))


async def _state(tx: Transaction, config: Config, owner: Owner) -> str:
    if (admitted := as_admitted(owner, config)) is None:
        return "shut_out"
    if all(room.awaits_person for room in await tx.rooms.of(owner.id, Role.CONTROL)):
        return Reason.NO_CONTROL_ROOM
    return admitted.fault or ("on" if owner.is_on else "off")


async def _link(tx: Transaction, person: UserId) -> str:
    if not await tx.accounts.is_linked(person):
        return "no"
    return "unsigned" if await tx.accounts.trust(person) is Trust.UNSIGNED else "yes"


async def _details(tx: Transaction, owner: Owner) -> Facts:
    rules, notes = owner.rules, await tx.notes.of(owner.id)
    return {
        "own_key": _yes_or_no(owner.token),
        "paused": _yes_or_no(rules.is_paused(None, tx.now)),
        "within_hours": _yes_or_no(rules.is_on_duty(tx.now)),
        "timezone": rules.timezone,
        "language": await tx.language_of(owner.id),
        "takes_calls": _yes_or_no(rules.calls_wait is not None),
        "has_calendar": _yes_or_no(owner.calendar),
        "notes": len(notes),
        "note_characters": sum(note.length for note in notes),
        "chats_waiting": len(await tx.inbox.waiting_for(owner.id)),
    }


async def _this_month(tx: Transaction, config: Config, owner: Owner) -> Facts:
    used, limits = await tx.ledger.of_owner(month_of(tx.now), owner.id), config.limits.of(owner.id)
    return {
        "turns_this_month": used.turns,
        "tokens_this_month": used.tokens if used.tokens or not used.turns else None,
        "call_minutes_this_month": used.call_minutes,
        "limit_turns_per_day": limits.turns_per_owner_per_day,
        **{f"limit_{measure}_per_month": most for measure, most in limits.monthly.items()},
    }


def _yes_or_no(fact: object) -> str:
    return "yes" if fact else "no"


def _moment(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")

"""How things stand for an owner."""

from datetime import datetime, timedelta

from bridge.commands.calls import describe_calls
from bridge.commands.lists import describe_audience
from bridge.commands.modes import describe_modes
from bridge.commands.pausing import describe_pause, describe_takeover
from bridge.commands.people import conversations
from bridge.commands.request import Request
from bridge.commands.schedule import describe_hours
from bridge.config import Config
from bridge.core.cards import CardKind
from bridge.core.conversations import Owner
from bridge.core.devices import LinkState, Trust
from bridge.core.hours import format_time
from bridge.core.ids import UserId
from bridge.core.rooms import Presence, Room
from bridge.core.rules import Rules
from bridge.core.spending import Spender, Totals, month_of
from bridge.relay.budgets import describe_limit, limits_on, spender_for
from bridge.relay.notices import visitor_link
from bridge.relay.turns.failures import fault_phrase
from bridge.relay.turns.replies import label_for
from bridge.store import Transaction
from bridge.texts import Phrase, lines
from bridge.texts.times import duration_phrase, end_phrase

MOST_NAMED = 50


async def status(request: Request) -> Phrase:
    owner, tx = request.owner, await request.transaction()
    rooms = [room for room in await conversations(request) if room.presence is Presence.PRESENT]
    waiting = sum((await tx.inbox.waiting_for(owner.id)).values())
    drafts = len(await tx.cards.pending(CardKind.DRAFT, owner.id))
    questions = len(await tx.cards.pending(CardKind.QUESTION, owner.id))
    meetings = len(await tx.cards.pending(CardKind.MEETING, owner.id))
    usage = await tx.turns.usage(owner.id, None, request.now)
    limit = request.services.config.limits.of(owner.id).turns_per_owner_per_day
    return lines(
        Phrase("status.on", backend=owner.backend) if owner.is_on else Phrase("status.off"),
        *([fault_phrase(owner.fault)] if owner.fault else []),
        *describe_modes(owner.rules),
        *describe_hours(owner.rules, request.now),
        *describe_audience(owner.rules),
        *_changed_settings(owner, request.name),
        *await _link(tx, owner),
        *_pauses(owner.rules, rooms, request.now),
        *_opt_outs(await tx.opt_outs.visitors_of(owner.id)),
        Phrase("status.notes", notes=len(await tx.notes.of(owner.id))),
        Phrase("status.calendar") if owner.calendar else Phrase("status.no_calendar"),
        Phrase("status.chats", chats=len(rooms), waiting=waiting, drafts=drafts),
        Phrase("status.cards", questions=questions, meetings=meetings),
        Phrase("status.usage", used=usage.owner_day, limit=limit),
        *await _this_month(tx, request.services.config, owner),
    )


async def _this_month(tx: Transaction, config: Config, owner: Owner) -> list[Phrase]:
    used = await tx.ledger.by_spender(month_of(tx.now), owner.id)
    told = [_use(*each) for each in used.items()] or [Phrase("usage.nothing")]
    if owner.backend in config.backends:
        spender = spender_for(config, owner.id, owner.backend, owner.token)
        told += map(describe_limit, await limits_on(tx, config, spender))
    return told


def _use(spender: Spender, totals: Totals) -> Phrase:
    tokens: str | Phrase = f"{totals.tokens:,}"
    if not totals.tokens:
        tokens = Phrase("usage.unknown")
    elif totals.unreported_turns:
        tokens = Phrase("usage.at_least", count=tokens)
    return Phrase(
        "usage.month",
        backend=spender.backend,
        payer=Phrase(f"payer.{spender.payer}"),
        turns=f"{totals.turns:,}",
        tokens=tokens,
        minutes=f"{totals.call_minutes:g}",
    )


def _changed_settings(owner: Owner, name: str) -> list[Phrase]:
    """The lesser settings, where they are not the default."""
    rules, told = owner.rules, []
    if rules.takeover != Rules().takeover:
        told.append(describe_takeover(rules))
    if rules.calls_wait is not None:
        told.append(describe_calls(rules))
    if rules.recap:
        told.append(Phrase("recap.on"))
    if rules.label:
        told.append(Phrase("labelling.now", label=label_for(owner, name)))
    if rules.digest_at is not None:
        told.append(Phrase("status.digest", time=format_time(rules.digest_at)))
    return told


async def _link(tx: Transaction, owner: Owner) -> list[Phrase]:
    device, trust = await tx.accounts.device(owner.id), await tx.accounts.trust(owner.id)
    is_linking = await tx.accounts.link_state(owner.id) is LinkState.FIRST_SYNC
    if is_linking and device and device.linked_at:
        # The homeserver says nothing until it has finished, so time is all that can be shown.
        seconds = max(1, round((tx.now - device.linked_at).total_seconds()))
        return [Phrase("status.linking", time=duration_phrase(timedelta(seconds=seconds)))]
    if trust is None:
        return [Phrase("status.unlinked")]
    return [
        Phrase("status.unsigned") if trust is Trust.UNSIGNED else Phrase("status.linked"),
        Phrase("strangers.on") if owner.answers_strangers else Phrase("strangers.off"),
        Phrase("bridged.on") if owner.answers_bridged else Phrase("bridged.off"),
    ]


def _opt_outs(visitors: list[UserId]) -> list[Phrase]:
    people = ", ".join([*visitors[:MOST_NAMED], *(["…"] if visitors[MOST_NAMED:] else [])])
    return [Phrase("status.opted_out", people=people)] if visitors else []


def _pauses(rules: Rules, rooms: list[Room], now: datetime) -> list[Phrase]:
    told = describe_pause(rules, now)
    for who in rules.contacts:
        told += describe_pause(rules, now, who)
    for room in rooms:
        if room.pause:
            told.append(Phrase("status.looping", who=visitor_link(room)))
        elif (end := room.takeover_ends(rules.takeover)) and now < end:
            until = end_phrase(end, rules.zone)
            told.append(Phrase("status.taken_over", who=visitor_link(room), until=until))
    return told

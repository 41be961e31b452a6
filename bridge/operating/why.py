"""Why a visitor's messages to an owner went unanswered. No text leaves this module."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import get_close_matches

from bridge.config import Config
from bridge.core.conversations import Conversation, Owner, Waiting
from bridge.core.decide import Hold, Leave, decide
from bridge.core.ids import EventId, RoomId, UserId
from bridge.core.moments import FOREVER
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room
from bridge.core.rules import Mode
from bridge.operating.ids import find_person, read_id
from bridge.operating.stores import reading
from bridge.relay.accounts.admission import as_admitted
from bridge.relay.budgets import first_reached, limits_on, spender_for
from bridge.relay.turns.plan import limits_for
from bridge.store import Transaction
from bridge.texts import catalogue

_END_BY_THEMSELVES = (Reason.GRACE, Reason.MINUTE_LIMIT, Reason.RATE_LIMITED)
_IN_THE_THIRD_PERSON = {
    "you were": "the owner was",
    "you have": "the owner has",
    "yourself": "themselves",
    "yours": "the owner's",
    "your": "the owner's",
    "you": "the owner",
    "they are": "the visitor is",
    "they want": "the visitor wants",
    "they": "the visitor",
    "their daily": "the visitor's daily",
    "I": "the bot",
    "me": "the bot",
}
_PERSON = re.compile(rf"\b({'|'.join(_IN_THE_THIRD_PERSON)})\b")


@dataclass(frozen=True, slots=True)
class Verdict:
    """What would become of a message that was sent now."""

    fate: str
    reason: Reason | None = None
    until: datetime | None = None
    explanation: str = ""


@dataclass(frozen=True, slots=True)
class Message:
    at: datetime
    event: EventId
    is_waiting: bool
    reason: Reason | None
    explanation: str


@dataclass(frozen=True, slots=True)
class Chat:
    room: RoomId
    is_linked: bool
    now: Verdict
    messages: list[Message]


@dataclass(frozen=True, slots=True)
class Explanation:
    owner: UserId
    visitor: UserId
    chats: list[Chat]
    remarks: list[str]


async def explain(config: Config, typed_owner: str, typed_visitor: str, last: int) -> Explanation:
    async with reading(config) as tx:
        owners = {owner.id: owner for owner in await tx.owners.all()}
        visitor = read_id(typed_visitor, await tx.rooms.visitors())
        rooms = await tx.rooms.with_visitor(visitor)
        known = {*owners, *(room.person for room in rooms)}  # They may never have logged in.
        mend = "The owner comes first, and `dailiao owners list` shows who is one."
        person = find_person(typed_owner, known, "an owner", mend)
        rooms, owner = [room for room in rooms if room.person == person], owners.get(person)
        stored = [await tx.conversations.get(room.key) for room in rooms]
        chats = [await _chat(tx, config, each, last) for each in stored if each]
        remarks = [each for room in rooms for each in _about_room(room)]
        if not rooms:
            remarks += await _why_no_chat(tx, config, person, visitor)
        if await tx.bans.has(person):
            remarks.append(f"{person} is banned. `dailiao owners unban` lifts that.")
        elif owner and not as_admitted(owner, config):
            remarks.append(f"{person} is shut out, or their backend is no longer in the config.")
        if owner and not chats:
            remarks += await _standing_obstacles(tx, owner, visitor)
    return Explanation(person, visitor, chats, remarks)


def sentence_for(reason: Reason | None) -> str:
    """What the owner's own `!why` says, as said of them."""
    words = catalogue("en").get(f"why.{reason or 'in_hand'}", str(reason))
    words = _PERSON.sub(lambda found: _IN_THE_THIRD_PERSON[found[0]], words)
    return f"{words[0].upper()}{words[1:]}."


async def _chat(tx: Transaction, config: Config, stored: Conversation, last: int) -> Chat:
    room, messages = stored.room, []
    for each in await tx.inbox.fates(room, last):
        reason = each.outcome or room.hold
        messages.append(
            Message(each.sent_at, each.event, not each.outcome, reason, sentence_for(reason))
        )
    return Chat(room.id, room.is_linked, await _verdict(tx, config, stored), messages)


async def _verdict(tx: Transaction, config: Config, stored: Conversation) -> Verdict:
    """By the bridge's own rules, as far as the store knows the facts."""
    room, misfit = stored.room, None
    if room.presence in (Presence.LEAVING, Presence.GONE):
        misfit = Reason.UNLINKED if room.is_linked else Reason.REMOVED
    elif room.is_linked and not await tx.accounts.is_linked(room.person):
        misfit = Reason.UNLINKED
    chat = replace(
        stored,
        owner=as_admitted(stored.owner, config),
        misfit=misfit,
        is_unsigned=room.hold is Reason.UNSIGNED and stored.is_unsigned,  # It may be unencrypted.
    )
    limits = limits_for(config, room.person)
    usage = await tx.turns.usage(room.person, chat.visitor, tx.now)
    if owner := chat.owner:
        spender = spender_for(config, owner.id, owner.backend, owner.token)
        if reached := first_reached(await limits_on(tx, config, spender)):
            usage = replace(usage, monthly_limit=reached.reason)
    match decide(Waiting(0, EventId(""), "…", tx.now), chat, usage, limits, tx.now):
        case Leave(Reason.NOT_ENROLLED) if stored.owner:
            state = "banned" if await tx.bans.has(room.person) else "shut out by the config"
            return Verdict("left", Reason.NOT_ENROLLED, None, f"The owner is {state}.")
        case Leave(reason):
            return Verdict("left", reason, _end_of(reason, chat, tx.now), sentence_for(reason))
        case Hold(reason, until):
            end = until if reason in _END_BY_THEMSELVES else None
            return Verdict("held", reason, end, sentence_for(reason))
    if chat.turn and chat.turn.retry_at:
        return Verdict("held", Reason.RETRYING, None, sentence_for(Reason.RETRYING))
    return Verdict("drafted" if chat.mode is Mode.DRAFT else "answered")


def _end_of(reason: Reason, chat: Conversation, now: datetime) -> datetime | None:
    if reason is Reason.TAKEOVER:
        return chat.room.takeover_ends(chat.rules.takeover)
    if reason is not Reason.PAUSED or chat.room.pause:
        return None
    pauses = filter(None, (chat.rules.pause_of(None), chat.rules.pause_of(chat.visitor)))
    end = max((pause.end for pause in pauses if pause.covers(now)), default=None)
    return end if end and end < FOREVER else None


def _about_room(room: Room) -> list[str]:
    if room.presence is Presence.OFFERED:
        return [f"The owner has not accepted the invitation to {room.id}. `!strangers on` would."]
    if room.role is Role.IGNORED:
        return [f"{room.id} is not marked as a direct chat, so the bridge does not read it."]
    remarks = []
    if room.presence in (Presence.EXPECTED, Presence.INVITED, Presence.JOINING):
        remarks.append(f"The bridge has yet to join {room.id}.")
    if room.awaits_person:
        remarks.append(f"The visitor has yet to join {room.id}.")
    if room.erased_until:
        remarks.append(f"What was said in {room.id} until {shown(room.erased_until)} is erased.")
    return remarks


async def _why_no_chat(
    tx: Transaction, config: Config, owner: UserId, visitor: UserId
) -> list[str]:
    others = {room.visitor for room in await tx.rooms.of(owner, Role.CONVERSATION) if room.visitor}
    near = get_close_matches(visitor, others, n=1)
    if await tx.accounts.is_linked(owner):
        cause = (
            "The owner is linked, so the visitor has not written since then, or their room has "
            "a third person, or is bridged from another network without `!bridged on`."
        )
    else:
        cause = (
            f"The owner is not linked, so they must invite {config.matrix.user_id} into a room "
            "with the visitor and nobody else, or send `!link`."
        )
    hint = f" Did you mean {near[0]}?" if near else ""
    return [f"The bridge knows no chat of {owner} with {visitor}.{hint}", cause]


async def _standing_obstacles(tx: Transaction, owner: Owner, visitor: UserId) -> list[str]:
    """What would stand in the way of a chat, once there was one."""
    reasons = (
        None if owner.is_on else Reason.OFF,
        owner.rules.exclusion(visitor),
        Reason.OPTED_OUT if await tx.opt_outs.covers(owner.id, visitor, tx.now) else None,
    )
    return [f"Besides ({reason}): {sentence_for(reason)}" for reason in reasons if reason]


def shown(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"

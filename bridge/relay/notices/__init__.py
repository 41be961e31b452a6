"""What the bot tells one person. It goes into the outbox, and only ever to a control room."""

from collections.abc import Sequence
from datetime import timedelta

from bridge.core.ids import CardId, RoomKey, TurnId, UserId, link_to
from bridge.core.limits import DAY, HOUR
from bridge.core.reasons import Reason
from bridge.core.rooms import Room, Roster
from bridge.matrix.render import render_notice
from bridge.relay.notices.merging import spend_allowance
from bridge.store import Transaction
from bridge.store.queries.outbox import Content
from bridge.texts import Link, Phrase

LEFT = "left:"
"""The prefix of the topics under which an owner hears that messages were left to them."""
_OUTAGE = "outage"
_BETWEEN_OUTAGE_NOTICES = 6 * HOUR


async def answer(
    tx: Transaction, person: UserId, room: RoomKey | None, phrase: Phrase, language: str = ""
) -> None:
    """Answer what a person just said, in that room if it is theirs alone."""
    language = language or await tx.language_of(person)
    parts = render_notice(phrase.plain(language), phrase.html(language), "m.notice")
    await tx.outbox.add_notice(person, parts, tx.now, room=room)


async def tell(
    tx: Transaction,
    person: UserId,
    phrase: Phrase,
    card: CardId | None = None,
    offer: str | None = None,
    chat: RoomKey | None = None,
) -> None:
    """News for a person. It is an `m.text`, so that their client notifies them.

    What a visitor can cause again and again names its `chat`. Cards are capped with the turns.
    """
    parts = await _as_news(tx, person, phrase)
    if chat:
        await pass_on(tx, person, chat, phrase.key, parts)
    else:
        await tx.outbox.add_notice(person, parts, tx.now, card=card, offer=offer)


async def tell_in_full(tx: Transaction, chat: Room, phrase: Phrase) -> None:
    """News of a chat that the turns' limits cap, so it is never merged. It is erased with it."""
    parts = await _as_news(tx, chat.person, phrase)
    await tx.outbox.add_notice(chat.person, parts, tx.now, room=chat.key)


async def pass_on(
    tx: Transaction, person: UserId, chat: RoomKey, kind: str, parts: Sequence[Content]
) -> None:
    """News of a chat. It spends that chat's allowance, and is erased with it if still unsent."""
    behind_others = await tx.outbox.held_until(person, chat)
    if until := behind_others or await spend_allowance(tx, person, chat):
        await tx.outbox.hold_notice(person, parts, tx.now, chat=chat, kind=kind, until=until)
    else:
        await tx.outbox.add_notice(person, parts, tx.now, room=chat)


async def tell_once(
    tx: Transaction,
    person: UserId,
    topic: str,
    phrase: Phrase,
    per: timedelta = DAY,
    chat: RoomKey | None = None,
) -> None:
    if await is_news(tx, person, topic, per):
        await tell(tx, person, phrase, chat=chat)


async def tell_of_delay(tx: Transaction, room: Room, turn: TurnId, phrase: Phrase) -> None:
    """Once for each turn, and not at all if the turn ends first."""
    parts = await _as_news(tx, room.person, phrase)
    await tx.outbox.add_notice(room.person, parts, tx.now, room=room.key, delayed=turn)


async def tell_of_outage(
    tx: Transaction, owner: UserId, turn: TurnId, phrase: Phrase, kind: str = ""
) -> None:
    """Once in a while for each kind, and not at all if the turn ends first."""
    if await is_news(tx, owner, f"{_OUTAGE}:{kind}", _BETWEEN_OUTAGE_NOTICES):
        await tx.outbox.add_outage_notice(owner, await _as_news(tx, owner, phrase), tx.now, turn)


async def withdraw_delays(tx: Transaction, owner: UserId, turn: TurnId) -> None:
    """The turn has ended. An outage that its owner has not heard of is still news."""
    await tx.outbox.remove_delay_notices(owner, turn)
    if await tx.outbox.remove_outage_notices(owner, turn):
        await tx.told.forget(owner, _OUTAGE)


async def report(
    tx: Transaction, room: Room, reason: Reason, occasion: str = "", per: timedelta = DAY
) -> None:
    """Tell an owner why messages are left to them: once a day, or once for each occasion."""
    phrase = Phrase(f"left.{reason}", who=visitor_link(room))
    topic = f"{LEFT}{room.key}:{reason}:{occasion}"
    await tell_once(tx, room.person, topic, phrase, per, room.key if occasion else None)


async def is_news(tx: Transaction, person: UserId, topic: str, per: timedelta = DAY) -> bool:
    return await tx.told.is_news(person, topic, tx.now, until=tx.now + per)


def visitor_link(room: Room) -> Link:
    """The visitor, leading to the chat. The id is always shown, since anyone can take any name."""
    assert room.visitor, "only a conversation has a visitor"
    name = f"{room.visitor_name} ({room.visitor})" if room.visitor_name else room.visitor
    return Link(name, link_to(room.id))


def room_link(room: Room, roster: Roster | None = None) -> Link:
    url = link_to(room.id)
    return Link(f"“{roster.title(room)}”" if roster else url, url)


async def _as_news(tx: Transaction, person: UserId, phrase: Phrase) -> Sequence[Content]:
    language = await tx.language_of(person)
    return render_notice(phrase.plain(language), phrase.html(language), "m.text")

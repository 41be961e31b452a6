"""Finding the card that an owner means, and passing their word on it to a chat."""

import re
from dataclasses import replace

from bridge.commands.request import Refusal, Request
from bridge.core.cards import Approval, Card, CardKind
from bridge.core.events import Message
from bridge.core.ids import RoomKey
from bridge.core.media import Enclosure, MessageExtras
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room
from bridge.core.turns import Cause
from bridge.texts import Phrase

LONGEST_WORD = 4000
"""In characters, of what an owner tells their companion on a card."""


def card_number(words: list[str]) -> int | None:
    found = re.fullmatch(r"(?:草稿 ?|问题 ?)?#?([0-9]{1,9})[号號]?[:,.]?", " ".join(words))
    return int(found[1]) if found else None


async def card_meant(request: Request, words: list[str]) -> Card | None:
    """The one that the words number, or with no words the one that the command is on."""
    owner, tx = request.owner, await request.transaction()
    if (number := card_number(words)) is not None:
        return await tx.cards.numbered(owner.id, number)
    return await tx.cards.get(request.said.card) if request.said.card and not words else None


async def still_waiting(request: Request, card: Card) -> Card:
    """The card as it stands in the command's transaction. Refuses one that waits no longer."""
    card = await (await request.transaction()).cards.get(card.id) or card
    if card.approval is not Approval.PENDING:
        raise Refusal(Phrase("card.decided", number=card.number))
    if card.outcome:
        raise Refusal(Phrase("card.closed", number=card.number, why=Phrase(f"why.{card.outcome}")))
    return card


async def room_of(request: Request, card: Card) -> Room:
    room = await (await request.transaction()).rooms.get(card.room)
    assert room, "an open card has a room"
    return room


async def pass_to_chat(
    request: Request, card: Card, cause: Cause, text: str, enclosure: Enclosure | None = None
) -> None:
    """It starts a turn in the card's chat, dated from the command."""
    if len(text) > LONGEST_WORD:
        raise Refusal(Phrase("card.too_long", longest=LONGEST_WORD))
    tx, said = await request.transaction(), request.said
    if card.kind is not CardKind.DRAFT:
        card = replace(card, room=await _latest_room(request, await room_of(request, card)))
        await tx.cards.move(card, card.room)
    extras = MessageExtras(
        thread=await tx.inbox.thread_of(card.room, card.turn), enclosure=enclosure
    )
    word = Message(said.event, said.sender, text, said.sent_at, extras=extras)
    await tx.inbox.add_cause(card.room, word, cause, card.id)
    await tx.cards.judge(card, Approval.REDONE if cause is Cause.REDO else Approval.APPROVED)


async def _latest_room(request: Request, room: Room) -> RoomKey:
    """The chat may have been upgraded since, and nobody reads the room that it has left."""
    rooms = await (await request.transaction()).rooms.of(room.person, Role.CONVERSATION)
    theirs = {
        each.id: each
        for each in rooms
        if (each.account, each.visitor) == (room.account, room.visitor)
        and each.presence is Presence.PRESENT
    }
    while room.successor and (successor := theirs.pop(room.successor, None)):
        room = successor
    return room.key


async def dismiss(request: Request, card: Card) -> Phrase:
    card, tx = await still_waiting(request, card), await request.transaction()
    await tx.cards.judge(card, Approval.DROPPED)
    await tx.cards.close(card, Reason.DRAFT_DROPPED, tx.now)
    return Phrase("card.dropped", number=card.number)

"""Queueing what a person says in their control room."""

from dataclasses import replace

from bridge.core.events import Edit, Event, Locked, Message, Reaction, Redaction, Unlocked
from bridge.core.ids import EventId
from bridge.core.limits import MINUTE
from bridge.core.rooms import Room, Roster
from bridge.core.syntax import command_for_reaction, parse_command
from bridge.relay import notices
from bridge.relay.intake.missing_keys import explain_withheld_command
from bridge.relay.notes.origins import tell_what_stays
from bridge.store import Transaction
from bridge.texts import Phrase

_FILES_SENT_TOGETHER = MINUTE / 6


async def take_from_control_room(
    tx: Transaction, room: Room, roster: Roster, event: Event | None
) -> None:
    match event:
        case Locked() if event.sender == room.person:
            await tx.commands.add(room.key, event)
            await explain_withheld_command(tx, room, event)
            if not event.is_overdue:  # Its key is awaited from now on.
                await tx.rooms.change(room, changed_at=tx.now)
        case Unlocked():
            # One that has been given up has been typed again.
            if await tx.commands.unlock(room.key, event.id, room.person):
                await take_from_control_room(tx, room, roster, event.event)
        case Edit(message, target):
            if message.sender == room.person and not message.is_automated:
                about = await tx.commands.about(room.key, target)
                await _take_message(tx, room, roster, replace(message, reply_to=about), target)
        case Redaction(target):
            await tell_what_stays(tx, room, target)
        case Message(is_automated=False) if event.sender == room.person:
            await _take_message(tx, room, roster, event)
        # Clients send reactions unencrypted, so a plain one has to count.
        case Reaction() if event.sender == room.person:
            text = command_for_reaction(event.key)
            if text and (card := await tx.outbox.card_shown_by(event.target, room.person)):
                said = Message(event.id, event.sender, text, event.sent_at)
                await tx.commands.add(room.key, replace(said, reply_to=event.target), card)


async def _take_message(
    tx: Transaction, room: Room, roster: Roster, message: Message, edited: EventId | None = None
) -> None:
    if could_be_forged(message, roster):
        if await notices.is_news(tx, room.person, f"unencrypted:{room.key}", MINUTE):
            await notices.answer(tx, room.person, room.key, Phrase("command.unencrypted"))
        return
    await tx.rooms.change(room, changed_at=tx.now)
    if note := _as_note(message, edited):
        await tx.commands.add(room.key, note)
        return
    if edited:
        await tell_what_stays(tx, room, edited)
    about = message.reply_to
    card = await tx.outbox.card_shown_by(about, room.person) if about else None
    if card and message.is_attachment:  # Its description is no text to send.
        message = replace(message, text="!say")
    elif message.document and await tx.owners.get(room.person):
        if await notices.is_news(tx, room.person, f"file:{room.key}", _FILES_SENT_TOGETHER):
            await notices.answer(tx, room.person, room.key, Phrase("document.hint"))
        if not message.caption:  # A caption may hold a key, which is to be deleted.
            return
    await tx.commands.add(room.key, message, card)


def _as_note(message: Message, edited: EventId | None) -> Message | None:
    """A `!note` as it is queued: about its file, if it has one. An edit is always about something,
    which tells the command to look for the note that it replaces."""
    text = message.caption or message.text
    invocation = parse_command(text)
    if invocation is None or invocation.name != "note":
        return None
    about = (edited or message.id) if message.caption else (message.reply_to or edited)
    return replace(message, text=text, reply_to=about)


def could_be_forged(message: Message, roster: Roster) -> bool:
    """A homeserver can put a plain message in anyone's mouth."""
    return roster.is_encrypted and not message.was_encrypted

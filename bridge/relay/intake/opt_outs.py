"""A visitor's `!stop` and `!start`.

They take effect at intake, so that they hold for the very next message. They are recorded even for
someone who is not enrolled, and who may be by tomorrow.
"""

from dataclasses import replace

from bridge.core.conversations import Owner
from bridge.core.events import Edit, Event, Message, Unlocked
from bridge.core.lanes import ConversationLane
from bridge.core.languages import language_shown_by
from bridge.core.media import MessageExtras
from bridge.core.rooms import Role, Room, Roster
from bridge.core.syntax import parse_command
from bridge.core.turns import Cause
from bridge.relay import notices
from bridge.relay.intake.control_rooms import could_be_forged
from bridge.store import Transaction
from bridge.texts import Phrase


def word_on_opting_out(event: Event | None, room: Room) -> Message | None:
    match event:
        case Edit(message) | Unlocked(event=message):
            return word_on_opting_out(message, room)
        case Message(is_automated=False) if event.sender == room.visitor:
            command = parse_command(event.text)
            is_start = command and command.name == "start" and not command.words
            return event if is_start or (command and command.name == "stop") else None
    return None


async def obey_visitor(
    tx: Transaction, room: Room, roster: Roster, owner: Owner | None, word: Message
) -> None:
    command, who = parse_command(word.text), notices.visitor_link(room)
    if command and command.name == "start":
        is_genuine = not could_be_forged(word, roster)
        if is_genuine and await tx.opt_outs.end(room.person, word.sender, word.sent_at) and owner:
            await tx.told.forget(owner.id, f"{notices.LEFT}{room.key}:")
            await notices.tell(tx, owner.id, Phrase("opt_out.ended", who=who), chat=room.key)
        return
    if not await tx.opt_outs.begin(room.person, word.sender, word.sent_at) or owner is None:
        return
    await notices.tell(tx, owner.id, Phrase("opt_out.begun", who=who), chat=room.key)
    language = language_shown_by(word.text) or await tx.language_of(owner.id)
    line = Phrase("opt_out.confirmed").plain(language)
    confirmation = replace(word, text=line, extras=MessageExtras(thread=word.extras.thread))
    await tx.inbox.add_cause(room.key, confirmation, Cause.OPT_OUT)
    for chat in await tx.rooms.of(owner.id, Role.CONVERSATION):
        if chat.visitor == word.sender:  # A reply may be about to go out in another of them.
            tx.wake(ConversationLane(chat.key))

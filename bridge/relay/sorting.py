"""Sorting a room's events into the queues: commands, talk, and the echoes of our own sending."""

from collections.abc import Sequence
from dataclasses import replace

import structlog

from bridge.core.clock import Clock
from bridge.core.events import (
    Activity,
    Call,
    Departure,
    Echo,
    Edit,
    Event,
    Locked,
    Message,
    Reaction,
    Redaction,
    Unlocked,
)
from bridge.core.ids import UserId
from bridge.core.limits import MINUTE
from bridge.core.reasons import Reason
from bridge.core.rooms import Role, Room, Roster
from bridge.core.syntax import command_for_reaction, is_conversation_command, parse_command
from bridge.core.tokens import find_token, scrub
from bridge.core.work import Converse
from bridge.relay.drafts import withdraw_if_pending
from bridge.relay.notices import Notices, room_link
from bridge.relay.typists import Typists
from bridge.store import Transaction
from bridge.texts import Phrase

log = structlog.get_logger()


class Sorting:
    def __init__(self, typists: Typists, notices: Notices, clock: Clock) -> None:
        self._typists = typists
        self._notices = notices
        self._clock = clock

    async def sort(self, tx: Transaction, room: Room, activity: Activity) -> None:
        roster = activity.roster
        if room.visitor:
            room = await self._note_visitor(tx, room, room.visitor, activity)
        for event in await self._said_in_private(tx, room, activity):
            if _opens_control_room(event, room, roster):
                room = await tx.rooms.change(room, role=Role.CONTROL)
            if isinstance(event, Echo):
                await self._echo(tx, room, event)
            elif room.role is Role.CONTROL:
                await self._in_control_room(tx, room, roster, event)
            elif room.role is Role.CONVERSATION:
                await self._in_conversation(tx, room, roster, event)
            else:
                await self._elsewhere(tx, room, event)

    async def _said_in_private(
        self, tx: Transaction, room: Room, activity: Activity
    ) -> Sequence[Event]:
        """The events, less what the visitor said before a third person, since gone, had left."""
        own = {room.account, room.person, room.visitor, *activity.roster.services}
        events = activity.events
        departures = (
            at
            for at, each in enumerate(events)
            if isinstance(each, Departure) and each.member not in own
        )
        crowded = max(departures, default=0)
        kept = [
            each
            for at, each in enumerate(events)
            if not (
                at < crowded and isinstance(each, Message | Locked) and each.sender == room.visitor
            )
        ]
        if len(kept) < len(events):
            await self._notices.report(tx, room, Reason.CROWDED)
        return kept

    async def _note_visitor(
        self, tx: Transaction, room: Room, visitor: UserId, activity: Activity
    ) -> Room:
        if activity.typing is not None and self._typists.note(
            room.key, self._clock(), is_typing=visitor in activity.typing
        ):
            tx.wake(Converse(room.key))
        name = activity.roster.names.get(visitor)
        if name and name != room.visitor_name:
            return await tx.rooms.change(room, visitor_name=name)
        return room

    async def _echo(self, tx: Transaction, room: Room, echo: Echo) -> None:
        """The room is the record of what was sent, where a transaction id no longer is.

        Nothing is sent until the sync has caught up, so a part that went out just before a crash
        is recognised here, on any device and after any time. A part that the store has never
        heard of means a restored backup: its messages are not to be answered again.
        """
        if not await tx.outbox.finish(echo.part, echo.id, self._clock()):
            await tx.inbox.finish(room.key, echo.answers, Reason.ANSWERED, self._clock())

    async def _in_control_room(
        self, tx: Transaction, room: Room, roster: Roster, event: Event | None
    ) -> None:
        match event:
            case Unlocked(was_overdue=False):  # An overdue one has been typed again.
                await self._in_control_room(tx, room, roster, event.event)
            case Locked(is_overdue=True) if event.sender == room.person:
                await self._answer_sparingly(tx, room, Phrase("command.unreadable"))
            case Edit(message) if find_token(message.text):  # Else a command runs as first typed.
                await self._in_control_room(tx, room, roster, message)
            case Message(is_automated=False) if event.sender == room.person:
                if _could_be_forged(event, roster):
                    await self._answer_sparingly(tx, room, Phrase("command.unencrypted"))
                else:
                    about = event.reply_to
                    draft = await tx.outbox.draft_shown_by(about, room.person) if about else None
                    if draft and event.is_attachment:  # Its description is no text to send.
                        event = replace(event, text="!say")
                    await tx.commands.add(room.key, event, draft)
                    await tx.rooms.change(room, changed_at=self._clock())
            # Clients send reactions unencrypted, so a plain one has to count.
            case Reaction() if event.sender == room.person:
                text = command_for_reaction(event.key)
                if text and (draft := await tx.outbox.draft_shown_by(event.target, room.person)):
                    said = Message(event.id, event.sender, text, event.sent_at)
                    await tx.commands.add(room.key, replace(said, reply_to=event.target), draft)

    async def _in_conversation(
        self, tx: Transaction, room: Room, roster: Roster, event: Event
    ) -> None:
        match event:
            case Redaction(target):
                await tx.inbox.redact(room.key, target, self._clock())
            case Edit(message) if not _could_be_forged(message, roster):
                clean = await self._scrubbed(tx, room, message)
                if turn := await tx.inbox.edit(room.key, replace(event, message=clean)):
                    await withdraw_if_pending(tx, turn, self._clock())
            case Message(is_automated=False):
                await self._talk(tx, room, roster, await self._scrubbed(tx, room, event))
            case Message(is_marked=False) if event.sender == room.person:
                await self._owner_wrote(tx, room, event)
            case Message() if event.sender == room.visitor:
                await tx.inbox.add_finished(room.key, event, Reason.AUTOMATED, self._clock())
            case Call(is_ringing=True) if event.sender == room.visitor:
                await tx.inbox.add_finished(room.key, event, Reason.CALL, self._clock())
            case Call() if event.sender == room.person:
                await self._owner_wrote(tx, room, event)
            case Locked(is_talk=True):
                await self._locked_talk(tx, room, event)
            case Unlocked():
                if event.event:
                    await self._in_conversation(tx, room, roster, event.event)
                await tx.inbox.dismiss_locked(room.key, event.id, self._clock())

    async def _talk(self, tx: Transaction, room: Room, roster: Roster, message: Message) -> None:
        from_owner = message.sender == room.person
        if not from_owner and message.sender != room.visitor:
            return
        log.info("message received", room=room.key, message=message.id, from_owner=from_owner)
        if is_conversation_command(message.text, from_owner=from_owner):
            if not _could_be_forged(message, roster):
                await tx.commands.add(room.key, message)
        elif from_owner:
            owner = await tx.owners.get(room.person)
            # The owner's words are kept only for a recap, which they must have asked for.
            await self._owner_wrote(
                tx, room, message, message.text if owner and owner.rules.recap else None
            )
        else:
            await tx.inbox.add(room.key, message)

    async def _owner_wrote(
        self, tx: Transaction, room: Room, event: Message | Locked | Call, text: str | None = None
    ) -> None:
        if await tx.inbox.add_finished(room.key, event, None, self._clock(), text):
            await tx.inbox.settle(room.key, self._clock())
            await tx.rooms.change(room, owner_wrote_at=event.sent_at, unread_since=None)

    async def _locked_talk(self, tx: Transaction, room: Room, locked: Locked) -> None:
        """An owner's message counts unread. A visitor's keeps its place in the queue."""
        log.info("message locked", room=room.key, message=locked.id, overdue=locked.is_overdue)
        if locked.sender == room.person:
            await self._owner_wrote(tx, room, locked)
        elif locked.sender == room.visitor:
            await tx.inbox.add_locked(room.key, locked)
            if locked.is_overdue and await tx.inbox.finish(
                room.key, [locked.id], Reason.UNREADABLE, self._clock()
            ):
                await self._notices.report(tx, room, Reason.UNREADABLE, locked.key)

    async def _elsewhere(self, tx: Transaction, room: Room, event: Event) -> None:
        if isinstance(event, Message) and not event.is_automated:
            await self._scrubbed(tx, room, event)
            if (
                room.role is Role.UNDECIDED
                and event.sender == room.person
                and parse_command(event.text)
            ):
                hint = Phrase("room.not_private", room=room_link(room))
                await self._notices.tell_once(tx, room.person, f"open:{room.key}", hint)

    async def _scrubbed(self, tx: Transaction, room: Room, message: Message) -> Message:
        """The message without any token, whose sender is told to revoke it."""
        if not find_token(message.text):
            return message
        warning = Phrase("room.token_leaked", room=room_link(room))
        await self._notices.tell_once(tx, message.sender, f"token:{room.key}", warning, per=MINUTE)
        return replace(message, text=scrub(message.text))

    async def _answer_sparingly(self, tx: Transaction, room: Room, phrase: Phrase) -> None:
        if await self._notices.is_news(tx, room.person, f"{phrase.key}:{room.key}", MINUTE):
            await self._notices.answer(tx, room.person, room.key, phrase)


def _opens_control_room(event: Event, room: Room, roster: Roster) -> bool:
    return (
        room.role is Role.UNDECIDED
        and isinstance(event, Message | Locked)
        and event.sender == room.person
        and roster.is_private(room)
    )


def _could_be_forged(message: Message, roster: Roster) -> bool:
    """A homeserver can put a plain message in anyone's mouth."""
    return roster.is_encrypted and not message.was_encrypted

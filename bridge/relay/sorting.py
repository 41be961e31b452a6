"""Sorting a room's events into the queues: commands, talk, and the echoes of our own sending."""

from dataclasses import replace

import structlog

from bridge.core.clock import Clock
from bridge.core.events import Activity, Echo, Edit, Event, Locked, Message, Redaction, Unlocked
from bridge.core.limits import MINUTE
from bridge.core.reasons import Reason
from bridge.core.rooms import Role, Room, Roster
from bridge.core.syntax import is_conversation_command, parse_command
from bridge.core.tokens import find_token, scrub
from bridge.relay.notices import Notices, room_link, visitor_link
from bridge.store import Transaction
from bridge.texts import Phrase

log = structlog.get_logger()


class Sorting:
    def __init__(self, notices: Notices, clock: Clock) -> None:
        self._notices = notices
        self._clock = clock

    async def sort(self, tx: Transaction, room: Room, activity: Activity) -> None:
        roster = activity.roster
        for event in activity.events:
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
                    await tx.commands.add(room.key, event)
                    await tx.rooms.change(room, changed_at=self._clock())

    async def _in_conversation(
        self, tx: Transaction, room: Room, roster: Roster, event: Event
    ) -> None:
        match event:
            case Redaction(target):
                await tx.inbox.redact(room.key, target, self._clock())
            case Edit(message) if not _could_be_forged(message, roster):
                clean = await self._scrubbed(tx, room, message)
                await tx.inbox.edit(room.key, replace(event, message=clean))
            case Message(is_automated=False):
                await self._talk(tx, room, roster, await self._scrubbed(tx, room, event))
            case Locked(is_talk=True):
                await self._locked_talk(tx, room, roster, event)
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
            await tx.inbox.add_owners(room.key, message, self._clock())
        else:
            await tx.inbox.add(room.key, message)

    async def _locked_talk(
        self, tx: Transaction, room: Room, roster: Roster, locked: Locked
    ) -> None:
        """An owner's message counts unread. A visitor's keeps its place in the queue."""
        log.info("message locked", room=room.key, message=locked.id, overdue=locked.is_overdue)
        if locked.sender == room.person:
            await tx.inbox.add_owners(room.key, locked, self._clock())
        elif locked.sender == room.visitor:
            await tx.inbox.add_locked(room.key, locked)
            if locked.is_overdue and await tx.inbox.finish(
                room.key, [locked.id], Reason.UNREADABLE, self._clock()
            ):
                who = visitor_link(room, roster)
                await self._notices.report(tx, room, who, Reason.UNREADABLE, locked.key)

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

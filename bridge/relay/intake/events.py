"""Sorting a room's events into the queues: commands, talk, and the echoes of our own sending."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import structlog

from bridge.core.clock import Clock
from bridge.core.conversations import Owner
from bridge.core.events import (
    Activity,
    Call,
    Departure,
    Echo,
    Edit,
    Event,
    Locked,
    Message,
    Redaction,
    Unlocked,
)
from bridge.core.ids import UserId
from bridge.core.lanes import ConversationLane
from bridge.core.limits import MINUTE
from bridge.core.reasons import Reason
from bridge.core.rooms import Role, Room, Roster
from bridge.core.syntax import is_conversation_command, parse_command
from bridge.core.tokens import Keys, find_token
from bridge.relay.intake.control_rooms import ControlIntake, could_be_forged
from bridge.relay.intake.typists import Typists
from bridge.relay.notices.drafts import withdraw_if_pending
from bridge.relay.notices.queue import Notices, room_link
from bridge.store import Transaction
from bridge.texts import Phrase

log = structlog.get_logger()

_IMPORTED_IF_OLDER = timedelta(minutes=10)
"""How far a bridge may date a message back, and it still be news."""


class Sorting:
    def __init__(self, keys: Keys, typists: Typists, notices: Notices, clock: Clock) -> None:
        self._keys = keys
        self._control = ControlIntake(notices, clock)
        self._typists = typists
        self._notices = notices
        self._clock = clock

    async def sort(self, tx: Transaction, room: Room, activity: Activity) -> None:
        roster, owner = activity.roster, None
        if room.role is Role.CONVERSATION and any(not isinstance(e, Echo) for e in activity.events):
            owner = await tx.owners.get(room.person)
        if room.visitor:
            room = await self._note_visitor(tx, room, room.visitor, activity)
        for event in await self._said_in_private(tx, room, activity):
            if _opens_control_room(event, room, roster):
                room = await tx.rooms.change(room, role=Role.CONTROL)
            if isinstance(event, Echo):
                await self._echo(tx, room, event)
            elif room.role is Role.CONTROL:
                await self._control.take(tx, room, roster, event)
            elif owner and not owner.barred_at:
                await self._in_conversation(tx, room, roster, owner, event)
            elif room.role is Role.CONVERSATION:
                await self._without_owner(tx, room, roster, owner, event)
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
            tx.wake(ConversationLane(room.key))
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

    async def _in_conversation(
        self, tx: Transaction, room: Room, roster: Roster, owner: Owner, event: Event
    ) -> None:
        match event:
            case Redaction(target):
                await tx.inbox.redact(room.key, target, self._clock())
            case Edit(message) if not could_be_forged(message, roster):
                clean = await self._scrubbed(tx, room, message, owner)
                if message.sender == room.person:
                    await self._queue_command(tx, room, roster, clean)
                elif turn := await tx.inbox.edit(room.key, replace(event, message=clean)):
                    await withdraw_if_pending(tx, turn, self._clock())
            case Message(is_marked=False) if _is_imported(event, roster):
                await self._imported(tx, room, event)
            case Message(is_automated=False):
                clean = await self._scrubbed(tx, room, event, owner)
                await self._talk(tx, room, roster, owner, clean)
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
                    await self._in_conversation(tx, room, roster, owner, event.event)
                await tx.inbox.dismiss_locked(room.key, event.id, self._clock())

    async def _without_owner(
        self, tx: Transaction, room: Room, roster: Roster, owner: Owner | None, event: Event
    ) -> None:
        """Nothing that is said is stored for someone who has not logged in, or is shut out."""
        match event:
            case Unlocked(event=Message() as message):
                await self._without_owner(tx, room, roster, owner, message)
            case Redaction(target):
                await tx.inbox.redact(room.key, target, self._clock())
            case Message(is_automated=False) if event.sender in (room.person, room.visitor):
                clean = await self._scrubbed(tx, room, event, owner)
                if await self._queue_command(tx, room, roster, clean):
                    return
                if event.sender == room.person:  # A takeover, should they log in now.
                    await tx.rooms.change(room, owner_wrote_at=event.sent_at)
                elif owner is None:
                    await self._notices.report(tx, room, Reason.NOT_ENROLLED)

    async def _talk(
        self, tx: Transaction, room: Room, roster: Roster, owner: Owner, message: Message
    ) -> None:
        from_owner = message.sender == room.person
        if not from_owner and message.sender != room.visitor:
            return
        log.info("message received", room=room.key, message=message.id, from_owner=from_owner)
        if await self._queue_command(tx, room, roster, message):
            return
        if from_owner:
            # The owner's words are kept only for a recap, which they must have asked for.
            await self._owner_wrote(tx, room, message, message.text if owner.rules.recap else None)
        else:
            await tx.inbox.add(room.key, message)

    async def _queue_command(
        self, tx: Transaction, room: Room, roster: Roster, message: Message
    ) -> bool:
        """False if it is talk. So is an owner's command that is not for a chat, though answered."""
        from_owner = message.sender == room.person
        is_command = is_conversation_command(message.text, from_owner=from_owner)
        if could_be_forged(message, roster):
            return is_command and not from_owner
        if is_command or (from_owner and parse_command(message.text)):
            await tx.commands.add(room.key, message)
        return is_command

    async def _imported(self, tx: Transaction, room: Room, message: Message) -> None:
        """History is neither answered nor obeyed. An owner's word counts as of its own date."""
        if message.sender == room.visitor:
            await tx.inbox.add_finished(room.key, message, Reason.HISTORY, self._clock())
        elif message.sender == room.person and message.dated:
            wrote_at = (await tx.rooms.get(room.key) or room).owner_wrote_at or message.dated
            await tx.rooms.change(room, owner_wrote_at=max(wrote_at, message.dated))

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

    async def _scrubbed(
        self, tx: Transaction, room: Room, message: Message, owner: Owner | None = None
    ) -> Message:
        """The message without any key, whose sender is told to revoke it."""
        clean = (self._keys.with_own(owner.token) if owner else self._keys).scrub(message.text)
        if clean == message.text:
            return message
        # The bot does not write to a stranger over a key that has nothing to do with it.
        if message.sender == room.person or find_token(message.text):
            warning, topic = Phrase("room.token_leaked", room=room_link(room)), f"token:{room.key}"
            await self._notices.tell_once(tx, message.sender, topic, warning, per=MINUTE)
        return replace(message, text=clean)


def _opens_control_room(event: Event, room: Room, roster: Roster) -> bool:
    return (
        room.role is Role.UNDECIDED
        and isinstance(event, Message | Locked)
        and event.sender == room.person
        and roster.is_private(room)
    )


def _is_imported(message: Message, roster: Roster) -> bool:
    """Outside a portal, an old date is more likely a remote server's slow clock."""
    dated = message.dated or message.sent_at
    return roster.is_bridged and message.sent_at - dated > _IMPORTED_IF_OLDER

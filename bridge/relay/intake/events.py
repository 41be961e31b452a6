"""Sorting a room's events into the queues: commands, talk, and the echoes of our own sending."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import structlog

from bridge.core.conversations import Owner
from bridge.core.decide import needs_approval
from bridge.core.events import (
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
from bridge.core.ids import EventId, RoomKey, UserId
from bridge.core.lanes import ConversationLane
from bridge.core.limits import DAY, MINUTE
from bridge.core.reasons import Reason
from bridge.core.rooms import Role, Room, Roster
from bridge.core.syntax import STOPS, is_conversation_command, parse_command
from bridge.core.tokens import Keys, find_token
from bridge.relay import notices
from bridge.relay.intake.control_rooms import could_be_forged, take_from_control_room
from bridge.relay.intake.missing_keys import report_unreadable
from bridge.relay.intake.opt_outs import obey_visitor, word_on_opting_out
from bridge.relay.notices.cards import close_cards_in
from bridge.relay.turns.finish import finish_turns_in
from bridge.store import Transaction
from bridge.texts import Phrase

log = structlog.get_logger()

_IMPORTED_IF_OLDER = timedelta(minutes=10)
"""How far a bridge may date a message back, and it still be answered."""


@dataclass(slots=True)
class EventSorter:
    """For one room's events in one sync."""

    tx: Transaction
    room: Room
    roster: Roster
    owner: Owner | None
    keys: Keys
    arrivals: list[tuple[RoomKey, Message]]
    """Visitors' messages that are yet to be stored. A sync's rooms share it, and one statement."""

    async def sort(self, events: Sequence[Event]) -> None:
        tx, owner = self.tx, self.owner
        name = self.roster.names.get(self.room.visitor) if owner and self.room.visitor else None
        if name and name != self.room.visitor_name:
            self.room = await tx.rooms.change(self.room, visitor_name=name)
        for event in await self._said_in_private(events):
            if not (isinstance(event, Message) and event.sender == self.room.visitor):
                await self._store_arrivals()  # It may be about one of them.
            if self._opens_control_room(event):
                self.room = await tx.rooms.change(self.room, role=Role.CONTROL)
            if isinstance(event, Echo):
                await self._echo(event)
            elif isinstance(event, Redaction) and self.room.role is Role.CONVERSATION:
                await self._deleted(event.target)
            elif self.room.role is Role.CONTROL:
                await take_from_control_room(tx, self.room, self.roster, event)
            elif self.room.role is not Role.CONVERSATION:
                await self._elsewhere(event)
            elif word := word_on_opting_out(event, self.room):
                await self._opt_in_or_out(event, word)
            elif owner and not owner.barred_at:
                await self._in_conversation(owner, event)
            else:
                await self._without_owner(event)

    async def _store_arrivals(self) -> None:
        await self.tx.inbox.add(*self.arrivals)
        self.arrivals.clear()

    async def _said_in_private(self, events: Sequence[Event]) -> Sequence[Event]:
        """The events, less what the visitor said before a third person, since gone, had left."""
        room = self.room
        own = {room.account, room.person, room.visitor, *self.roster.services}
        departures = (
            at
            for at, each in enumerate(events)
            if isinstance(each, Departure) and each.member not in own
        )
        crowded = max(departures, default=0)
        kept = [
            each
            for at, each in enumerate(events)
            if at >= crowded
            or not (isinstance(each, Message | Locked) and each.sender == room.visitor)
            or word_on_opting_out(each, room)
        ]
        if len(kept) < len(events):
            await notices.report(self.tx, room, Reason.CROWDED)
        return kept

    def _opens_control_room(self, event: Event) -> bool:
        return (
            self.room.role is Role.UNDECIDED
            and isinstance(event, Message | Locked)
            and event.sender == self.room.person
            and self.roster.is_private(self.room)
        )

    async def _opt_in_or_out(self, event: Event, word: Message) -> None:
        await self._store_arrivals()
        if isinstance(event, Unlocked):
            await self.tx.inbox.remove_locked(self.room.key, event.id)
        owner = self.owner if self.owner and not self.owner.barred_at else None
        await obey_visitor(self.tx, self.room, self.roster, owner, word)

    async def _deleted(self, event: EventId) -> None:
        """Whoever deletes a reply while it grows wants neither its end nor another."""
        tx, key = self.tx, self.room.key
        await tx.transcripts.delete(key, event, tx.now)
        if (turn := await tx.turns.open_in(key)) and await tx.outbox.preview_of(turn.id) == event:
            await finish_turns_in(tx, [key], Reason.WITHHELD)

    async def _echo(self, echo: Echo) -> None:
        """The room is the record of what was sent, where a transaction id no longer is.

        Nothing is sent until the sync has caught up, so a part that went out just before a crash
        is recognised here, on any device and after any time. A part that the store has never
        heard of means a restored backup: its messages are not to be answered again.
        """
        tx = self.tx
        if not await tx.outbox.finish(echo.part, echo.id, tx.now):
            await tx.inbox.finish(self.room.key, echo.answers, Reason.ANSWERED, tx.now)
            tx.wake(ConversationLane(self.room.key))

    async def _in_conversation(self, owner: Owner, event: Event) -> None:
        tx, room = self.tx, self.room
        match event:
            case Message() | Locked() | Call() if self._is_forgotten(event, room.visitor):
                await self._forgotten(event)
            case Edit(message) if not could_be_forged(message, self.roster):
                await self._edit(replace(event, message=await self._scrubbed(message)))
            case Message(is_marked=False) if self._is_imported(event):
                await self._imported(event)
            case Message(is_automated=False):
                await self._talk(owner, await self._scrubbed(event))
            case Message(is_marked=False) | Call() if event.sender == room.person:
                await self._owner_wrote(event)
            case Message() if event.sender == room.visitor:
                await tx.inbox.add_finished(room.key, event, Reason.AUTOMATED, tx.now)
            case Call(is_ringing=True) if event.sender == room.visitor:
                await tx.inbox.add_finished(room.key, event, Reason.CALL, tx.now)
            case Locked(is_talk=True):
                await self._locked_talk(event)
            case Unlocked():
                if event.event:
                    await self._in_conversation(owner, event.event)
                    await self._store_arrivals()
                await tx.inbox.dismiss_locked(room.key, event.id, tx.now)

    async def _without_owner(self, event: Event) -> None:
        """Nothing that is said is kept for someone who has not logged in, or is shut out."""
        tx, room = self.tx, self.room
        match event:
            case Unlocked(event=Message() as message):
                await self._without_owner(message)
            case Message(is_automated=False) if event.sender in (room.person, room.visitor):
                if await self._queue_command(clean := await self._scrubbed(event)):
                    return
                if event.sender == room.person:  # A takeover, should they log in now.
                    await tx.rooms.change(room, owner_wrote_at=event.sent_at)
                elif self.owner is None and await tx.commands.has_any(room.person):
                    self.arrivals.append((room.key, clean))  # It is erased if that is no `!login`.
                elif self.owner is None:
                    await notices.report(tx, room, Reason.NOT_ENROLLED)

    async def _talk(self, owner: Owner, message: Message) -> None:
        from_owner = message.sender == self.room.person
        if not from_owner and message.sender != self.room.visitor:
            return
        log.info("message received", room=self.room.key, message=message.id, from_owner=from_owner)
        if await self._queue_command(message):
            return
        if from_owner:
            # The owner's words are kept only for a recap, which they must have asked for.
            is_kept = owner.rules.recap and not self._is_forgotten(message, message.sender)
            await self._owner_wrote(message, message.text if is_kept else None)
        else:
            self.arrivals.append((self.room.key, message))

    async def _edit(self, edit: Edit) -> None:
        tx, room = self.tx, self.room
        if edit.message.sender == room.person:
            await self._queue_command(edit.message)
        turn = await tx.transcripts.edit(room, edit)
        if await self._brings_private_words(edit):
            await tx.transcripts.delete(room.key, edit.target, tx.now)
            return
        state = await tx.conversations.get(room.key) if turn else None
        if state and state.turn and state.turn.id == turn and needs_approval(state.turn, state):
            await tx.transcripts.withhold_reply(room.key, state.turn.id)  # For a new draft.
            tx.wake(ConversationLane(room.key))

    async def _brings_private_words(self, edit: Edit) -> bool:
        """A visitor who has opted out changes what they wrote before, which a backend may read."""
        tx, room, said = self.tx, self.room, edit.message
        return await tx.opt_outs.covers(
            room.person, said.sender, said.sent_at
        ) and await tx.transcripts.is_readable(room.key, edit.target, said.sender)

    async def _queue_command(self, message: Message) -> bool:
        """False if it is talk. So is an owner's command that is not for a chat, though answered."""
        from_owner = message.sender == self.room.person
        is_command = is_conversation_command(message.text, from_owner=from_owner)
        if could_be_forged(message, self.roster):
            return is_command and not from_owner
        if is_command or (from_owner and parse_command(message.text)):
            await self.tx.commands.add(self.room.key, message)
        return is_command

    def _is_forgotten(self, event: Message | Locked | Call, sender: UserId | None) -> bool:
        """A gap or a late key can bring what was said before a `!forget`."""
        until = self.room.erased_until
        return event.sender == sender and until is not None and event.sent_at <= until

    async def _forgotten(self, event: Message | Locked | Call) -> None:
        """A visitor's command still counts, as it would have if it had been read in time."""
        if isinstance(event, Message) and not (event.is_automated or self._is_imported(event)):
            await self._queue_command(await self._scrubbed(event))

    def _is_imported(self, message: Message) -> bool:
        """Outside a portal, an old date is more likely a remote server's slow clock."""
        dated = message.dated or message.sent_at
        return self.roster.is_bridged and message.sent_at - dated > _IMPORTED_IF_OLDER

    async def _imported(self, message: Message) -> None:
        """History is not answered. What is recent may only have been delayed, so it is not lost."""
        tx, room, dated = self.tx, self.room, message.dated or message.sent_at
        is_recent = message.sent_at - dated < DAY and not message.is_automated
        message = await self._scrubbed(message) if is_recent else message
        if message.sender == room.visitor and is_recent:
            if await tx.inbox.add_finished(room.key, message, Reason.DELAYED, tx.now, message.text):
                await notices.report(tx, room, Reason.DELAYED)
        elif message.sender == room.visitor:
            await tx.inbox.add_finished(room.key, message, Reason.HISTORY, tx.now)
        elif message.sender == room.person:
            if is_recent and (command := parse_command(message.text)) and command.name in STOPS:
                await self._queue_command(message)
            wrote_at = (await tx.rooms.get(room.key) or room).owner_wrote_at or dated
            await tx.rooms.change(room, owner_wrote_at=max(wrote_at, dated))

    async def _owner_wrote(self, event: Message | Locked | Call, text: str | None = None) -> None:
        tx, room = self.tx, self.room
        if await tx.inbox.add_finished(room.key, event, None, tx.now, text):
            await tx.inbox.settle(room.key, tx.now)
            await close_cards_in(tx, room, Reason.OWNER_WROTE)
            await tx.rooms.change(room, owner_wrote_at=event.sent_at, unread_since=None)

    async def _locked_talk(self, locked: Locked) -> None:
        """An owner's message counts unread. A visitor's keeps its place in the queue."""
        tx, room = self.tx, self.room
        log.info("message locked", room=room.key, message=locked.id, overdue=locked.is_overdue)
        if locked.sender == room.person:
            await self._owner_wrote(locked)
        elif locked.sender == room.visitor:
            await tx.inbox.add_locked(room.key, locked)
            if locked.is_overdue and await tx.inbox.finish(
                room.key, [locked.id], Reason.UNREADABLE, tx.now
            ):
                await report_unreadable(tx, room, locked)

    async def _elsewhere(self, event: Event) -> None:
        room = self.room
        if isinstance(event, Message) and not event.is_automated:
            await self._scrubbed(event)
            if (
                room.role is Role.UNDECIDED
                and event.sender == room.person
                and parse_command(event.text)
            ):
                hint = Phrase("room.not_private", room=notices.room_link(room, self.roster))
                await notices.tell_once(self.tx, room.person, f"open:{room.key}", hint)

    async def _scrubbed(self, message: Message) -> Message:
        """The message without any key, whose sender is told to revoke it."""
        clean = self.keys.with_own(*(self.owner.secrets if self.owner else ())).scrub(message.text)
        if clean == message.text:
            return message
        # The bot does not write to a stranger over a key that has nothing to do with it.
        if message.sender == self.room.person or find_token(message.text):
            warning = Phrase("room.token_leaked", room=notices.room_link(self.room, self.roster))
            await notices.tell_once(
                self.tx, message.sender, f"token:{self.room.key}", warning, MINUTE
            )
        return replace(message, text=clean)

"""From a sync to the store: each batch commits whole, with its cursor, or not at all."""

from dataclasses import replace

import structlog

from bridge.core.clock import Clock
from bridge.core.events import Activity, Batch, Echo, Edit, Event, Message, Redaction
from bridge.core.ids import UserId
from bridge.core.limits import MINUTE
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room, Roster
from bridge.core.syntax import is_conversation_command, parse_command
from bridge.core.tokens import find_token, scrub
from bridge.relay.notices import Notices, room_link
from bridge.relay.roles import Roles
from bridge.store import Database, Transaction
from bridge.texts import Phrase

log = structlog.get_logger()


class Intake:
    def __init__(
        self, account: UserId, database: Database, roles: Roles, notices: Notices, clock: Clock
    ) -> None:
        self._account = account
        self._database = database
        self._roles = roles
        self._notices = notices
        self._clock = clock

    async def load_cursor(self) -> str | None:
        async with self._database.transaction() as tx:
            return await tx.accounts.cursor(self._account)

    async def receive(self, batch: Batch) -> None:
        async with self._database.transaction() as tx:
            ids = [*batch.left, *(activity.room for activity in batch.activities)]
            rooms = await tx.rooms.by_id(self._account, ids)
            for left in rooms.keys() & batch.left:
                await self._roles.removed(tx, rooms[left])
            for invitation in batch.invitations:
                await self._roles.invited(tx, invitation)
            for activity in batch.activities:
                if room := rooms.get(activity.room) or await self._roles.adopt(tx, activity):
                    await self._take_activity(tx, room, activity)
            await tx.accounts.save_cursor(self._account, batch.cursor)

    async def _take_activity(self, tx: Transaction, room: Room, activity: Activity) -> None:
        if room.presence in (Presence.LEAVING, Presence.GONE):
            return
        if activity.state_changed or room.presence is not Presence.PRESENT:
            room = await self._roles.review(tx, room, activity.roster)
        for event in activity.events:
            if _opens_control_room(event, room, activity.roster):
                room = await tx.rooms.change(room, role=Role.CONTROL)
            if isinstance(event, Echo):
                await self._take_echo(tx, room, event)
            elif room.role is Role.CONTROL:
                await self._take_command(tx, room, event)
            else:
                await self._take_talk(tx, room, await self._scrubbed(tx, room, event))

    async def _take_echo(self, tx: Transaction, room: Room, echo: Echo) -> None:
        """The room is the record of what was sent, where a transaction id no longer is.

        Nothing is sent until the sync has caught up, so a part that went out just before a crash
        is recognised here, on any device and after any time. A part that the store has never
        heard of means a restored backup: its messages are not to be answered again.
        """
        if not await tx.outbox.finish(echo.part, echo.id, self._clock()):
            await tx.inbox.finish(room.key, echo.answers, Reason.ANSWERED, self._clock())

    async def _take_command(self, tx: Transaction, room: Room, event: Event) -> None:
        # A command runs as first typed, but an edit that brings a token must be dealt with.
        if isinstance(event, Edit) and find_token(event.message.text):
            event = event.message
        if isinstance(event, Message) and event.sender == room.person and not event.is_automated:
            await tx.commands.add(room.key, event)
            await tx.rooms.change(room, changed_at=self._clock())

    async def _take_talk(self, tx: Transaction, room: Room, event: Event) -> None:
        match event:
            case Redaction():
                await tx.inbox.redact(room.key, event.target, self._clock())
            case Edit():
                await tx.inbox.edit(room.key, event)
            case Message(is_automated=False) if room.role is Role.CONVERSATION:
                await self._take_message(tx, room, event)
            case Message(is_automated=False) if room.role is Role.UNDECIDED:
                if event.sender == room.person and parse_command(event.text):
                    hint = Phrase("room.not_private", room=room_link(room))
                    await self._notices.tell_once(tx, room.person, f"open:{room.key}", hint)

    async def _take_message(self, tx: Transaction, room: Room, message: Message) -> None:
        from_owner = message.sender == room.person
        if not from_owner and message.sender != room.visitor:
            return
        log.info("message received", room=room.key, message=message.id, from_owner=from_owner)
        if is_conversation_command(message.text, from_owner=from_owner):
            await tx.commands.add(room.key, message)
        elif from_owner:
            await tx.inbox.add_owners(room.key, message, self._clock())
        else:
            await tx.inbox.add(room.key, message)

    async def _scrubbed(self, tx: Transaction, room: Room, event: Event) -> Event:
        """The event without any token, whose sender is told to revoke it."""
        message = event.message if isinstance(event, Edit) else event
        if not isinstance(message, Message) or not find_token(message.text):
            return event
        if not message.is_automated:
            warning = Phrase("room.token_leaked", room=room_link(room))
            await self._notices.tell_once(
                tx, message.sender, f"token:{room.key}", warning, per=MINUTE
            )
        clean = replace(message, text=scrub(message.text))
        return replace(event, message=clean) if isinstance(event, Edit) else clean


def _opens_control_room(event: Event, room: Room, roster: Roster) -> bool:
    return (
        room.role is Role.UNDECIDED
        and isinstance(event, Message)
        and event.sender == room.person
        and roster.is_private(room)
    )

"""From a sync to the store: a batch commits with its keys and its cursor, or not at all."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from bridge.core.devices import Trust
from bridge.core.events import (
    Activity,
    Batch,
    Call,
    Echo,
    Edit,
    Event,
    Invitation,
    Message,
    Redaction,
    Signal,
    Unlocked,
)
from bridge.core.ids import RoomId, RoomKey, UserId
from bridge.core.lanes import ConversationLane
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room
from bridge.core.tokens import Keys
from bridge.matrix.credentials import SignInError
from bridge.matrix.crypto.verification import Cancelled
from bridge.relay import notices
from bridge.relay.intake.events import EventSorter
from bridge.relay.intake.gaps import report_loss, report_stuck
from bridge.relay.intake.opt_outs import word_on_opting_out
from bridge.relay.intake.typists import Typists
from bridge.store import Database, Transaction
from bridge.texts import Phrase

_MOST_ECHOES = 1000
"""How many one statement looks up. Any more are dealt with one by one."""


class RoomRoles(Protocol):
    """What rooms become: one policy for the bot, and one for a linked account."""

    async def invited(self, tx: Transaction, invitations: Sequence[Invitation]) -> None: ...

    async def removed(self, tx: Transaction, room: Room) -> None: ...

    async def adopt(self, tx: Transaction, activity: Activity) -> Room | None:
        """Record a room that is new to the store, if it is of interest."""

    async def review(self, tx: Transaction, room: Room, activity: Activity) -> Room | None:
        """The room as it now stands, or None if its events are not to be taken in."""


@dataclass(slots=True)
class Intake:
    account: UserId
    database: Database
    roles: RoomRoles
    keys: Keys
    typists: Typists
    before_sync: Callable[[], Awaitable[None]] | None = None
    on_signal: Callable[[UserId, RoomId, Signal], None] = lambda *_: None
    """Told of each event of a call, once its batch is stored."""
    _trust: Trust | None = None

    async def load_cursor(self) -> str | None:
        if self.before_sync:
            await self.before_sync()
        async with self.database.transaction() as tx:
            self._trust = await tx.accounts.trust(self.account)
            return await tx.accounts.cursor(self.account)

    async def receive(self, batch: Batch) -> None:
        for each in batch.activities:
            if each.typing is not None and (
                waiting := self.typists.note(
                    self.account, each.room, each.typing, self.database.clock()
                )
            ):
                self.database.wake(ConversationLane(waiting))
        has_rooms = (
            batch.invitations or batch.left or batch.unread or any(map(_has_news, batch.activities))
        )
        has_keys = batch.trust != self._trust or batch.staged or batch.vault.unsaved()
        if not (has_rooms or has_keys or batch.has_events or batch.signals):
            return  # The stored cursor is as good as this one.
        async with self.database.transaction() as tx:
            await self._take_rooms(tx, batch, await _less_known_echoes(tx, batch.activities))
            if self._trust not in (None, batch.trust):
                await self._take_trust(tx, batch.trust)
            if not await tx.accounts.save_sync(batch.device, batch.cursor, batch.trust):
                raise SignInError("the device was unlinked")
            changes = batch.vault.unsaved()
            await tx.accounts.change_vault(self.account, {**changes, **batch.staged})
        batch.vault.saved(changes)
        self._trust = batch.trust
        for each in batch.activities:
            for signal in filter(None, map(_signal_in, each.events)):
                self.on_signal(self.account, each.room, signal)
        for room, signal in batch.signals:  # After the rooms', since a key needs its ring.
            self.on_signal(self.account, room, signal)

    async def show_emoji(self, emoji: Sequence[tuple[str, str]] | Cancelled) -> None:
        if isinstance(emoji, Cancelled):
            phrase = Phrase(f"verify_cancelled.{emoji}")
        else:
            phrase = Phrase("verify.compare", emoji="  ".join(map(" ".join, emoji)))
        async with self.database.transaction() as tx:
            if await tx.owners.get(self.account):
                await notices.tell(tx, self.account, phrase)

    async def _take_rooms(self, tx: Transaction, batch: Batch, activities: list[Activity]) -> None:
        ids = [*batch.left, *batch.unread, *(activity.room for activity in activities)]
        await tx.locks.rooms_by_id(self.account, [*ids, *(i.room for i in batch.invitations)])
        for activity in activities:
            if activity.state_changed and activity.roster.successor:
                await self._follow_upgrade(tx, activity)
        rooms = await tx.rooms.by_id(self.account, ids)
        for left in rooms.keys() & batch.left:
            await self.roles.removed(tx, rooms[left])
        control_rooms = {room.id for room in rooms.values() if room.role is Role.CONTROL}
        for each in control_rooms:
            await self._note_unread(tx, rooms[each], is_unread=each in batch.unread)
        for stuck in rooms.keys() & batch.stuck:
            await report_stuck(tx, rooms[stuck])
        if batch.invitations:
            await self.roles.invited(tx, batch.invitations)
            rooms = await tx.rooms.by_id(self.account, ids)
        owners = await tx.owners.some({room.person for room in rooms.values()})
        arrivals: list[tuple[RoomKey, Message]] = []
        # Commands come first, since one of them may be the `!login` that a message needs.
        for activity in sorted(activities, key=lambda each: each.room not in control_rooms):
            known = rooms.get(activity.room) or await self.roles.adopt(tx, activity)
            room = await self.roles.review(tx, known, activity) if known else None
            events = activity.events
            if known and not room and known.role is Role.CONVERSATION:
                room, events = known, [each for each in events if _always_counts(each, known)]
            if room:
                owner = owners.get(room.person) or await tx.owners.get(room.person)
                sorter = EventSorter(tx, room, activity.roster, owner, self.keys, arrivals)
                await sorter.sort(events)
                room = sorter.room  # Its events may have given it a role.
                if activity.has_loss:
                    await tx.inbox.add(*arrivals)
                    arrivals.clear()
                    await report_loss(tx, room, owner)
            if room and room.role is Role.CONTROL:
                if room.id not in control_rooms:
                    await self._note_unread(tx, room, is_unread=room.id in batch.unread)
                await self._wake_chats(tx, room.person)  # A reply may be about to go out.
        await tx.inbox.add(*arrivals)

    async def _note_unread(self, tx: Transaction, room: Room, *, is_unread: bool) -> None:
        """What cannot be fetched from a control room may be an `!off`."""
        if is_unread != bool(room.hold):
            await tx.rooms.change(room, hold=Reason.COMMAND_PENDING if is_unread else None)
            await self._wake_chats(tx, room.person)

    async def _wake_chats(self, tx: Transaction, owner: UserId) -> None:
        for conversation in await tx.inbox.waiting_for(owner):
            tx.wake(ConversationLane(conversation))

    async def _follow_upgrade(self, tx: Transaction, activity: Activity) -> None:
        """Carry a conversation over to the room that replaces it, once."""
        old = (await tx.rooms.by_id(self.account, [activity.room])).get(activity.room)
        successor = activity.roster.successor
        if not (old and successor and old.role is Role.CONVERSATION) or old.successor == successor:
            return
        await tx.rooms.change(old, successor=successor)
        new = await tx.rooms.add(
            self.account, successor, old.person, Role.UNDECIDED, Presence.EXPECTED, tx.now
        )
        is_theirs = new.role is Role.UNDECIDED or new.visitor == old.visitor
        if new.person == old.person and is_theirs and new.key != old.key:
            await tx.rooms.change(
                new,
                role=Role.CONVERSATION,
                visitor=old.visitor,
                pause=old.pause,
                owner_wrote_at=old.owner_wrote_at,
                resumed_at=old.resumed_at,
                knows_of_stop=old.knows_of_stop,
            )

    async def _take_trust(self, tx: Transaction, trust: Trust) -> None:
        if await tx.owners.get(self.account) is None:  # The bot's device.
            return
        if trust is Trust.SIGNED:
            await notices.tell(tx, self.account, Phrase("verify.signed"))
        elif trust is Trust.UNSIGNED:
            await notices.tell(tx, self.account, Phrase("verify.needed"))
        await self._wake_chats(tx, self.account)


def _signal_in(event: Event | None) -> Signal | None:
    match event:
        case Unlocked(event=inner) | Call(signal=inner):
            return _signal_in(inner)
    return event if isinstance(event, Signal) else None


def _always_counts(event: Event, room: Room) -> bool:
    """Where no talk is taken in, what is kept must still be changed or go, and a `!stop` holds."""
    return isinstance(event, Edit | Redaction) or word_on_opting_out(event, room) is not None


def _has_news(activity: Activity) -> bool:
    return bool(activity.events) or activity.state_changed


async def _less_known_echoes(tx: Transaction, activities: Sequence[Activity]) -> list[Activity]:
    """Most are on record by now, and then their rooms need not be locked or read."""
    parts = [event.part for each in activities for event in each.events if isinstance(event, Echo)]
    known = await tx.outbox.known_events(parts[:_MOST_ECHOES])
    unknown = (
        replace(
            each, events=[e for e in each.events if not (isinstance(e, Echo) and e.id in known)]
        )
        for each in activities
    )
    return list(filter(_has_news, unknown))

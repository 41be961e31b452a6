"""From a sync to the store: a batch commits with its keys and its cursor, or not at all."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from bridge.core.clock import Clock
from bridge.core.devices import Trust
from bridge.core.events import Activity, Batch, Invitation
from bridge.core.ids import UserId
from bridge.core.lanes import ConversationLane
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room
from bridge.matrix.credentials import SignInError
from bridge.relay.intake.events import Sorting
from bridge.relay.notices.queue import Notices
from bridge.store import Database, Transaction
from bridge.texts import Phrase


class RoomRoles(Protocol):
    """What rooms become: one policy for the bot, and one for a linked account."""

    async def invited(self, tx: Transaction, invitation: Invitation) -> None: ...

    async def removed(self, tx: Transaction, room: Room) -> None: ...

    async def adopt(self, tx: Transaction, activity: Activity) -> Room | None:
        """Record a room that is new to the store, if it is of interest."""

    async def review(self, tx: Transaction, room: Room, activity: Activity) -> Room | None:
        """The room as it now stands, or None if its events are not to be taken in."""


class Intake:
    def __init__(
        self,
        account: UserId,
        database: Database,
        roles: RoomRoles,
        sorting: Sorting,
        notices: Notices,
        clock: Clock,
        before_sync: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._account = account
        self._database = database
        self._roles = roles
        self._notices = notices
        self._clock = clock
        self._sorting = sorting
        self._before_sync = before_sync
        self._trust: Trust | None = None

    async def load_cursor(self) -> str | None:
        if self._before_sync:
            await self._before_sync()
        async with self._database.transaction() as tx:
            self._trust = await tx.accounts.trust(self._account)
            return await tx.accounts.cursor(self._account)

    async def receive(self, batch: Batch) -> None:
        has_rooms = batch.activities or batch.invitations or batch.left or batch.unread
        has_keys = batch.trust != self._trust or batch.staged or batch.vault.unsaved()
        if not (has_rooms or has_keys or batch.has_events):
            return  # The stored cursor is as good as this one.
        async with self._database.transaction() as tx:
            if not await tx.accounts.holds(batch.device.user, batch.device.id):
                raise SignInError("the device was unlinked")
            await self._take_rooms(tx, batch)
            if self._trust not in (None, batch.trust):
                await self._take_trust(tx, batch.trust)
            await tx.accounts.save_sync(batch.device, batch.cursor, batch.trust)
            changes = batch.vault.unsaved()
            await tx.accounts.change_vault(self._account, {**changes, **batch.staged})
        batch.vault.saved(changes)
        self._trust = batch.trust

    async def show_emoji(self, emoji: Sequence[tuple[str, str]]) -> None:
        shown = "  ".join(f"{symbol} {name}" for symbol, name in emoji)
        phrase = Phrase("verify.compare", emoji=shown) if emoji else Phrase("verify.cancelled")
        async with self._database.transaction() as tx:
            if await tx.owners.get(self._account):
                await self._notices.tell(tx, self._account, phrase)

    async def _take_rooms(self, tx: Transaction, batch: Batch) -> None:
        for activity in batch.activities:
            if activity.state_changed and activity.roster.successor:
                await self._follow_upgrade(tx, activity)
        ids = [*batch.left, *batch.unread, *(activity.room for activity in batch.activities)]
        rooms = await tx.rooms.by_id(self._account, ids)
        for left in rooms.keys() & batch.left:
            await self._roles.removed(tx, rooms[left])
        for each in rooms.values():
            if each.role is Role.CONTROL:
                await self._note_unread(tx, each, is_unread=each.id in batch.unread)
        for invitation in batch.invitations:
            await self._roles.invited(tx, invitation)
        for activity in batch.activities:
            known = rooms.get(activity.room) or await self._roles.adopt(tx, activity)
            if known and (room := await self._roles.review(tx, known, activity)):
                await self._sorting.sort(tx, room, activity)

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
        old = (await tx.rooms.by_id(self._account, [activity.room])).get(activity.room)
        successor = activity.roster.successor
        if not (old and successor and old.role is Role.CONVERSATION) or old.successor == successor:
            return
        await tx.rooms.change(old, successor=successor)
        new = await tx.rooms.add(
            self._account, successor, old.person, Role.UNDECIDED, Presence.EXPECTED, self._clock()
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
            )

    async def _take_trust(self, tx: Transaction, trust: Trust) -> None:
        if await tx.owners.get(self._account) is None:  # The bot's device.
            return
        if trust is Trust.SIGNED:
            await self._notices.tell(tx, self._account, Phrase("verify.signed"))
        elif trust is Trust.UNSIGNED:
            await self._notices.tell(tx, self._account, Phrase("verify.needed"))
        await self._wake_chats(tx, self._account)

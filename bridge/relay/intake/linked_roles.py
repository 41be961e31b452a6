"""Which of an owner's own direct chats become conversations. Their rooms stay their own affair:
a linked account declines no invitation and leaves no room."""

from collections.abc import Sequence

from bridge.core.conversations import Owner
from bridge.core.events import Activity, Invitation, PassedOver
from bridge.core.ids import RoomId, UserId
from bridge.core.lanes import CommandLane, ConversationLane
from bridge.core.limits import DAY
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room, Roster, misfit
from bridge.relay import notices
from bridge.store import Transaction

MOST_OFFERS = 200
"""Strangers' invitations that an owner's `!strangers on` can still accept: the newest."""


class LinkedRoles:
    def __init__(self, owner: UserId, bot: UserId) -> None:
        self._owner = owner
        self._bot = bot

    async def invited(self, tx: Transaction, invitations: Sequence[Invitation]) -> None:
        waiting = [each for each in invitations if not each.is_accepted]
        known = await tx.rooms.by_id(self._owner, [each.room for each in waiting])
        offers = []
        for each in waiting:
            room = known.get(each.room)
            if room and room.presence is Presence.EXPECTED and each.inviter == room.visitor:
                await tx.rooms.change(room, presence=Presence.INVITED)
            elif room is None and each.is_direct and each.inviter != self._bot:
                offers.append(each)
        for each in offers[-MOST_OFFERS:]:
            await self._add(tx, each.room, each.inviter, Role.IGNORED, Presence.OFFERED)
        if offers:
            await tx.rooms.remove(*(await _offers(tx, self._owner))[MOST_OFFERS:])
            tx.wake(CommandLane(self._owner))  # It accepts them, after any `!off` that waits.

    async def removed(self, tx: Transaction, room: Room) -> None:
        if room.role is Role.IGNORED:
            await tx.rooms.remove(room)
            return
        await tx.rooms.change(room, presence=Presence.GONE)
        tx.wake(ConversationLane(room.key))

    async def adopt(self, tx: Transaction, activity: Activity) -> Room | None:
        if unread := _passed_over(activity):
            await self._note(tx, activity, unread)
            return None
        guests = activity.roster.members - activity.roster.services - {self._owner}
        if len(guests) != 1 or not await self._may_answer_in(tx, activity.roster):
            return None
        return await self._add(tx, activity.room, min(guests), Role.CONVERSATION, Presence.PRESENT)

    async def review(self, tx: Transaction, room: Room, activity: Activity) -> Room | None:
        if room.role is Role.IGNORED:  # The owner may have accepted it, or marked it as direct.
            return await self.adopt(tx, activity)
        if _passed_over(activity):
            return None
        if room.presence is not Presence.PRESENT:
            room = await tx.rooms.change(room, presence=Presence.PRESENT)
        reason = misfit(room, activity.roster)
        if activity.state_changed:
            tx.wake(ConversationLane(room.key))
            if reason is Reason.CROWDED:  # Once only, since it may well stay a group.
                await notices.report(tx, room, reason, per=365 * DAY)
        is_fit = not reason and await self._may_answer_in(tx, activity.roster)
        return room if is_fit else None

    async def _note(self, tx: Transaction, activity: Activity, unread: PassedOver) -> None:
        """No more than `!why` needs."""
        if (sender := unread.sender) != self._bot:
            room = await self._add(tx, activity.room, sender, Role.IGNORED, Presence.PRESENT)
            name = activity.roster.names.get(sender)
            await tx.rooms.change(room, visitor_name=name, changed_at=unread.sent_at)

    async def _may_answer_in(self, tx: Transaction, roster: Roster) -> bool:
        if not roster.is_bridged:
            return True
        owner = await tx.owners.get(self._owner)
        return bool(owner and owner.answers_bridged)

    async def _add(
        self, tx: Transaction, room: RoomId, visitor: UserId, role: Role, presence: Presence
    ) -> Room:
        added = await tx.rooms.add(self._owner, room, self._owner, role, presence, tx.now)
        return await tx.rooms.change(added, role=role, presence=presence, visitor=visitor)


async def accept_strangers(tx: Transaction, owner: Owner | None) -> None:
    """Take up the waiting invitations that the owner's settings now allow."""
    if not (owner and owner.is_on and owner.answers_strangers):
        return
    wanted = [
        room.key
        for room in await _offers(tx, owner.id)
        if room.visitor and not owner.rules.exclusion(room.visitor)
    ]
    await tx.locks.rooms(*wanted)
    for room in await _offers(tx, owner.id) if wanted else ():
        if room.key in wanted:
            await tx.rooms.change(room, role=Role.CONVERSATION, presence=Presence.INVITED)


def _passed_over(activity: Activity) -> PassedOver | None:
    return next((each for each in activity.events if isinstance(each, PassedOver)), None)


async def _offers(tx: Transaction, owner: UserId) -> list[Room]:
    ignored = await tx.rooms.of(owner, Role.IGNORED)
    return [room for room in ignored if room.presence is Presence.OFFERED]

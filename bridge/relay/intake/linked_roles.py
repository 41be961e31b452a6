"""Which of an owner's own direct chats become conversations. Their rooms stay their own affair:
a linked account declines no invitation and leaves no room."""

from bridge.core.events import Activity, Invitation
from bridge.core.ids import RoomId, UserId
from bridge.core.lanes import ConversationLane
from bridge.core.limits import DAY
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room, Roster, misfit
from bridge.relay import notices
from bridge.store import Transaction


class LinkedRoles:
    def __init__(self, owner: UserId, bot: UserId) -> None:
        self._owner = owner
        self._bot = bot

    async def invited(self, tx: Transaction, invitation: Invitation) -> None:
        room = (await tx.rooms.by_id(self._owner, [invitation.room])).get(invitation.room)
        if room and room.presence is Presence.EXPECTED and invitation.inviter == room.visitor:
            await tx.rooms.change(room, presence=Presence.INVITED)
        elif room is None and invitation.is_direct and invitation.inviter != self._bot:
            owner = await tx.owners.get(self._owner)
            if (
                owner
                and owner.is_on
                and owner.answers_strangers
                and not owner.rules.exclusion(invitation.inviter)
            ):
                await self._add(tx, invitation.room, invitation.inviter, Presence.INVITED)

    async def removed(self, tx: Transaction, room: Room) -> None:
        await tx.rooms.change(room, presence=Presence.GONE)
        tx.wake(ConversationLane(room.key))

    async def adopt(self, tx: Transaction, activity: Activity) -> Room | None:
        guests = activity.roster.members - activity.roster.services - {self._owner}
        if len(guests) != 1 or not await self._may_answer_in(tx, activity.roster):
            return None
        return await self._add(tx, activity.room, min(guests), Presence.PRESENT)

    async def review(self, tx: Transaction, room: Room, activity: Activity) -> Room | None:
        if room.presence is not Presence.PRESENT:
            room = await tx.rooms.change(room, presence=Presence.PRESENT)
        reason = misfit(room, activity.roster)
        if activity.state_changed:
            tx.wake(ConversationLane(room.key))
            if reason is Reason.CROWDED:  # Once only, since it may well stay a group.
                await notices.report(tx, room, reason, per=365 * DAY)
        is_fit = not reason and await self._may_answer_in(tx, activity.roster)
        return room if is_fit else None

    async def _may_answer_in(self, tx: Transaction, roster: Roster) -> bool:
        if not roster.is_bridged:
            return True
        owner = await tx.owners.get(self._owner)
        return bool(owner and owner.answers_bridged)

    async def _add(
        self, tx: Transaction, room: RoomId, visitor: UserId, presence: Presence
    ) -> Room:
        added = await tx.rooms.add(
            self._owner, room, self._owner, Role.CONVERSATION, presence, tx.now
        )
        return await tx.rooms.change(added, visitor=visitor)

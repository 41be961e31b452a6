"""Which invitations the bot takes, and what each room becomes.

                 ┌─ its person writes, alone with the bot ─► CONTROL ─► ABANDONED
invitation ─► UNDECIDED
                 └─ exactly one other person is there ─────► CONVERSATION
"""

from collections.abc import Sequence

from bridge.config import Config
from bridge.core.events import Activity, Invitation
from bridge.core.ids import UserId
from bridge.core.lanes import CommandLane, ConversationLane, NoticeLane
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room, Roster, misfit
from bridge.core.rules import Mode
from bridge.relay import notices
from bridge.relay.accounts.admission import may_enrol
from bridge.relay.notices import room_link, visitor_link
from bridge.store import Transaction
from bridge.texts import Phrase, lines

MOST_DECLINED = 100
"""Unwelcome invitations on record. Any more get no answer, which costs nothing."""
MOST_ROOMS_TO_PAIR = 5
"""For someone who is welcome only because they have asked to pair."""


class BotRoles:
    def __init__(self, config: Config) -> None:
        self._bot = config.matrix.user_id
        self._config = config

    async def invited(self, tx: Transaction, invitations: Sequence[Invitation]) -> None:
        known = await tx.rooms.by_id(self._bot, [each.room for each in invitations])
        declined, pairing = await tx.rooms.count_declined(), await tx.pairings.visitors(tx.now)
        for invitation in invitations:
            room, inviter = known.get(invitation.room), invitation.inviter
            is_welcome = await may_enrol(tx, self._config, inviter) or (
                inviter in pairing and await tx.rooms.count_undecided(inviter) < MOST_ROOMS_TO_PAIR
            )
            if room is None and not is_welcome and (declined := declined + 1) > MOST_DECLINED:
                continue
            is_our_join = room and room.presence in (Presence.INVITED, Presence.JOINING)
            if not (invitation.is_accepted and is_our_join):
                await self._take(tx, invitation, is_welcome=is_welcome)

    async def _take(self, tx: Transaction, invitation: Invitation, *, is_welcome: bool) -> None:
        now, inviter = tx.now, invitation.inviter
        room = await tx.rooms.add(
            self._bot, invitation.room, inviter, Role.UNDECIDED, Presence.INVITED, now
        )
        if room.presence is Presence.EXPECTED and inviter == room.visitor:
            await tx.rooms.change(room, presence=Presence.INVITED)  # The visitor upgraded it.
            return
        if is_welcome and room.person != inviter and await self._is_unclaimed(tx, room):
            room = await tx.rooms.change(room, person=inviter, role=Role.UNDECIDED, visitor=None)
        if room.role is Role.ABANDONED:  # Its roster decides afresh; one once shared stays so.
            room = await tx.rooms.change(room, role=Role.UNDECIDED)
        presence = Presence.INVITED if is_welcome and room.person == inviter else Presence.LEAVING
        await tx.rooms.change(room, presence=presence, changed_at=now)

    async def _is_unclaimed(self, tx: Transaction, room: Room) -> bool:
        """Only an enrolled person's invitation is consent, so only that keeps others out."""
        return room.role in (Role.UNDECIDED, Role.CONVERSATION) and not await tx.owners.get(
            room.person
        )

    async def removed(self, tx: Transaction, room: Room) -> None:
        was_present = room.presence is Presence.PRESENT
        await tx.rooms.change(room, presence=Presence.GONE)
        if room.role is Role.CONTROL:
            await tx.rooms.change(room, role=Role.ABANDONED, changed_at=tx.now)
        elif room.role is Role.CONVERSATION and was_present:
            tx.wake(ConversationLane(room.key))
            await notices.report(tx, room, Reason.REMOVED)

    async def adopt(self, tx: Transaction, activity: Activity) -> Room | None:
        """A room that the store has no record of. It may be older than the store."""
        if inviter := activity.roster.inviters.get(self._bot):
            await self.invited(tx, [Invitation(activity.room, inviter, is_accepted=True)])
            return (await tx.rooms.by_id(self._bot, [activity.room])).get(activity.room)
        others = activity.roster.members - {self._bot}
        if len(others) != 1 or activity.roster.former or not activity.roster.is_closed:
            await self._leave_unknown_chat(tx, activity)
            return None
        room = await tx.rooms.add(
            self._bot, activity.room, min(others), Role.CONTROL, Presence.PRESENT, tx.now
        )
        return await tx.rooms.change(room, awaits_person=room.person not in activity.roster.joined)

    async def _leave_unknown_chat(self, tx: Transaction, activity: Activity) -> None:
        """The bot joined it after the backup that was restored, and cannot tell for whom."""
        roster = activity.roster
        if len(roster.members) != 3 or not await tx.generation.restored_at():
            return
        for owner in await tx.owners.some(roster.joined):
            room = await tx.rooms.add(
                self._bot, activity.room, owner, Role.UNDECIDED, Presence.LEAVING, tx.now
            )
            news = Phrase("restore.unknown_chat", room=room_link(room, roster))
            await notices.tell(tx, owner, news)

    async def review(self, tx: Transaction, room: Room, activity: Activity) -> Room | None:
        """Bring a room's role in line with who is in it."""
        roster = activity.roster
        if room.presence in (Presence.LEAVING, Presence.GONE):
            return None
        if room.presence is Presence.INVITING and room.person not in roster.members | roster.former:
            return None
        if room.presence is not Presence.PRESENT:
            room = await tx.rooms.change(room, presence=Presence.PRESENT)
        elif not (activity.state_changed or room.awaits_person):
            return room
        if room.role is Role.UNDECIDED:
            return await self._review_undecided(tx, room, roster)
        if room.role is Role.CONTROL:
            return await review_control_room(tx, room, roster)
        if room.role is Role.CONVERSATION:
            tx.wake(ConversationLane(room.key))
            # Around an upgrade, people come and go one by one.
            is_moving = roster.successor or (
                roster.predecessor and not roster.former and len(roster.guests(room)) < 2
            )
            if not is_moving and (reason := misfit(room, roster)):
                await notices.report(tx, room, reason)
            elif room.awaits_person and room.visitor in roster.joined:
                room = await tx.rooms.change(room, awaits_person=False)
                await _announce(tx, room)
        return room

    async def _review_undecided(self, tx: Transaction, room: Room, roster: Roster) -> Room:
        guests = roster.guests(room)
        is_unwelcome = guests and not await may_enrol(tx, self._config, room.person)
        if room.person not in roster.members or is_unwelcome:
            return await tx.rooms.change(room, presence=Presence.LEAVING)
        if len(guests) == 1:
            # A linked account ignores rooms that the bot is in, which is no visitor's to arrange.
            if await tx.accounts.trust(min(guests)) and not await tx.owners.get(room.person):
                return await tx.rooms.change(room, presence=Presence.LEAVING)
            return await self._begin_conversation(tx, room, roster)
        upgraded = {each.successor for each in await tx.rooms.of(room.person, Role.CONTROL)}
        if room.id in upgraded and roster.is_private(room):
            room = await tx.rooms.change(room, role=Role.CONTROL)
            return await review_control_room(tx, room, roster)
        if guests:
            crowded = Phrase("room.crowded", room=room_link(room, roster))
            await notices.tell_once(tx, room.person, f"crowded:{room.key}", crowded)
        else:
            tx.wake(CommandLane(room.person))  # It greets them, if they need a control room.
        return room

    async def _begin_conversation(self, tx: Transaction, room: Room, roster: Roster) -> Room:
        visitor = min(roster.guests(room))
        owner = await tx.owners.get(room.person)
        room = await tx.rooms.change(
            room,
            role=Role.CONVERSATION,
            visitor=visitor,
            visitor_name=roster.names.get(visitor) if owner else None,
            awaits_person=visitor not in roster.joined,
        )
        if owner is None:
            await notices.report(tx, room, Reason.NOT_ENROLLED)
        await _announce(tx, room)
        return room


async def _announce(tx: Transaction, room: Room) -> None:
    """Element X adds nobody to a direct chat. It makes a new room, and the old one goes on."""
    owner, who = await tx.owners.get(room.person), visitor_link(room)
    assert room.visitor, "a conversation has a visitor"
    if not (owner and owner.is_on) or owner.rules.mode_for(room.visitor) is Mode.WATCH:
        return
    if room.awaits_person:
        told = [Phrase("room.awaiting", who=who)]
    else:
        told = [Phrase("room.answering", who=who)]
    if not await tx.accounts.is_linked(owner.id):
        told.append(Phrase("room.only_there"))
    await notices.tell(tx, owner.id, lines(*told))


async def review_control_room(tx: Transaction, room: Room, roster: Roster) -> Room:
    tx.wake(NoticeLane(room.person))
    if not roster.is_private(room) or roster.former:
        if room.person in roster.joined and not roster.is_private(room):
            await notices.tell(tx, room.person, Phrase("room.abandoned"))
        return await _abandon(tx, room)
    if roster.successor and not room.successor:
        room = await tx.rooms.change(room, successor=roster.successor, changed_at=tx.now)
        await notices.tell(tx, room.person, Phrase("room.upgraded"))
    room = await tx.rooms.change(room, awaits_person=room.person not in roster.joined)
    await leave_replaced_rooms(tx, room.person)
    return room


async def leave_replaced_rooms(tx: Transaction, person: UserId) -> None:
    """An upgraded control room holds its owner's chats until they can be heard in another."""
    rooms = await tx.rooms.of(person, Role.CONTROL)
    replaced = [room for room in rooms if room.successor]
    if replaced and any(not (room.successor or room.awaits_person) for room in rooms):
        for room in replaced:
            await _abandon(tx, room)
        for conversation in await tx.inbox.waiting_for(person):
            tx.wake(ConversationLane(conversation))


async def _abandon(tx: Transaction, room: Room) -> Room:
    return await tx.rooms.change(
        room, role=Role.ABANDONED, presence=Presence.LEAVING, changed_at=tx.now
    )

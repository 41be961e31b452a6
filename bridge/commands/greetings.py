"""What the bot says to a person who has given no command."""

from datetime import datetime, timedelta

from bridge.commands.request import Request, Services
from bridge.core.cards import CardKind
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.rooms import Presence, Role, Room
from bridge.relay import notices
from bridge.relay.intake.bot_roles import leave_replaced_rooms
from bridge.store import Transaction
from bridge.texts import Phrase

_DELAY = timedelta(seconds=1.5)
"""A room made with two invitations gets them one by one, and the visitor's may be the second."""


async def greet_if_new(services: Services, person: UserId, owner: Owner | None) -> datetime | None:
    """Make a control room of a quiet new room, for a person who has none.

    For one who has, it stays undecided: they are more likely about to invite a visitor.
    """
    async with services.database.transaction() as tx:
        await leave_replaced_rooms(tx, person)
        rooms = await tx.rooms.of(person, Role.UNDECIDED, Role.CONTROL)
    if any([await _is_usable(services, room) for room in rooms if room.role is Role.CONTROL]):
        return None
    for room in rooms:
        if room.role is Role.CONTROL or room.presence is not Presence.PRESENT:
            continue
        if services.database.clock() < room.changed_at + _DELAY:
            return room.changed_at + _DELAY
        if (await services.bot.rosters.get(room.id)).is_private(room):
            async with services.database.transaction() as tx:
                await tx.locks.rooms(room.key)
                if await tx.rooms.get(room.key) == room:
                    await tx.rooms.change(room, role=Role.CONTROL)
                    greeting = await _greeting(services, tx, person, owner)
                    await notices.answer(tx, person, room.key, greeting)
                    await leave_replaced_rooms(tx, person)
            return None
    return None


async def greet_again(request: Request) -> Phrase:
    tx = await request.transaction()
    if await tx.cards.pending(CardKind.DRAFT, request.sender):
        return Phrase("greeting.drafts")
    return await _greeting(request.services, tx, request.sender, request.enrolment)


async def _is_usable(services: Services, room: Room) -> bool:
    if room.successor:
        return False
    return await services.bot.can_be_read_by(room.person, await services.bot.rosters.get(room.id))


async def _greeting(
    services: Services, tx: Transaction, person: UserId, owner: Owner | None
) -> Phrase:
    backends = services.config.backends_for(person)
    if not backends or await tx.bans.has(person):
        return Phrase("greeting.outsider")
    if owner is None:
        needs_token = services.companions[backends[0]].abilities.needs_token
        start = Phrase("greeting.with_token") if needs_token else Phrase("greeting.without_token")
        return Phrase("greeting.newcomer", start=start)
    if await tx.accounts.is_linked(person):
        return Phrase("greeting.linked")
    if await tx.rooms.of(person, Role.CONVERSATION):
        return Phrase("greeting.with_chats")
    return Phrase("greeting.owner", bot=services.bot.user)

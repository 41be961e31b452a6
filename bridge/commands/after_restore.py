"""After a restore, nothing that a person said before it is obeyed again. They are told so."""

from datetime import datetime

from bridge.commands.linking import stray_devices
from bridge.commands.request import Services
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.limits import clip
from bridge.core.rooms import Role
from bridge.core.stops import asks_to_stop
from bridge.core.syntax import parse_command
from bridge.relay import notices
from bridge.relay.notices import visitor_link
from bridge.store import Transaction
from bridge.store.queries.commands import QueuedCommand
from bridge.texts import Phrase, lines

MOST_LISTED = 200
_ONLY_READ = ("status", "help", "why", "backends", "notes", "try")
_LONGEST_LISTED = 100


async def tell_of_restore(
    services: Services, person: UserId, restored_at: datetime, now: datetime
) -> None:
    strays = await stray_devices(services, person)
    async with services.database.transaction() as tx:
        await tx.locks.owner(person)
        owner, listed = await tx.owners.get(person), []
        for said in await tx.commands.until(person, restored_at):
            await tx.commands.finish(said, now)
            if line := await _line_for(tx, services, owner, said):
                listed.append(line)
        is_news = owner is not None and owner.is_restored
        if not (is_news or listed):
            return
        told = [Phrase("restore.off") if is_news else Phrase("restore.done")]
        if listed:
            told.append(Phrase("restore.commands"))
            if len(listed) > MOST_LISTED:
                told.append(Phrase("digest.earlier", count=len(listed) - MOST_LISTED))
        await notices.tell(tx, person, lines(*told, *listed[-MOST_LISTED:], *strays))
        await tx.owners.change(person, is_restored=False)


async def _line_for(
    tx: Transaction, services: Services, owner: Owner | None, said: QueuedCommand
) -> Phrase | None:
    """None for small talk, and for what they said as someone else's visitor."""
    room = await tx.rooms.get(said.room)
    if room is None or room.person != said.sender:
        return None
    if not said.text:
        return Phrase("restore.unreadable")
    command = parse_command(said.text)
    if command is None and not said.is_typed:  # A sentence's copy, on its way to a model.
        return None
    if command and command.name == "calendar" and "/" in command.rest:
        return Phrase("restore.calendar")  # The store may be older than this secret address.
    if command.name in _ONLY_READ if command else not asks_to_stop(said.text):
        return None
    text = clip(" ".join(services.keys(owner).scrub(said.text).split()), _LONGEST_LISTED)
    if room.role is Role.CONVERSATION:
        return Phrase("restore.in_chat", text=text, who=visitor_link(room))
    return Phrase("restore.command", text=text)

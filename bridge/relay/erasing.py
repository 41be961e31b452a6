"""Erasing what the store holds of a chat, or of an owner.

It is unreadable as soon as the caller's transaction commits, and most often gone too. The owner's
erasure lane deletes the rest.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta

from bridge.companions.errors import CompanionError
from bridge.companions.protocol import Companion
from bridge.core.ids import UserId
from bridge.core.reasons import Reason
from bridge.core.rooms import Role
from bridge.matrix.media import PAYLOAD
from bridge.relay import notices
from bridge.relay.turns.finish import finish_turns_in
from bridge.store import Database, Transaction
from bridge.store.queries.outbox import Outgoing
from bridge.texts import Phrase, lines

BETWEEN_STEPS = timedelta(milliseconds=30)
"""On SQLite, another process gets its turn only while no step runs."""


async def erase_chats(
    tx: Transaction, owner: UserId, visitor: UserId, until: datetime
) -> list[Phrase]:
    """The caller holds the owner's lock. Gives what to tell them of the rest."""
    rooms = await tx.rooms.of(owner, Role.CONVERSATION, Role.IGNORED)
    theirs = [room for room in rooms if room.visitor == visitor]
    await finish_turns_in(tx, [room.key for room in theirs], Reason.WITHHELD)
    await tx.rooms.remove(*(room for room in theirs if room.role is Role.IGNORED))
    chats = [room for room in theirs if room.role is Role.CONVERSATION]
    await tx.cards.close_erased(owner, {room.key for room in chats}, tx.now)
    await tx.meetings.forget(owner, visitor)
    await tx.erasures.erase_chats(owner, chats, until)
    return [Phrase("erasure.goes_on")] if await tx.erasures.step(owner) else []


async def erase_visitor(tx: Transaction, owner: UserId, visitor: UserId) -> None:
    """As `!forget`, but at the operator's word. The caller holds the owner's lock."""
    rooms = await tx.rooms.of(owner, Role.CONVERSATION)
    chats = [room for room in rooms if room.visitor == visitor]
    used = [room for room in chats if any(await tx.transcripts.sizes(room))]
    for room in chats:
        # The bridge is another process. This mark has its sweep visit the chat, and end the typing.
        if await tx.turns.open_in(room.key):
            await tx.rooms.change(room, unread_since=tx.now)
    await tx.erasures.erase_commands(owner, visitor)
    rest = await erase_chats(tx, owner, visitor, tx.now)
    # It names the room alone, lest this very notice keep the visitor in the store.
    news = [Phrase("erasure.by_operator", chat=notices.room_link(room)) for room in used]
    if await _withdraw_notices(tx, owner, visitor, had_words=bool(used)):
        news.append(Phrase("erasure.notices_withdrawn"))
    if news and await tx.owners.get(owner):
        await notices.tell(tx, owner, lines(*news, *rest))


async def _withdraw_notices(
    tx: Transaction, owner: UserId, visitor: UserId, *, had_words: bool
) -> bool:
    """Whoever is quoted in a notice is named there by their id. False if none had to go."""
    name = re.compile(rf"{re.escape(visitor)}(?![.:]?[\w-])", re.ASCII | re.IGNORECASE)
    by_stem: defaultdict[str, list[Outgoing]] = defaultdict(list)
    for part in await tx.outbox.loose_notices(owner):
        by_stem[part.stem].append(part)
    unwanted = [
        part
        for parts in by_stem.values()
        if parts[0].is_export
        or (had_words and not parts[0].is_first)  # The id may be in a part that has been sent.
        or name.search("".join(map(_words_in, parts)))
        for part in parts
    ]
    for part in unwanted:
        await tx.outbox.remove(part.part)
    return bool(unwanted)


def _words_in(part: Outgoing) -> str:
    """With those of a meeting's calendar file, whose long lines are folded."""
    file = base64.b64decode(part.content.get(PAYLOAD, "")).decode(errors="replace")
    return str(part.content["body"]) + file.replace("\r\n ", "")


async def erase_owner(tx: Transaction, owner: UserId) -> list[Phrase]:
    """The caller holds the owner's lock. Gives what to tell them of the rest."""
    await finish_turns_in(tx, await tx.turns.open_rooms(owner), Reason.WITHHELD)
    await tx.cards.close_erased(owner, None, tx.now)
    await tx.owners.remove(owner)
    rooms = await tx.rooms.of(owner, Role.CONVERSATION, Role.UNDECIDED, Role.IGNORED)
    await tx.erasures.erase_owner(owner, rooms)
    if await tx.erasures.step(owner):
        return [Phrase("erasure.goes_on")]
    await tx.owners.forget_language(owner)
    return []


async def erase_more(database: Database, owner: UserId) -> datetime | None:
    """A step of the erasure lane."""
    async with database.transaction() as tx:
        await tx.locks.rooms(*await tx.erasures.next_rooms(owner))
        if not await tx.erasures.next_rooms(owner):
            return None
        if not await tx.erasures.step(owner):
            await notices.answer(tx, owner, None, Phrase("erasure.done"))
            if await tx.owners.get(owner) is None:
                await tx.owners.forget_language(owner)
    return database.clock() + BETWEEN_STEPS


async def forget_at_backends(
    companions: Mapping[str, Companion], owner: UserId, visitor: UserId | None
) -> dict[str, bool | CompanionError]:
    """Whether each has forgotten. All are asked, since the owner may have used another before."""
    results: dict[str, bool | CompanionError] = {}
    for name, companion in companions.items():
        companion.dismiss(owner, visitor)
        try:
            results[name] = await companion.forget(owner, visitor)
        except CompanionError as error:
            results[name] = error
    return results

"""`!export`: a file of what is held of an owner's."""

import asyncio
import math
from collections.abc import Sequence

from bridge.commands.people import conversations, find_person
from bridge.commands.request import Deferred, Refusal, Request
from bridge.core.ids import UserId
from bridge.core.limits import MINUTE
from bridge.core.media import File
from bridge.core.rooms import Role, Room
from bridge.core.wire import Json
from bridge.matrix.media import file_content
from bridge.relay import exports
from bridge.relay.large_files import erase_spent, set_aside
from bridge.texts import Phrase, lines
from bridge.texts.times import duration_phrase

BETWEEN_EXPORTS = 5 * MINUTE
_TOPIC = "export"
_PLACES = asyncio.Semaphore(2)
"""While it is made, an export takes several times its size in memory."""


async def export(request: Request) -> Phrase:
    owner = request.owner
    async with request:  # Which ends its transaction.
        visitor = await find_person(request, request.words) if request.words else None
        chats = await conversations(request, visitor)
        if visitor and not chats:
            return Phrase("forget.nothing", who=visitor)
        await _refuse_if_too_soon(request)
    if not request.said.is_slow:  # There it holds up neither their chats nor an `!off`.
        raise Deferred
    async with _PLACES:
        file, left_out = await _make_file(request, chats, visitor)

    tx = await request.transaction()
    kept = {room.key for room in await conversations(request)}
    if not (kept.issuperset(room.key for room in chats) and await tx.owners.get(owner.id)):
        raise Deferred  # Something in the file has been erased meanwhile.
    where = request.room.key if request.room.role is Role.CONTROL else None
    await tx.outbox.add_export(owner.id, file, tx.now, where)
    await tx.told.remember(owner.id, _TOPIC, tx.now + BETWEEN_EXPORTS)
    done = Phrase("export.done", kilobytes=math.ceil(file["info"]["size"] / 1000))
    if not left_out:
        return done
    return lines(done, Phrase("export.incomplete", megabytes=_megabytes(), count=left_out))


async def _refuse_if_too_soon(request: Request) -> None:
    tx = await request.transaction()
    if await tx.outbox.has_unsent_export(request.sender):
        raise Refusal(Phrase("export.unsent"))
    if (until := await tx.told.until(request.sender, _TOPIC)) and tx.now < until:
        wait = math.ceil((until - tx.now) / MINUTE) * MINUTE
        raise Refusal(Phrase("export.too_soon", wait=duration_phrase(wait)))


async def _make_file(
    request: Request, chats: Sequence[Room], visitor: UserId | None
) -> tuple[Json, int]:
    """Its content for the outbox, and how many things did not fit."""
    owner, database = request.owner, request.services.database
    await erase_spent(database, owner.id)  # An attempt that was cut short may have left pieces.
    gatherer = exports.Export(database, owner)
    found = await (gatherer.of_chats(chats) if visitor else gatherer.of_all(chats))
    if visitor and not found["chats"]:
        raise Refusal(Phrase("export.too_large", who=visitor, megabytes=_megabytes()))
    data = await asyncio.to_thread(gatherer.encoded, found, request.now)
    file = File(f"dailiao-{request.now:%Y-%m-%d}.json", "application/json", data)
    content = await asyncio.to_thread(file_content, file, "📦")
    return await set_aside(database, owner.id, content), len(gatherer.left_out)


def _megabytes() -> int:
    return exports.MOST_BYTES // 1_000_000

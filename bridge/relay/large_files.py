"""Keeping large files out of the outbox's rows, so that no transaction takes long.

A file is stored in pieces before its reply is recorded, and its row only names them. They are put
together for the upload, and erased once the turn has ended, however it ended. An owner's export
takes the same way, and its pieces last until it is sent.
"""

import asyncio
from contextlib import suppress
from uuid import uuid4

from bridge.core.wire import Json
from bridge.matrix.errors import Denied
from bridge.matrix.media import PAYLOAD
from bridge.store import Database, StoreUnavailable
from bridge.store.queries.file_pieces import Holder
from bridge.store.queries.outbox import Content

_PIECES = "dailiao.pieces"
_PIECE_LENGTH = 512 * 1024
_ERASE_SECONDS = 15


async def set_aside(database: Database, holder: Holder, content: Json) -> Json:
    """The content as the outbox is to hold it."""
    payload = content.get(PAYLOAD, "")
    if len(payload) <= _PIECE_LENGTH:
        return content
    pieces = {uuid4().hex: start for start in range(0, len(payload), _PIECE_LENGTH)}
    for piece, start in pieces.items():
        async with database.transaction() as tx:
            await tx.file_pieces.add(piece, holder, payload[start : start + _PIECE_LENGTH])
    return {key: value for key, value in content.items() if key != PAYLOAD} | {_PIECES: [*pieces]}


async def made_whole(database: Database, content: Content) -> Content:
    """The content as it is to be sent. Raises `Denied` if its turn has ended."""
    if _PIECES not in content:
        return content
    pieces = []
    for piece in content[_PIECES]:
        async with database.transaction() as tx:
            data = await tx.file_pieces.get(piece)
        if data is None:
            raise Denied("the file is no longer kept")
        pieces.append(data)
        await asyncio.sleep(0)  # On SQLite, a transaction that only reads lets no other task run.
    rest = {key: value for key, value in content.items() if key != _PIECES}
    return rest | {PAYLOAD: "".join(pieces)}


async def erase_spent(database: Database, holder: Holder | None = None) -> None:
    """The pieces that nobody needs, or all of this holder's."""
    has_more = True
    while has_more:
        async with database.transaction() as tx:
            has_more = await tx.file_pieces.erase_one(holder)


async def keep_erasing(database: Database) -> None:
    while True:
        with suppress(StoreUnavailable):
            await erase_spent(database)
        await asyncio.sleep(_ERASE_SECONDS)

"""Marking a linked chat unread, since a reply from the owner's account makes it look read."""

import structlog

from bridge.core.rooms import Room
from bridge.matrix.account import Account
from bridge.matrix.errors import Denied, MatrixError
from bridge.store import Database

log = structlog.get_logger()


async def mark_unread(database: Database, account: Account, room: Room) -> None:
    """A failure must not hold up the chat's next reply, so the retry is left to the sweep."""
    try:
        await account.mark_unread(room.id)
    except MatrixError as error:
        log.warning("chat not marked unread", room=room.key, cause=str(error))
        if not isinstance(error, Denied):
            return
    async with database.transaction() as tx:
        await tx.rooms.change(room, unread_since=None)

"""Large files, in pieces that each take a transaction only milliseconds."""

from sqlalchemy import delete, exists, insert, select

from bridge.core.ids import TurnId, UserId
from bridge.store.queries import Queries
from bridge.store.queries.outbox import IS_UNSENT_EXPORT
from bridge.store.tables import commands, file_pieces, outbox, turns

Holder = TurnId | UserId
"""The turn whose reply has the file, or the owner whose export it is."""
_HOLDER = file_pieces.c.turn
_IS_NEEDED = (
    exists().where(turns.c.id == _HOLDER, turns.c.finished_at.is_(None))
    # An export's pieces are stored while its command runs, before a notice names them.
    | exists().where(commands.c.sender == _HOLDER, commands.c.finished_at.is_(None))
    | exists().where(outbox.c.recipient == _HOLDER, IS_UNSENT_EXPORT)
)
_SPENT = select(file_pieces.c.id).where(~_IS_NEEDED).limit(1)


class FilePieces(Queries):
    async def add(self, piece: str, holder: Holder, data: str) -> None:
        await self._write(insert(file_pieces), {"id": piece, "turn": holder, "data": data})

    async def get(self, piece: str) -> str | None:
        return await self._value(select(file_pieces.c.data).where(file_pieces.c.id == piece))

    async def erase_one(self, holder: Holder | None = None) -> bool:
        """Erase a piece of this holder's, or else one that nobody needs. False if there is none."""
        held = select(file_pieces.c.id).where(file_pieces.c.turn == holder).limit(1)
        if piece := await self._value(held if holder else _SPENT):
            await self._run(delete(file_pieces).where(file_pieces.c.id == piece))
        return piece is not None

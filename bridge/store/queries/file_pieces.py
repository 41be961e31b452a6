"""A reply's large files, in pieces that each take a transaction only milliseconds."""

from sqlalchemy import delete, exists, insert, select

from bridge.core.ids import TurnId
from bridge.store.queries import Queries
from bridge.store.tables import file_pieces, turns

_IS_NEEDED = exists().where(turns.c.id == file_pieces.c.turn, turns.c.finished_at.is_(None))
_SPENT = select(file_pieces.c.id).where(~_IS_NEEDED).limit(1)


class FilePieces(Queries):
    async def add(self, piece: str, turn: TurnId, data: str) -> None:
        await self._write(insert(file_pieces), {"id": piece, "turn": turn, "data": data})

    async def get(self, piece: str) -> str | None:
        return await self._value(select(file_pieces.c.data).where(file_pieces.c.id == piece))

    async def erase_one(self) -> bool:
        """Erase a piece whose turn has ended. False if there is none."""
        if piece := await self._value(_SPENT):
            await self._run(delete(file_pieces).where(file_pieces.c.id == piece))
        return piece is not None

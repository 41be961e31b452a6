"""Requests to companions. They are also the ledger from which the limits are counted."""

from datetime import datetime
from uuid import uuid4

from sqlalchemy import case, func, insert, select, update

from bridge.core.conversations import Conversation, Turn
from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.limits import DAY, LOOP_WINDOW, MINUTE, Usage
from bridge.core.reasons import Reason
from bridge.store.queries import Queries
from bridge.store.tables import turns

_OPEN = turns.c.finished_at.is_(None)


class Turns(Queries):
    async def open_in(self, room: RoomKey) -> Turn | None:
        columns = turns.c["id", "started_at", "has_reply", "failures", "retry_at"]
        row = (await self._run(select(*columns).where(turns.c.room == room, _OPEN))).first()
        return Turn(*row) if row else None

    async def start(self, conversation: Conversation, now: datetime) -> Turn:
        turn = Turn(TurnId(uuid4().hex), started_at=now)
        await self._run(
            insert(turns),
            {
                "id": turn.id,
                "room": conversation.room.key,
                "owner": conversation.room.person,
                "visitor": conversation.visitor,
                "started_at": now,
                "has_reply": False,
                "failures": 0,
            },
        )
        return turn

    async def record_reply(self, turn: Turn) -> None:
        await self._change(turn, has_reply=True, failures=0, retry_at=None)

    async def record_failure(self, turn: Turn, retry_at: datetime) -> None:
        await self._change(turn, failures=turn.failures + 1, retry_at=retry_at)

    async def finish(self, turn: Turn, outcome: Reason, now: datetime) -> None:
        await self._change(turn, outcome=outcome, finished_at=now)

    async def usage(self, owner: UserId, visitor: UserId | None, now: datetime) -> Usage:
        theirs = turns.c.visitor == visitor
        in_loop_window = theirs & (turns.c.started_at > now - LOOP_WINDOW)
        in_minute = theirs & (turns.c.started_at > now - MINUTE)
        rows = await self._run(
            select(
                func.count(),
                func.count(case((theirs, 1))),
                func.count(case((in_loop_window, 1))),
                func.count(case((in_minute, 1))),
                func.min(case((in_minute, turns.c.started_at))),
            ).where(turns.c.owner == owner, turns.c.started_at > now - DAY)
        )
        return Usage(*rows.one())

    async def _change(self, turn: Turn, **changes: object) -> None:
        await self._run(update(turns).where(turns.c.id == turn.id).values(changes))

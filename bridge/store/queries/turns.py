"""Requests to companions. They are also the ledger from which the limits are counted."""

import re
from dataclasses import fields
from datetime import datetime
from uuid import uuid4

from sqlalchemy import ColumnElement, bindparam, case, func, insert, select, update

from bridge.core.conversations import Approval, Conversation, Turn
from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.lanes import ConversationLane
from bridge.core.limits import DAY, LOOP_WINDOW, MINUTE, Usage
from bridge.core.reasons import Reason
from bridge.store.queries import Queries
from bridge.store.tables import turns

_OPEN = turns.c.finished_at.is_(None)
_TURN = select(*(turns.c[field.name] for field in fields(Turn)))
_OPEN_IN_ROOM = _TURN.where(turns.c.room == bindparam("room"), _OPEN)
_ADD = insert(turns)
_CHANGE = update(turns).where(turns.c.id == bindparam("turn"), _OPEN)

_THEIRS = turns.c.visitor == bindparam("visitor")
_IN_MINUTE = _THEIRS & (turns.c.started_at > bindparam("minute"))
_USAGE = select(
    func.coalesce(func.sum(turns.c.bills), 0),
    func.coalesce(func.sum(case((_THEIRS, turns.c.bills))), 0),
    func.count(case((_THEIRS & (turns.c.started_at > bindparam("loop")), 1))),
    func.count(case((_IN_MINUTE, 1))),
    func.min(case((_IN_MINUTE, turns.c.started_at))),
).where(turns.c.owner == bindparam("owner"), turns.c.started_at > bindparam("day"))


class Turns(Queries):
    async def get(self, turn: TurnId) -> Turn | None:
        return next(iter(await self._where(turns.c.id == turn)), None)

    async def of_part(self, part: str) -> Turn | None:
        """A reply's transaction ids begin with its turn's id."""
        found = re.match("[0-9a-f]{32}", part)
        return await self.get(TurnId(found.group())) if found else None

    async def open_in(self, room: RoomKey) -> Turn | None:
        row = (await self._run(_OPEN_IN_ROOM, {"room": room})).first()
        return Turn(*row) if row else None

    async def start(
        self, conversation: Conversation, recap: str | None, now: datetime, *, is_billed: bool
    ) -> Turn:
        key = conversation.room.key
        turn = Turn(TurnId(uuid4().hex), key, started_at=now, recap=recap, is_billed=is_billed)
        await self._write(
            _ADD,
            {
                "id": turn.id,
                "room": turn.room,
                "owner": conversation.room.person,
                "visitor": conversation.visitor,
                "started_at": now,
                "has_reply": False,
                "failures": 0,
                "recap": recap,
                "is_billed": is_billed,
            },
        )
        return turn

    async def repeat(self, turn: Turn, *, is_billed: bool) -> None:
        """Count another attempt before it is made, so that a crash cannot hide it."""
        await self._change(turn, bills=turn.bills + turn.is_billed, is_billed=is_billed)

    async def record_cost(self, turn: Turn, *, is_billed: bool) -> None:
        """What a failed attempt has turned out to cost."""
        await self._change(turn, is_billed=is_billed)

    async def record_reply(self, turn: Turn, text: str) -> bool:
        """False if the turn has been erased meanwhile."""
        replied = {"has_reply": True, "reply": text, "failures": 0, "retry_at": None}
        return (await self._run(_CHANGE, {"turn": turn.id, **replied})).rowcount > 0

    async def record_failure(self, turn: Turn, retry_at: datetime) -> None:
        await self._change(turn, failures=turn.failures + 1, retry_at=retry_at)

    async def finish(self, turn: Turn, outcome: Reason, now: datetime) -> None:
        await self._change(turn, outcome=outcome, finished_at=now, recap=None)

    async def propose(self, turn: Turn, owner: UserId, now: datetime) -> int:
        """Make a draft of the turn's reply, and give it the owner's next number."""
        highest = select(func.max(turns.c.draft_number)).where(turns.c.owner == owner)
        number: int = ((await self._run(highest)).scalar() or 0) + 1
        await self._change(turn, approval=Approval.PENDING, draft_number=number, drafted_at=now)
        return number

    async def judge(self, turn: Turn, approval: Approval, own_text: str | None = None) -> None:
        self._wake(ConversationLane(turn.room))
        await self._change(turn, approval=approval, own_text=own_text)

    async def pending_drafts(self, owner: UserId) -> list[Turn]:
        return await self._where(
            turns.c.owner == owner, _OPEN, turns.c.approval == Approval.PENDING
        )

    async def draft(self, owner: UserId, number: int) -> Turn | None:
        found = await self._where(turns.c.owner == owner, turns.c.draft_number == number)
        return next(iter(found), None)

    async def usage(self, owner: UserId, visitor: UserId | None, now: datetime) -> Usage:
        since = {"day": now - DAY, "loop": now - LOOP_WINDOW, "minute": now - MINUTE}
        rows = await self._run(_USAGE, {"owner": owner, "visitor": visitor, **since})
        return Usage(*rows.first())

    async def _where(self, *conditions: ColumnElement[bool]) -> list[Turn]:
        return [Turn(*row) for row in await self._run(_TURN.where(*conditions))]

    async def _change(self, turn: Turn, **changes: object) -> None:
        await self._write(_CHANGE, {"turn": turn.id, **changes})

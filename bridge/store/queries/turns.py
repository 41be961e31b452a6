"""Requests to companions. The limits for a minute and a day are counted from them."""

import re
from collections.abc import Set
from dataclasses import fields, replace
from datetime import datetime
from uuid import uuid4

from sqlalchemy import bindparam, case, func, insert, select, update

from bridge.core.clock import CLOCK_SLACK
from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.limits import DAY, LOOP_WINDOW, MINUTE, Usage
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.core.turns import Cause, Turn
from bridge.store.queries import Queries, columns_for
from bridge.store.tables import turns

NO_ROOM = 0
"""The room of a turn that is kept only to be counted."""
_OPEN = turns.c.finished_at.is_(None)
_TURN = select(*columns_for(Turn, turns))
_OPEN_IN_ROOM = _TURN.where(turns.c.room == bindparam("room"), _OPEN)
_ADD = insert(turns)
_CHANGE = update(turns).where(turns.c.id == bindparam("turn"), _OPEN)

_THEIRS = turns.c.visitor == bindparam("visitor")
# A turn lies ahead of us if the clock has been set back since. It counts only for the day.
# So does a spoken one, since a call is quicker than any chat, and is no loop.
_PAST = _THEIRS & (turns.c.started_at <= bindparam("present")) & (turns.c.cause != Cause.SPEECH)
_IN_MINUTE = _PAST & (turns.c.started_at > bindparam("minute"))
_USAGE = select(
    func.coalesce(func.sum(turns.c.bills), 0),
    func.coalesce(func.sum(case((_THEIRS, turns.c.bills))), 0),
    func.count(case((_PAST & (turns.c.started_at > bindparam("loop")), 1))),
    func.count(case((_IN_MINUTE, 1))),
    func.min(case((_IN_MINUTE, turns.c.started_at))),
).where(turns.c.owner == bindparam("owner"), turns.c.started_at > bindparam("day"))


class Turns(Queries):
    async def get(self, turn: TurnId) -> Turn | None:
        row = (await self._run(_TURN.where(turns.c.id == turn))).first()
        return Turn(*row) if row else None

    async def of_part(self, part: str) -> Turn | None:
        """A reply's transaction ids begin with its turn's id."""
        found = re.match("[0-9a-f]{32}", part)
        return await self.get(TurnId(found.group())) if found else None

    async def open_in(self, room: RoomKey) -> Turn | None:
        row = (await self._run(_OPEN_IN_ROOM, {"room": room})).first()
        return Turn(*row) if row else None

    async def open_rooms(self, owner: UserId) -> list[RoomKey]:
        query = select(turns.c.room).where(turns.c.owner == owner, _OPEN)
        return (await self._run(query)).scalars()

    async def start(
        self, room: Room, cause: Cause, server: str | None, now: datetime, *, is_billed: bool
    ) -> Turn:
        """With no server, its reply is a fixed one, and counts against no daily limit."""
        turn = Turn(TurnId(uuid4().hex), room.key, now, cause, server, is_billed=is_billed)
        turn = turn if server else replace(turn, bills=0)
        row = {field.name: getattr(turn, field.name) for field in fields(Turn)}
        await self._write(_ADD, {**row, "owner": room.person, "visitor": room.visitor})
        return turn

    async def count_request(self, owner: UserId, now: datetime) -> None:
        """One that the owner has caused outside any chat. It counts against their daily limit."""
        await self._count(now, owner=owner, visitor="")

    async def count_call(self, room: Room, since: datetime, now: datetime) -> None:
        """One in which no turn was taken counts as one, since its greeting has a cost."""
        spoken = turns.c.room == room.key, turns.c.cause == Cause.SPEECH
        query = select(turns.c.id).where(*spoken, turns.c.started_at >= since).limit(1)
        if not await self._value(query):
            await self._count(now, owner=room.person, visitor=room.visitor, cause=Cause.SPEECH)

    async def record_notes(self, room: RoomKey, numbers: Set[int]) -> bool:
        """The open turn is about to be given them. False if its reply is no longer wanted."""
        turn = await self.open_in(room)
        if turn is None or turn.is_redacted:
            return False
        return numbers <= turn.notes or await self._change(turn, notes=turn.notes | numbers)

    async def repeat(self, turn: Turn, server: str, *, is_billed: bool) -> None:
        """Count another attempt before it is made, so that a crash cannot hide it."""
        await self._change(
            turn, server=server, bills=turn.bills + turn.is_billed, is_billed=is_billed
        )

    async def record_cost(self, turn: Turn, *, is_billed: bool) -> None:
        """What a failed attempt has turned out to cost."""
        await self._change(turn, is_billed=is_billed)

    async def record_reply(self, turn: Turn, text: str) -> bool:
        """False if the turn has ended meanwhile."""
        return await self._change(
            turn, has_reply=True, reply=text, failures=0, retry_at=None, restarts=0
        )

    async def record_own_text(self, turn: TurnId, text: str) -> None:
        await self._write(_CHANGE, {"turn": turn, "own_text": text})

    async def record_failure(self, turn: Turn, retry_at: datetime) -> None:
        await self._change(turn, failures=turn.failures + 1, retry_at=retry_at, restarts=0)

    async def record_restart(self, turn: Turn) -> None:
        await self._change(turn, restarts=turn.restarts + 1)

    async def finish(self, turn: Turn, outcome: Reason, now: datetime) -> bool:
        """False if it had ended already."""
        return await self._change(turn, outcome=outcome, finished_at=now)

    async def usage(self, owner: UserId, visitor: UserId | None, now: datetime) -> Usage:
        since = {"day": now - DAY, "loop": now - LOOP_WINDOW, "minute": now - MINUTE}
        whose = {"owner": owner, "visitor": visitor}
        rows = await self._run(_USAGE, {**whose, **since, "present": now + CLOCK_SLACK})
        return Usage(*rows.first())

    async def _count(self, now: datetime, **whose: object) -> None:
        ended = {"started_at": now, "finished_at": now, "has_reply": False, "failures": 0}
        await self._write(_ADD, {"id": uuid4().hex, "room": NO_ROOM, **ended, **whose})

    async def _change(self, turn: Turn, **changes: object) -> bool:
        return (await self._run(_CHANGE, {"turn": turn.id, **changes})).rowcount > 0

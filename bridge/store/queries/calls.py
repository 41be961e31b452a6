"""Calls, and what was said in them."""

from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import ColumnElement, func, select, update

from bridge.core.calls import CallRecord, Ending
from bridge.core.ids import RoomKey
from bridge.core.reasons import Reason
from bridge.core.turns import Cause
from bridge.store.queries import Queries, columns_for
from bridge.store.tables import calls, inbox, turns

_OPEN = calls.c.finished_at.is_(None)


@dataclass(frozen=True, slots=True)
class Spoken:
    at: datetime
    is_callers: bool
    text: str = field(repr=False)


class Calls(Queries):
    async def add(self, call: CallRecord) -> bool:
        """False if that ring is on record already."""
        return await self._add_if_new(calls, room=call.room, event=call.event, rang_at=call.rang_at)

    async def open_in(self, room: RoomKey) -> list[CallRecord]:
        query = select(*columns_for(CallRecord, calls)).where(calls.c.room == room, _OPEN)
        return [CallRecord(*row) for row in await self._run(query)]

    async def record_answer(self, call: CallRecord) -> None:
        """The digest then no longer takes it for missed. Some clients ring twice for one call."""
        await self._run(update(calls).where(_is(call)).values(answered_at=call.answered_at))
        is_its_ring = (inbox.c.event == call.event) | (inbox.c.sent_at > call.rang_at)
        rings = inbox.c.room == call.room, inbox.c.outcome == Reason.CALL, is_its_ring
        await self._run(update(inbox).where(*rings).values(outcome=Reason.CALL_TAKEN))

    async def finish(self, call: CallRecord, ending: Ending, now: datetime) -> bool:
        """False if it had ended already, or is erased."""
        ended = update(calls).where(_is(call), _OPEN).values(ending=ending, finished_at=now)
        return (await self._run(ended)).rowcount > 0

    async def unanswered_speech(self, room: RoomKey, since: datetime) -> list[int]:
        """The numbers of the caller's lines that no turn has taken."""
        theirs = inbox.c.room == room, inbox.c.cause == Cause.SPEECH, inbox.c.sent_at >= since
        query = select(inbox.c.number).where(*theirs, inbox.c.turn.is_(None))
        return (await self._run(query)).scalars()

    async def transcript(self, call: CallRecord) -> list[Spoken]:
        """From its answer to the next call's, which may come before this one is reported."""
        room, since = call.room, call.answered_at
        later = calls.c.room == room, calls.c.answered_at > since
        until = await self._value(select(func.min(calls.c.answered_at)).where(*later))
        heard = select(*inbox.c["sent_at", "text"]).where(
            inbox.c.room == room, inbox.c.cause == Cause.SPEECH, inbox.c.sent_at >= since
        )
        said = select(*turns.c["started_at", "reply"]).where(
            turns.c.room == room, turns.c.cause == Cause.SPEECH, turns.c.started_at >= since
        )
        found = [
            Spoken(at, is_callers, text)
            for is_callers, query in ((True, heard.order_by(inbox.c.number)), (False, said))
            for at, text in await self._run(query)
            if text and (until is None or at < until)
        ]
        return sorted(found, key=lambda each: each.at)


def _is(call: CallRecord) -> ColumnElement[bool]:
    return (calls.c.room == call.room) & (calls.c.event == call.event)

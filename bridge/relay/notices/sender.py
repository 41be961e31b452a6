"""Sending a person's notices, in order, to a room that is still theirs alone."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import structlog

from bridge.core.backoff import backoff
from bridge.core.ids import UserId
from bridge.core.limits import MINUTE
from bridge.core.rooms import Role, Room, Roster
from bridge.matrix.account import Account
from bridge.matrix.errors import Denied, MatrixError, Unreachable
from bridge.relay.accounts.opening import open_control_room
from bridge.relay.intake.bot_roles import review_control_room
from bridge.relay.large_files import made_whole
from bridge.relay.notices.drafts import forgo_file
from bridge.relay.notices.merging import merge_held
from bridge.relay.refusals import FAILURES_BORNE, is_given_up
from bridge.store import Database, Transaction
from bridge.store.queries.outbox import Outgoing

log = structlog.get_logger()

_AFTER_REFUSAL = timedelta(hours=1)
_WAIT_FOR_SUCCESSOR = timedelta(seconds=20)
"""For the invitation to an upgraded control room, which not every client sends."""
_NO_ROOM = "no_room"
"""This topic keeps the wait after a refusal to open a room, since each sweep wakes the lane."""


class _Outdated(Exception):
    """The notice or its room has changed while it waited for its turn."""


@dataclass(frozen=True, slots=True)
class NoticeWorker:
    database: Database
    bot: Account

    async def step(self, person: UserId) -> datetime | None:
        await self.bot.caught_up()
        async with self.database.transaction() as tx:
            notice = await tx.outbox.due_notice(person, tx.now)
            if notice is None:
                return await tx.outbox.next_due_at(person)
            if notice.is_held and notice.room:
                await merge_held(tx, person, notice.room)
                return tx.now
            rooms = await tx.rooms.of(person, Role.CONTROL)
            # Someone who walked out is invited again only for something new.
            if not rooms and (abandoned := await tx.rooms.of(person, Role.ABANDONED)):  # noqa: SIM102
                if not await tx.outbox.has_notice_since(person, abandoned[0].changed_at):
                    return None
        moved_at = max((room.changed_at for room in rooms), default=None)
        if not (rooms := [room for room in rooms if not room.successor]):
            if moved_at and tx.now < moved_at + _WAIT_FOR_SUCCESSOR:
                return moved_at + _WAIT_FOR_SUCCESSOR
            return await self._open_room(person)
        rooms.sort(key=lambda room: room.awaits_person)
        preferred = (room for room in rooms if room.key == notice.room)
        return await self._send(next(preferred, rooms[0]), notice)

    async def _open_room(self, person: UserId) -> datetime:
        async with self.database.transaction() as tx:
            if (due := await tx.told.until(person, _NO_ROOM)) and tx.now < due:
                return due
        try:
            await open_control_room(self.database, self.bot, person)
        except Denied as error:
            log.warning("cannot open a control room", cause=str(error))
            async with self.database.transaction() as tx:
                await tx.told.remember(person, _NO_ROOM, tx.now + _AFTER_REFUSAL)
        return self.database.clock()

    async def _send(self, room: Room, notice: Outgoing) -> datetime | None:
        roster = await self.bot.rosters.get(room.id)
        has_come = room.awaits_person and room.person in roster.joined
        if not roster.is_private(room) or roster.former or has_come:
            async with self.database.transaction() as tx:
                await tx.locks.rooms(room.key)
                if (current := await tx.rooms.get(room.key)) and current.role is Role.CONTROL:
                    await review_control_room(tx, current, roster)
            return self.database.clock()
        if room.person not in roster.joined:
            return None  # Their joining wakes us.
        if not await self.bot.can_be_read_by(room.person, roster):
            # They may also open a plain room, which then comes first.
            return self.database.clock() + MINUTE
        last_check = partial(self._check, room, roster, notice)
        try:
            whole = made_whole(self.database, notice.content)
            event = await self.bot.send(room.id, await whole, notice.part, last_check)
        except _Outdated:
            return self.database.clock()
        except MatrixError as error:
            log.warning("notice not sent", room=room.key, cause=str(error))
            async with self.database.transaction() as tx:
                return await _record_unsent(tx, room.person, notice, error)
        async with self.database.transaction() as tx:
            await tx.outbox.finish(notice.part, event, tx.now)
        return self.database.clock()

    async def _check(self, room: Room, roster: Roster, notice: Outgoing) -> None:
        async with self.database.transaction() as tx:
            if not await tx.outbox.is_unsent(notice.part):
                raise _Outdated
        if await self.bot.rosters.fetch(room.id) != roster:  # The sync may lag; privacy cannot.
            raise _Outdated


async def _record_unsent(
    tx: Transaction, person: UserId, notice: Outgoing, error: MatrixError
) -> datetime:
    """Notices keep their order through a short outage. One that is refused is passed by."""
    if notice.filename and await is_given_up(tx, notice, error):
        await forgo_file(tx, person, notice)
        return tx.now
    if isinstance(error, Denied) and not notice.filename:
        await tx.outbox.postpone(person, notice, tx.now + _AFTER_REFUSAL)
        return tx.now
    # The same outage holds the replies. One that outlasts it is reported afresh.
    await tx.outbox.remove_delay_notices(person)
    requested = error.wait if isinstance(error, Unreachable) else None
    until = tx.now + timedelta(seconds=requested or backoff(notice.failures + 1))
    if notice.filename:
        return until
    await tx.outbox.record_failure(notice)
    if notice.failures < FAILURES_BORNE:
        return until
    await tx.outbox.postpone(person, notice, until)  # The fault may lie with this one alone.
    return tx.now

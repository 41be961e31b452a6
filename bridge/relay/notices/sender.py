"""Sending a person's notices, in order, to a room that is still theirs alone."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog

from bridge.core.ids import UserId
from bridge.core.limits import MINUTE
from bridge.core.rooms import Role, Room
from bridge.matrix.account import Account
from bridge.matrix.errors import Denied
from bridge.relay.accounts.opening import open_control_room
from bridge.relay.intake.bot_roles import review_control_room
from bridge.relay.large_files import made_whole
from bridge.relay.notices.drafts import forgo_file
from bridge.store import Database
from bridge.store.queries.outbox import Outgoing

log = structlog.get_logger()

_AFTER_REFUSAL = timedelta(hours=1)
_WAIT_FOR_SUCCESSOR = timedelta(seconds=20)
"""For the invitation to an upgraded control room, which not every client sends."""


@dataclass(frozen=True, slots=True)
class NoticeWorker:
    database: Database
    bot: Account

    async def step(self, person: UserId) -> datetime | None:
        await self.bot.caught_up()
        async with self.database.transaction() as tx:
            notices = await tx.outbox.unsent_notices(person, limit=1)
            if not notices:
                return None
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
        preferred = (room for room in rooms if room.key == notices[0].room)
        return await self._send(next(preferred, rooms[0]), notices[0])

    async def _open_room(self, person: UserId) -> datetime:
        try:
            await open_control_room(self.database, self.bot, person)
        except Denied as error:
            log.warning("cannot open a control room", cause=str(error))
            return self.database.clock() + _AFTER_REFUSAL
        return self.database.clock()

    async def _send(self, room: Room, notice: Outgoing) -> datetime | None:
        roster = await self.bot.rosters.fetch(room.id)  # The sync may lag; privacy cannot.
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
        try:
            content = await made_whole(self.database, notice.content)
            event = await self.bot.send(room.id, content, notice.part)
        except Denied as error:
            log.warning("a control room refuses our messages", room=room.key, cause=str(error))
            if notice.filename:  # It is likely too large, and must not hold up the other notices.
                async with self.database.transaction() as tx:
                    await forgo_file(tx, room.person, notice)
                return self.database.clock()
            return self.database.clock() + _AFTER_REFUSAL
        async with self.database.transaction() as tx:
            await tx.outbox.finish(notice.part, event, tx.now)
        return self.database.clock()

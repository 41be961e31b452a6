"""Giving each ring its call, and each later signal to the calls of its room."""

import asyncio
import contextvars
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import structlog

from bridge.calls.call import Call, Surroundings
from bridge.calls.protocol import Line, Ring
from bridge.calls.reports import finish_call
from bridge.core.calls import Ending
from bridge.core.events import Signal
from bridge.core.ids import RoomId, RoomKey, UserId
from bridge.core.rooms import Role
from bridge.matrix.events import RINGS
from bridge.store import StoreUnavailable

log = structlog.get_logger()

MOST_SIGNALS = 1000
"""That wait to be sorted. Any more are dropped, and the digest still shows a ring."""
MOST_RINGS_PER_ROOM = 3


class Signals:
    """The queue between the accounts' intakes and the switchboard."""

    def __init__(self) -> None:
        self.queue: asyncio.Queue[tuple[UserId, RoomId, Signal]] = asyncio.Queue(MOST_SIGNALS)

    def add(self, account: UserId, room: RoomId, signal: Signal) -> None:
        with suppress(asyncio.QueueFull):
            self.queue.put_nowait((account, room, signal))


class Switchboard:
    def __init__(
        self, around: Surroundings, signals: Signals, line_for: Callable[[Ring], Line | None]
    ) -> None:
        self._around, self._signals, self._line_for = around, signals, line_for
        self._calls: defaultdict[tuple[UserId, RoomId], list[Call]] = defaultdict(list)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                account, room, signal = await self._signals.queue.get()
                try:
                    if call := await self._sort(account, room, signal):
                        self._calls[account, room].append(call)
                        tasks.create_task(self._hold(call), context=contextvars.Context())
                except StoreUnavailable:
                    log.warning("a ring is passed over, since the database is unavailable")
                except Exception:
                    log.exception("a call's signal failed")
                await asyncio.sleep(0)

    async def report_lost(self, room: RoomKey) -> None:
        """A step of the call lane: these were in a process that has stopped."""
        async with self._around.database.transaction() as tx:
            await tx.locks.rooms(room)
            chat, calls = await tx.rooms.get(room), await tx.calls.open_in(room)
            if chat is None or not self._is_ours(chat.account):
                return
            held = {call.record.event for call in self._calls.get((chat.account, chat.id), ())}
            for call in (each for each in calls if each.event not in held):
                await finish_call(tx, call, Ending.BRIDGE_STOPPED)

    def _is_ours(self, account: UserId) -> bool:
        """On a replica, only the holder of an account knows its calls."""
        return self._around.database.replica is None or bool(self._around.accounts.get(account))

    async def _sort(self, user: UserId, room_id: RoomId, signal: Signal) -> Call | None:
        calls = self._calls.get((user, room_id), [])
        for call in calls:
            call.line.take(signal)
        account = self._around.accounts.get(user)
        if signal.kind not in RINGS or account is None or len(calls) >= MOST_RINGS_PER_ROOM:
            return None
        async with self._around.database.transaction() as tx:
            room = (await tx.rooms.by_id(user, [room_id])).get(room_id)
            if not (room and room.role is Role.CONVERSATION and await tx.owners.get(room.person)):
                return None
        is_forgotten = room.erased_until and signal.sent_at <= room.erased_until
        if signal.sender != room.visitor or is_forgotten:
            return None
        ring = Ring(signal, room, account, self._around.config)
        return Call(self._around, ring, line) if (line := self._line_for(ring)) else None

    async def _hold(self, call: Call) -> None:
        room = call.ring.room
        structlog.contextvars.bind_contextvars(room=room.key, call=call.record.event)
        try:
            await call.run()
        except StoreUnavailable:
            log.warning("a call's end is reported once the database is back")
        except Exception:
            log.exception("call not reported")
        finally:
            self._calls[room.account, room.id].remove(call)
            if not self._calls[room.account, room.id]:
                del self._calls[room.account, room.id]

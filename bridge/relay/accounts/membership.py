"""Joining, leaving and inviting, apart from the sync loop: over federation each can take minutes.

A refusal may pass as an outage does. A join gets 404 while the other server is still fetching the
room, for one. So whatever fails is tried again, ever more rarely.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog

from bridge.core.ids import RoomKey
from bridge.core.limits import DAY, MINUTE
from bridge.core.rooms import UNSETTLED, Presence, Role, Room
from bridge.matrix.account import Account
from bridge.matrix.errors import Denied, Unreachable
from bridge.relay import notices
from bridge.relay.accounts.running import Accounts
from bridge.relay.notices import room_link, visitor_link
from bridge.relay.turns.plan import Retract
from bridge.relay.turns.previews import retract
from bridge.store import Database, Transaction
from bridge.texts import Phrase

log = structlog.get_logger()

_SHORTEST_WAIT, _LONGEST_WAIT = timedelta(seconds=1), 10 * MINUTE
_REPORT_AFTER = MINUTE
_GIVE_UP_AFTER = DAY


@dataclass(frozen=True, slots=True)
class MembershipWorker:
    database: Database
    accounts: Accounts

    async def step(self, key: RoomKey) -> datetime | None:
        async with self.database.transaction() as tx:
            room, unwanted = await tx.rooms.get(key), Retract(await tx.outbox.retracted(key))
        if room is None or room.presence not in UNSETTLED:
            return None
        account = self.accounts.get(room.account)
        if account is None:
            return None
        if room.retry_at and tx.now < room.retry_at <= tx.now + _LONGEST_WAIT:
            return room.retry_at
        await account.caught_up()
        result: Presence | Denied | Unreachable
        try:
            result = await self._attempt(account, room, unwanted)
        except (Denied, Unreachable) as error:
            log.warning("room refused us", room=key, wanted=room.presence, cause=str(error))
            result = error
        async with self.database.transaction() as tx:
            await tx.locks.rooms(key)
            current = await tx.rooms.get(key)
            if current is None or current.presence is not room.presence:
                return None  # The sync has got there first.
            if isinstance(result, Presence):
                await tx.rooms.change(current, presence=result)
            else:
                await _record_failure(tx, current, result)
        return None  # A room that is still unsettled has woken this lane again.

    async def _attempt(self, account: Account, room: Room, unwanted: Retract) -> Presence:
        if room.presence is Presence.INVITED:
            await account.join(room.id, room.visitor)
            return Presence.JOINING
        if room.presence is Presence.INVITING:
            roster = await account.rosters.fetch(room.id)
            if room.person not in roster.members | roster.former:  # Else only the answer was lost.
                await account.invite(room.id, room.person)
            return Presence.PRESENT
        await retract(self.database, account, room, unwanted)  # It cannot from outside.
        await account.leave(room.id)
        return Presence.GONE


async def _record_failure(tx: Transaction, room: Room, error: Denied | Unreachable) -> None:
    if room.failing_since is None:
        room = await tx.rooms.change(room, failing_since=tx.now)
    failing_for = tx.now - (room.failing_since or tx.now)
    if room.presence is Presence.INVITED and failing_for >= _REPORT_AFTER:
        await _report(tx, room, str(error))
    if not await _is_worth_retrying(tx, room, error, failing_for):
        await _give_up(tx, room)
        return
    requested = timedelta(seconds=error.wait or 0) if isinstance(error, Unreachable) else None
    wait = min(requested or max(failing_for / 4, _SHORTEST_WAIT), _LONGEST_WAIT)
    await tx.rooms.change(room, retry_at=tx.now + wait)


async def _is_worth_retrying(
    tx: Transaction, room: Room, error: Denied | Unreachable, failing_for: timedelta
) -> bool:
    if room.presence is Presence.INVITING:  # To give up sooner would only open another room.
        return bool(await tx.outbox.unsent_notices(room.person, limit=1))
    if room.presence is Presence.LEAVING and isinstance(error, Denied):
        return False  # We are not in it.
    return failing_for < _GIVE_UP_AFTER


async def _give_up(tx: Transaction, room: Room) -> None:
    """The bot declines what it cannot join, so that it can be invited again."""
    is_over = room.presence is Presence.LEAVING or room.is_linked
    role = Role.ABANDONED if room.role is Role.CONTROL else room.role
    await tx.rooms.change(room, role=role, presence=Presence.GONE if is_over else Presence.LEAVING)


async def _report(tx: Transaction, room: Room, cause: str) -> None:
    if room.is_linked:
        news = Phrase("room.cannot_accept", who=visitor_link(room), cause=cause)
    else:
        news = Phrase("room.cannot_join", room=room_link(room), cause=cause)
    topic = f"unjoined:{room.key}:{room.failing_since}"
    await notices.tell_once(tx, room.person, topic, news, per=2 * _GIVE_UP_AFTER)

"""Queries that span the tables: finding unfinished work, and pruning."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Select,
    Table,
    Update,
    delete,
    exists,
    func,
    select,
    tuple_,
    update,
)

from bridge.core.cards import Approval, CardKind
from bridge.core.ids import RoomKey, UserId
from bridge.core.lanes import (
    CallLane,
    CommandLane,
    ConversationLane,
    DigestLane,
    ErasureLane,
    GrantLane,
    Lane,
    MembershipLane,
    NoticeLane,
    SlowCommandLane,
    VerificationLane,
)
from bridge.core.limits import DAY, HOUR, MINUTE
from bridge.core.reasons import Reason
from bridge.core.rooms import UNSETTLED, Presence, Role
from bridge.store.executor import Statement
from bridge.store.queries import Queries
from bridge.store.queries.digests import Digests
from bridge.store.queries.outbox import TO_REDACT
from bridge.store.tables import (
    accounts,
    calls,
    cards,
    commands,
    inbox,
    meetings,
    note_pieces,
    notes,
    outbox,
    owners,
    pairings,
    past_rules,
    rooms,
    tickets,
    told,
    tool_calls,
    turns,
)

_ROWS_PER_PRUNE = 1000
_DECLINED_KEPT_FOR = 10 * MINUTE
_OFFERS_KEPT_FOR = 30 * DAY


def _open_rows(key: Column[Any]) -> Select[tuple[Any]]:
    return select(key).where(key.table.c.finished_at.is_(None), key.is_not(None)).distinct()


_Work = list[tuple[Callable[[Any], Lane], Statement]]
"""Kinds of lane, each with a query for the keys of those that have something to do."""

_IS_UNGREETED = (rooms.c.role == Role.UNDECIDED) & (rooms.c.presence == Presence.PRESENT)
_IS_IGNORED = rooms.c.role == Role.IGNORED
_IS_ORPHAN = ~exists().where(notes.c.id == note_pieces.c.note)
"""A piece of a document whose reading was cut short."""
_AWAITS_DIGEST = owners.c.digested_at.is_not(None) | owners.c.away_since.is_not(None)

_UNFINISHED: _Work = [
    (ConversationLane, _open_rows(inbox.c.room)),
    (ConversationLane, _open_rows(turns.c.room)),
    (CallLane, _open_rows(calls.c.room)),
    (CommandLane, _open_rows(commands.c.sender)),
    (SlowCommandLane, _open_rows(commands.c.sender).where(commands.c.is_slow)),
    (NoticeLane, _open_rows(outbox.c.recipient)),
    (MembershipLane, select(rooms.c.key).where(rooms.c.presence.in_(UNSETTLED))),
    (ConversationLane, select(outbox.c.room).where(TO_REDACT)),
    (ConversationLane, select(rooms.c.key).where(rooms.c.unread_since.is_not(None))),
    (GrantLane, select(accounts.c.user_id).where(accounts.c.device_grant.is_not(None))),
    (VerificationLane, select(accounts.c.user_id).where(accounts.c.verification.is_not(None))),
    (CommandLane, select(owners.c.id).where(owners.c.is_restored)),
    (ErasureLane, select(rooms.c.person).where(rooms.c.role == Role.ERASED).distinct()),
]
_TIMERS: _Work = [
    (CommandLane, select(rooms.c.person).where(_IS_UNGREETED)),
    (CommandLane, select(rooms.c.person).where(rooms.c.presence == Presence.OFFERED).distinct()),
    (DigestLane, select(owners.c.id).where(_AWAITS_DIGEST)),
]


class Upkeep(Queries):
    async def wake_unfinished(self, *, timers_too: bool = True) -> None:
        for lane, keys in _UNFINISHED + (_TIMERS if timers_too else []):
            for (key,) in await self._run(keys):
                self._wake(lane(key))

    async def queues(self) -> dict[str, tuple[int, datetime | None]]:
        """Each queue's depth, and the time of its oldest row."""
        found = {}
        for since in (inbox.c.sent_at, commands.c.sent_at, turns.c.started_at, outbox.c.created_at):
            query = select(func.count(), func.min(since)).where(since.table.c.finished_at.is_(None))
            depth, oldest = (await self._run(query)).first()
            found[since.table.name] = depth, oldest
        return found

    async def abandon_work(self, account: UserId, now: datetime) -> set[RoomKey]:
        """Close what a linked account had under way but turns. Returns where messages waited."""
        theirs = select(rooms.c.key).where(rooms.c.account == account)

        def unfinished(table: Table) -> Update:
            still_open = table.c.room.in_(theirs) & table.c.finished_at.is_(None)
            return update(table).where(still_open).values(finished_at=now)

        replies = unfinished(outbox).where(outbox.c.recipient.is_(None))
        await self._run(replies.values(content=None))
        await self._run(delete(outbox).where(outbox.c.room.in_(theirs), TO_REDACT))
        await self._run(update(rooms).where(rooms.c.account == account).values(unread_since=None))
        await self._run(delete(rooms).where(rooms.c.account == account, _IS_IGNORED))
        left = unfinished(inbox).values(outcome=Reason.UNLINKED).returning(inbox.c.room)
        return set((await self._run(left)).scalars())

    async def prune(self, finished_before: datetime, now: datetime) -> bool:
        """Delete a batch small enough not to hold up the workers. True if more may remain."""
        is_stale = cards.c.finished_at.is_(None) & (cards.c.created_at < finished_before)
        is_unanswered = (cards.c.kind != CardKind.DRAFT) & (cards.c.approval == Approval.PENDING)
        closed = {"outcome": Reason.TOO_OLD, "finished_at": now, "text": None}
        await self._run(update(cards).where(is_stale, is_unanswered).values(closed))
        await Digests(self._executor, self._wake).settle_calls(finished_before)
        finished = (commands, turns, tool_calls, calls)
        is_booked = cards.c.id.in_(select(meetings.c.card))  # `!drop` still takes its number.
        for table, is_old in (
            *((table, table.c.finished_at < finished_before) for table in finished),
            (cards, (cards.c.finished_at < finished_before) & ~is_booked),
            (outbox, (outbox.c.finished_at < finished_before) & ~TO_REDACT),
            (past_rules, past_rules.c.until < finished_before),
            (meetings, meetings.c.ends_at < now),
            (note_pieces, _IS_ORPHAN & (note_pieces.c.created_at < now - HOUR)),
            (told, told.c.until <= now),
            (pairings, pairings.c.expires_at <= now),
            (tickets, tickets.c.expires_at <= now),
            (rooms, _came_to_nothing(finished_before, now)),
        ):
            if await self._delete_some(table, is_old):
                return True
        if await Digests(self._executor, self._wake).prune(finished_before, now, _ROWS_PER_PRUNE):
            return True
        # Notices for someone who never came to a control room. The digests' pruning reads them.
        unheard = outbox.c.finished_at.is_(None) & outbox.c.recipient.is_not(None)
        return await self._delete_some(outbox, unheard & (outbox.c.created_at < finished_before))

    async def _delete_some(self, table: Table, which: ColumnElement[bool]) -> bool:
        some = select(*table.primary_key).where(which).limit(_ROWS_PER_PRUNE)
        deleted = await self._run(delete(table).where(tuple_(*table.primary_key).in_(some)))
        return deleted.rowcount == _ROWS_PER_PRUNE


def _came_to_nothing(finished_before: datetime, now: datetime) -> ColumnElement[bool]:
    """Anyone can cause such a room."""
    presence, at = rooms.c.presence, rooms.c.changed_at
    is_declined = (rooms.c.role == Role.UNDECIDED) & (presence == Presence.GONE)
    has_unsent = exists().where(outbox.c.room == rooms.c.key, outbox.c.finished_at.is_(None))
    return ~has_unsent & (
        (is_declined & (at < now - _DECLINED_KEPT_FOR))
        | (_IS_IGNORED & (presence == Presence.PRESENT) & (at < finished_before))
        | (presence.in_([Presence.OFFERED, Presence.EXPECTED]) & (at < now - _OFFERS_KEPT_FOR))
    )

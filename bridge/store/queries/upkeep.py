"""Queries that span the tables: finding unfinished work, pruning and erasing."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from sqlalchemy import Column, Table, Update, delete, false, func, select, true, update

from bridge.core.ids import RoomKey, UserId
from bridge.core.lanes import (
    CommandLane,
    ConversationLane,
    DigestLane,
    Lane,
    MembershipLane,
    NoticeLane,
    VerificationLane,
)
from bridge.core.limits import DAY, MINUTE
from bridge.core.moments import FOREVER
from bridge.core.reasons import Reason
from bridge.core.rooms import UNSETTLED, Presence, Role
from bridge.store.executor import Statement
from bridge.store.queries import Queries
from bridge.store.queries.digests import Digests
from bridge.store.queries.outbox import TO_REDACT
from bridge.store.tables import (
    accounts,
    cards,
    commands,
    inbox,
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
_ROOMS_PER_STEP = 50
_DECLINED_KEPT_FOR = 10 * MINUTE
_OFFERS_KEPT_FOR = 30 * DAY


def _open_rows(key: Column[Any]) -> Statement:
    return select(key).where(key.table.c.finished_at.is_(None), key.is_not(None)).distinct()


_Work = list[tuple[Callable[[Any], Lane], Statement]]
"""Kinds of lane, each with a query for the keys of those that have something to do."""

_IS_UNGREETED = (rooms.c.role == Role.UNDECIDED) & (rooms.c.presence == Presence.PRESENT)
_IS_IGNORED = rooms.c.role == Role.IGNORED
_AWAITS_DIGEST = owners.c.digested_at.is_not(None) | owners.c.away_since.is_not(None)

_UNFINISHED: _Work = [
    (ConversationLane, _open_rows(inbox.c.room)),
    (ConversationLane, _open_rows(turns.c.room)),
    (CommandLane, _open_rows(commands.c.sender)),
    (NoticeLane, _open_rows(outbox.c.recipient)),
    (MembershipLane, select(rooms.c.key).where(rooms.c.presence.in_(UNSETTLED))),
    (ConversationLane, select(outbox.c.room).where(TO_REDACT)),
    (ConversationLane, select(rooms.c.key).where(rooms.c.unread_since.is_not(None))),
    (VerificationLane, select(accounts.c.user_id).where(accounts.c.verification.is_not(None))),
    (CommandLane, select(owners.c.id).where(owners.c.is_restored)),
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
        deleted = await Digests(self._executor, self._wake).prune(
            finished_before, now, _ROWS_PER_PRUNE
        )
        for table in (commands, turns, cards, tool_calls, outbox):
            is_spent = ~TO_REDACT if table is outbox else true()
            (key,) = table.primary_key
            is_old = table.c.finished_at < finished_before
            old = select(key).where(is_old, is_spent).limit(_ROWS_PER_PRUNE)
            deleted += (await self._run(delete(table).where(key.in_(old)))).rowcount
        # Notices for someone who never came to a control room.
        unheard = outbox.c.finished_at.is_(None) & outbox.c.recipient.is_not(None)
        await self._run(delete(outbox).where(unheard, outbox.c.created_at < finished_before))
        await self._run(delete(past_rules).where(past_rules.c.until < finished_before))
        await self._run(delete(told).where(told.c.until <= now))
        await self._run(delete(pairings).where(pairings.c.expires_at <= now))
        await self._run(delete(tickets).where(tickets.c.expires_at <= now))
        deleted += await self._prune_rooms(finished_before, now)
        return deleted >= _ROWS_PER_PRUNE

    async def _prune_rooms(self, finished_before: datetime, now: datetime) -> int:
        """Those that never came to anything, which anyone can cause."""
        presence, at = rooms.c.presence, rooms.c.changed_at
        is_declined = (rooms.c.role == Role.UNDECIDED) & (presence == Presence.GONE)
        is_old = (
            (is_declined & (at < now - _DECLINED_KEPT_FOR))
            | (_IS_IGNORED & (presence == Presence.PRESENT) & (at < finished_before))
            | (presence.in_([Presence.OFFERED, Presence.EXPECTED]) & (at < now - _OFFERS_KEPT_FOR))
        )
        in_use = select(outbox.c.room).where(outbox.c.finished_at.is_(None), outbox.c.room > 0)
        old = select(rooms.c.key).where(is_old, rooms.c.key.not_in(in_use)).limit(_ROOMS_PER_STEP)
        deleted = (await self._run(delete(rooms).where(rooms.c.key.in_(old)))).rowcount
        return deleted * _ROWS_PER_PRUNE // _ROOMS_PER_STEP

    async def erase_conversations(
        self, owner: UserId, until: datetime, visitor: UserId | None = None
    ) -> None:
        """Erase what was said, with one visitor or with all. Later messages stay to be answered.

        The rooms keep their roles, and the turns keep their times, from which limits are counted.
        """
        which = (rooms.c.person == owner) & (rooms.c.role == Role.CONVERSATION)
        which &= (rooms.c.visitor == visitor) if visitor else true()
        theirs = select(rooms.c.key).where(which)
        their_cards = select(cards.c.id).where(cards.c.owner == owner, cards.c.room.in_(theirs))
        await self._run(delete(outbox).where(outbox.c.card.in_(their_cards)))
        for table, is_kept in (
            (outbox, outbox.c.retracted_at.is_not(None)),
            (inbox, inbox.c.finished_at.is_(None) & (inbox.c.sent_at > until)),
            (pairings, false()),
            (tool_calls, false()),
        ):
            await self._run(delete(table).where(table.c.room.in_(theirs), ~is_kept))
        their_turns = (turns.c.owner == owner) & turns.c.room.in_(theirs)
        await self._run(update(turns).where(their_turns).values(reply=None, own_text=None))
        await self._run(
            update(rooms).where(which).values(checkpoint=None, visitor_name=None, hold=None)
        )
        for (room,) in await self._run(theirs):
            self._wake(ConversationLane(room))

    async def erase_owner(self, owner: UserId) -> None:
        await self.erase_conversations(owner, FOREVER)
        await self._run(delete(rooms).where(rooms.c.account == owner))
        theirs = update(rooms).where(rooms.c.person == owner)
        await self._run(theirs.values(pause=None, owner_wrote_at=None, resumed_at=None))
        # Their invitation was their consent, and their rules for these people are gone.
        is_there = rooms.c.presence != Presence.GONE
        is_chat = rooms.c.role.in_([Role.CONVERSATION, Role.UNDECIDED]) & is_there
        await self._run(theirs.where(is_chat).values(presence=Presence.LEAVING))
        for (key,) in await self._run(select(rooms.c.key).where(rooms.c.person == owner, is_chat)):
            self._wake(MembershipLane(key))
        await self._run(delete(outbox).where(outbox.c.recipient == owner))
        await self._run(delete(told).where(told.c.person == owner))

"""What became of each message, as the digest and `!why` read it from the inbox."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, case, delete, exists, func, select, update

from bridge.core.cards import Approval, CardKind
from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.reasons import Reason
from bridge.core.turns import Cause
from bridge.store.queries import Queries
from bridge.store.queries.inbox import IS_TALK
from bridge.store.tables import cards, inbox, outbox, rooms, tool_calls

UNSHOWN_KEPT_FOR = timedelta(days=90)


def _outcome_is_none_of(*reasons: Reason) -> ColumnElement[bool]:
    return inbox.c.outcome.is_(None) | inbox.c.outcome.not_in(reasons)


def _led_to_a_card(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    its_calls = (tool_calls.c.room == inbox.c.room) & (tool_calls.c.message == inbox.c.number)
    its_cards = (cards.c.turn == tool_calls.c.turn) & (cards.c.kind != CardKind.DRAFT)
    return exists().where(its_calls, its_cards, condition).correlate(inbox)


_IS_UNDECIDED = cards.c.approval == Approval.PENDING
_CALLS_FOR_OWNER = inbox.c.called_for_owner & (
    _led_to_a_card(_IS_UNDECIDED) | ~_led_to_a_card(~_IS_UNDECIDED)
)
"""Until the owner has given their word on each of its cards. They may expire before it does."""
_FROM_OWNER = inbox.c.sender == rooms.c.person
_UNREMARKABLE = (Reason.NOT_TALK, Reason.REDACTED, Reason.AUTOMATED, Reason.HISTORY)
_UNWANTED = (Reason.BLOCKED, Reason.NOT_ENROLLED)
_NEWS = IS_TALK & ~inbox.c.was_shown & _outcome_is_none_of(*_UNREMARKABLE, *_UNWANTED)
_HANDLED = (Reason.ANSWERED, Reason.SILENT, Reason.BLOCKED, Reason.CALL_TAKEN)
_UNANSWERED = IS_TALK & (_outcome_is_none_of(*_HANDLED) | _CALLS_FOR_OWNER)


@dataclass(frozen=True, slots=True)
class Entry:
    number: int
    room: RoomKey
    from_owner: bool
    text: str | None = field(repr=False)
    sent_at: datetime
    outcome: Reason | None
    """None while a visitor's message is open, and for all that the owner writes in the chat."""
    turn: TurnId | None
    emptied_at: datetime | None
    """When its text was erased, for its age."""
    cause: Cause
    called_for_owner: bool
    """And they have not given their word on that."""


@dataclass(frozen=True, slots=True)
class Tally:
    """One chat's entries in a digest, counted."""

    room: RoomKey
    entries: int
    last_number: int
    last_at: datetime
    waiting: int
    """What the visitor has had no answer to, from the companion or since from the owner."""
    unshown: int


class Digests(Queries):
    async def tallies(self, owner: UserId, since: datetime) -> list[Tally]:
        """For each chat in which the visitor has written, or has had the owner's word on a card."""
        covered = (rooms.c.person == owner) & _in_digest(since)
        own = (
            select(inbox.c.room, func.max(inbox.c.number).label("last"))
            .join(rooms)
            .where(covered, _FROM_OWNER, IS_TALK)
            .group_by(inbox.c.room)
            .subquery()
        )
        is_waiting = _UNANSWERED & (inbox.c.number > func.coalesce(own.c.last, 0))
        rows = await self._run(
            select(
                inbox.c.room,
                func.count(),
                func.max(inbox.c.number),
                func.max(inbox.c.sent_at),
                func.count(case((is_waiting, 1))),
                func.count(case((~inbox.c.was_shown, 1))),
            )
            .select_from(inbox.join(rooms).outerjoin(own, own.c.room == inbox.c.room))
            .where(covered)
            .group_by(inbox.c.room)
            .having(func.count(case((~(_FROM_OWNER & IS_TALK), 1))) > 0)
        )
        return [Tally(*row) for row in rows]

    async def latest(self, tally: Tally, since: datetime, limit: int) -> list[Entry]:
        return await self._newest(limit, _counted_in(tally, since))

    async def unheeded_calls(self, tally: Tally, since: datetime, limit: int) -> list[Entry]:
        """The visitor's, and the companion's for its owner, since the owner last wrote there."""
        counted = _counted_in(tally, since)
        own = await self._newest(1, counted, _FROM_OWNER, IS_TALK)
        is_call = (inbox.c.outcome == Reason.CALL) | _CALLS_FOR_OWNER
        is_later = inbox.c.number > (own[0].number if own else 0)
        return await self._newest(limit, counted, is_call, is_later)

    async def mark_shown(self, tally: Tally, since: datetime) -> None:
        """An open message stays news, since its fate is yet to be told."""
        finished = _counted_in(tally, since) & inbox.c.finished_at.is_not(None)
        await self._run(update(inbox).where(finished, ~inbox.c.was_shown).values(was_shown=True))

    async def settle_calls(self, made_before: datetime) -> None:
        """Record which have had the owner's word, while their cards are still there to say so."""
        old = select(tool_calls.c.message).where(tool_calls.c.finished_at < made_before)
        settled = inbox.c.number.in_(old), inbox.c.called_for_owner, ~_CALLS_FOR_OWNER
        await self._run(update(inbox).where(*settled).values(called_for_owner=False))

    async def prune(self, finished_before: datetime, now: datetime, limit: int) -> bool:
        """Erase old entries. Of news, only the text goes for now. True if more may remain."""
        unsent = select(outbox.c.recipient).where(outbox.c.finished_at.is_(None))
        lost = unsent.where(outbox.c.created_at < finished_before)
        # A notice that has not reached its owner may be the digest that showed the entries.
        is_behind, is_unreached = (
            inbox.c.room.in_(select(rooms.c.key).where(rooms.c.person.in_(people)))
            for people in (unsent, lost)
        )
        shown = select(inbox.c.number).where(is_unreached, inbox.c.was_shown).limit(limit)
        unshow = update(inbox).where(inbox.c.number.in_(shown)).values(was_shown=False)
        if (await self._run(unshow)).rowcount == limit:
            return True

        def some(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
            old = select(inbox.c.number).where(inbox.c.finished_at < finished_before, *conditions)
            return inbox.c.number.in_(old.limit(limit))

        is_kept = (_NEWS | is_behind) & (inbox.c.finished_at > now - UNSHOWN_KEPT_FOR)
        is_whole = inbox.c.emptied_at.is_(None)
        emptied = {"text": None, "extras": None, "turn": None, "emptied_at": now}
        changes = (
            update(inbox).where(some(is_whole, is_kept)).values(emptied),
            delete(inbox).where(some(is_whole, ~is_kept)),
            delete(inbox).where(some(~is_whole, ~is_kept)),
        )
        for change in changes:  # The last has to read all that is kept, so it waits for the others.
            if (await self._run(change)).rowcount == limit:
                return True
        return False

    async def last_from_visitor(self, keys: Collection[RoomKey]) -> Entry | None:
        is_message = IS_TALK & _outcome_is_none_of(Reason.CALL, Reason.NOT_TALK)
        found = await self._newest(1, inbox.c.room.in_(keys), ~_FROM_OWNER, is_message)
        return next(iter(found), None)

    async def _newest(self, limit: int, *conditions: ColumnElement[bool]) -> list[Entry]:
        """The newest that match, oldest first."""
        columns = inbox.c["text", "sent_at", "outcome", "turn", "emptied_at", "cause"]
        rows = await self._run(
            select(inbox.c.number, inbox.c.room, _FROM_OWNER, *columns, _CALLS_FOR_OWNER)
            .join(rooms)
            .where(*conditions)
            .order_by(inbox.c.number.desc())
            .limit(limit)
        )
        return [Entry(*row) for row in rows][::-1]


def _in_digest(since: datetime) -> ColumnElement[bool]:
    """What is open or has ended since then, and any older message that waits unseen."""
    is_recent = inbox.c.finished_at.is_(None) | (inbox.c.finished_at > since)
    is_told = inbox.c.cause.not_in([Cause.REDO, Cause.SPEECH]) & _outcome_is_none_of(*_UNREMARKABLE)
    return (is_told & is_recent) | (_NEWS & _UNANSWERED)


def _counted_in(tally: Tally, since: datetime) -> ColumnElement[bool]:
    return (inbox.c.room == tally.room) & (inbox.c.number <= tally.last_number) & _in_digest(since)

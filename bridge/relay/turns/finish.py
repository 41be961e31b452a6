"""Closing turns and messages in the store, and what their owner hears of it."""

from collections.abc import Sequence
from datetime import datetime

import structlog

from bridge import metrics
from bridge.core.conversations import Approval, Exchange, Turn, Waiting
from bridge.core.ids import UserId
from bridge.core.limits import HOUR
from bridge.core.reasons import Reason
from bridge.core.recap import clip
from bridge.core.rooms import Role, Room
from bridge.relay.notices.queue import Notices, visitor_link
from bridge.store import Transaction
from bridge.texts import Phrase, Quotation

log = structlog.get_logger()

_STANDING = {
    *(Reason.CROWDED, Reason.OWNER_LEFT, Reason.VISITOR_LEFT, Reason.REMOVED, Reason.UNLINKED),
    *(Reason.NOT_ENROLLED, Reason.OFF, Reason.PAUSED, Reason.LOOP, Reason.BRIDGED),
    *(Reason.BLOCKED, Reason.NOT_ALLOWED, Reason.OUTSIDE_HOURS, Reason.NO_ZONE),
    *(Reason.VISITOR_DAILY_LIMIT, Reason.OWNER_DAILY_LIMIT, Reason.NO_CONTROL_ROOM),
}
"""States that last, of which an owner hears once; any other reason is news each time."""
_OWNER_KNOWS = {Reason.ANSWERED, Reason.WITHHELD, Reason.TAKEOVER, Reason.DRAFT_DROPPED}
_LONGEST_QUOTATION = 2000


class Endings:
    def __init__(self, notices: Notices) -> None:
        self._notices = notices

    async def end_turn(
        self, tx: Transaction, exchange: Exchange, outcome: Reason, now: datetime
    ) -> None:
        turn, room = exchange.turn, exchange.conversation.room
        if outcome is Reason.UNDELIVERABLE and await self._forgo_files(tx, exchange, now):
            outcome = Reason.ANSWERED
        await tx.turns.finish(turn, outcome, now)
        metrics.TURNS.labels(outcome).inc()
        if outcome is not Reason.ANSWERED:
            await _retract_preview(tx, turn, now)
            await tx.outbox.withdraw(turn.id, now)
            if turn.approval in (Approval.APPROVED, Approval.REWRITTEN):
                why = Phrase(f"why.{outcome}")
                unsent = Phrase("draft.unsent", number=turn.draft_number or 0, why=why)
                await self._notices.tell(tx, room.person, unsent)
        elif room.is_linked and turn.approval is None:
            # To the owner's client, a chat in which their account has spoken looks read.
            await tx.rooms.change(room, unread_since=now)
            news = Phrase("room.answered", who=visitor_link(room))
            await self._notices.tell_once(tx, room.person, f"answered:{room.key}", news, HOUR)
        if outcome is Reason.OVERTAKEN:  # They stay open, for the next draft to cover.
            await tx.inbox.mark_asked(exchange.messages)
        else:
            await self.end_messages(tx, room, exchange.messages, outcome, now)

    async def _forgo_files(self, tx: Transaction, exchange: Exchange, now: datetime) -> bool:
        """True if the homeserver refused only a file, which comes after all of the text."""
        room, refused = exchange.conversation.room, await tx.outbox.next_part(exchange.turn.id)
        if refused is None or refused.is_first or not (name := refused.filename):
            return False
        await tx.outbox.withdraw(exchange.turn.id, now)
        news = Phrase("aside.refused_file", who=visitor_link(room), name=name)
        await self._notices.tell(tx, room.person, news)
        return True

    async def end_messages(
        self,
        tx: Transaction,
        room: Room,
        messages: Sequence[Waiting],
        outcome: Reason,
        now: datetime,
    ) -> None:
        events = [message.event for message in messages]
        log.info("messages finished", messages=events, outcome=outcome)
        if not await tx.inbox.finish(room.key, events, outcome, now) or outcome in _OWNER_KNOWS:
            return
        if outcome is Reason.WATCHED:
            await self._notices.tell(tx, room.person, quotation(room, messages), chat=room.key)
        else:
            await self._notices.report(
                tx, room, outcome, "" if outcome in _STANDING else events[-1]
            )


async def retract_previews(
    tx: Transaction, owner: UserId, now: datetime, visitor: UserId | None = None
) -> None:
    """Before an erasure, which takes the record of them with it."""
    for room in await tx.rooms.of(owner, Role.CONVERSATION):
        if visitor in (None, room.visitor) and (turn := await tx.turns.open_in(room.key)):
            await _retract_preview(tx, turn, now)


async def _retract_preview(tx: Transaction, turn: Turn, now: datetime) -> None:
    """Have half a reply redacted. Once its last edit is out, it is the reply itself, and stays."""
    unsent = await tx.outbox.next_part(turn.id)
    if not turn.has_reply or (unsent and unsent.is_first):
        await tx.outbox.retract_preview(turn.id, now)


def quotation(room: Room, messages: Sequence[Waiting]) -> Phrase:
    said = clip("\n".join(message.text or "🔒" for message in messages), _LONGEST_QUOTATION)
    return Phrase("room.wrote", who=visitor_link(room), text=Quotation(said))

"""Applying the rules of `bridge.core.decide` to a conversation's rows, within one transaction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

import structlog

from bridge.companions.protocol import Companion, Question, Seat
from bridge.core.conversations import Conversation, Owner, Turn, Waiting
from bridge.core.decide import Hold, Leave, decide, decide_again, one_turn, question_text
from bridge.core.devices import Trust
from bridge.core.ids import UserId
from bridge.core.limits import HOUR, Limits
from bridge.core.reasons import Reason
from bridge.core.rooms import Room, Roster, misfit
from bridge.relay.notices import Notices, visitor_link
from bridge.store import Transaction
from bridge.store.outbox import Outgoing
from bridge.texts import Phrase

log = structlog.get_logger()

_STANDING_REASONS = {
    *(Reason.CROWDED, Reason.OWNER_LEFT, Reason.VISITOR_LEFT, Reason.REMOVED),
    *(Reason.UNLINKED, Reason.BRIDGED, Reason.NOT_ENROLLED, Reason.OFF, Reason.LOOP),
    *(Reason.VISITOR_DAILY_LIMIT, Reason.OWNER_DAILY_LIMIT),
}
"""States that last, of which an owner hears once; any other reason is news each time."""


@dataclass(frozen=True, slots=True)
class Exchange:
    """A turn, with all that belongs to it."""

    conversation: Conversation
    turn: Turn
    messages: Sequence[Waiting]


@dataclass(frozen=True, slots=True)
class Rest:
    until: datetime | None


@dataclass(frozen=True, slots=True)
class Ask:
    exchange: Exchange
    companion: Companion
    seat: Seat
    question: Question


@dataclass(frozen=True, slots=True)
class Send:
    exchange: Exchange
    outgoing: Outgoing


@dataclass(frozen=True, slots=True)
class Settle:
    """The turn has ended in the store; its companion is yet to hear of it."""

    turn: Turn


Plan = Rest | Ask | Send | Settle


class Planner:
    def __init__(
        self,
        companions: Mapping[str, Companion],
        limits: Limits,
        may_enrol: Callable[[UserId], bool],
        notices: Notices,
    ) -> None:
        self._companions = companions
        self._limits = limits
        self._may_enrol = may_enrol
        self._notices = notices

    async def plan(self, tx: Transaction, room: Room, roster: Roster, now: datetime) -> Plan:
        waiting = await tx.inbox.waiting(room.key)
        turn = await tx.turns.open_in(room.key)
        if not waiting and not turn:
            return Rest(until=None)
        conversation = await self.conversation(tx, room, roster)
        if turn is None:
            return await self._begin(tx, conversation, waiting, now)
        messages = [message for message in waiting if message.turn == turn.id]
        return await self._continue(tx, Exchange(conversation, turn, messages), now)

    async def conversation(self, tx: Transaction, room: Room, roster: Roster) -> Conversation:
        assert room.visitor, "only a conversation has a visitor"
        owner = await tx.owners.get(room.person)
        if owner and not (self._may_enrol(owner.id) and owner.backend in self._companions):
            owner = None  # The operator has withdrawn them, or their backend.
        return Conversation(
            room,
            roster,
            room.visitor,
            owner,
            misfit(room, roster),
            has_pending_command=await tx.commands.next(room.person) is not None,
            is_unsigned=room.is_linked
            and roster.is_encrypted
            and await tx.accounts.trust(room.account) is Trust.UNSIGNED,
        )

    async def is_wanted(
        self, tx: Transaction, room: Room, roster: Roster, turn: Turn, now: datetime
    ) -> bool:
        """Whether a reply to this turn would still be sent."""
        messages = [each for each in await tx.inbox.waiting(room.key) if each.turn == turn.id]
        conversation = await self.conversation(tx, room, roster)
        return bool(messages) and not isinstance(
            decide_again(turn, messages[-1], conversation, self._limits, now), Leave
        )

    async def finish(
        self, tx: Transaction, exchange: Exchange, outcome: Reason, now: datetime
    ) -> None:
        """End a turn. Unless it was answered or settled otherwise, its owner hears why."""
        await tx.turns.finish(exchange.turn, outcome, now)
        if outcome is not Reason.ANSWERED:
            await tx.outbox.withdraw(exchange.turn.id, now)
        await self._finish_messages(tx, exchange.conversation, exchange.messages, outcome, now)

    async def _begin(
        self, tx: Transaction, conversation: Conversation, waiting: Sequence[Waiting], now: datetime
    ) -> Plan:
        usage = await tx.turns.usage(conversation.room.person, conversation.visitor, now)
        limits = self._limits
        if conversation.owner:
            companion = self._companions[conversation.owner.backend]
            limits = replace(limits, max_length=companion.max_question_length)
        decision = decide(waiting[0], conversation, usage, limits, now)
        alike = list(
            takewhile(
                lambda each: decide(each, conversation, usage, limits, now) == decision, waiting
            )
        )
        match decision:
            case Hold():
                return _rest(decision)
            case Leave(reason):
                if reason is Reason.LOOP:
                    await tx.rooms.change(conversation.room, pause=reason)
                await self._finish_messages(tx, conversation, alike, reason, now)
                return Rest(until=now)
        messages = one_turn(alike, limits)
        turn = await tx.turns.start(conversation, now)
        await tx.inbox.assign(messages, turn.id)
        log.info("turn started", turn=turn.id, messages=[each.event for each in messages])
        return self._ask(Exchange(conversation, turn, messages), is_repeat=False)

    async def _continue(self, tx: Transaction, exchange: Exchange, now: datetime) -> Plan:
        turn = exchange.turn
        unsent = await tx.outbox.unsent_parts(turn.id) if turn.has_reply else []
        if turn.has_reply and not unsent:
            outcome = Reason.ANSWERED
        elif not exchange.messages:  # The owner wrote, or the visitor took it all back.
            outcome = Reason.WITHHELD
        else:
            newest = exchange.messages[-1]
            match decide_again(turn, newest, exchange.conversation, self._limits, now):
                case Hold() as hold:
                    return _rest(hold)
                case Leave(reason):
                    outcome = reason
                case _ if unsent:
                    return Send(exchange, unsent[0])
                case _:
                    return self._ask(exchange, is_repeat=True)
        await self.finish(tx, exchange, outcome, now)
        return Settle(turn)

    def _ask(self, exchange: Exchange, *, is_repeat: bool) -> Ask:
        owner = exchange.conversation.owner
        assert owner, "the rules let no turn proceed without an owner"
        question = Question(exchange.turn.id, question_text(exchange.messages), is_repeat)
        seat = seat_in(exchange.conversation.room, exchange.conversation.roster, owner)
        return Ask(exchange, self._companions[owner.backend], seat, question)

    async def _finish_messages(
        self,
        tx: Transaction,
        conversation: Conversation,
        messages: Sequence[Waiting],
        outcome: Reason,
        now: datetime,
    ) -> None:
        room, events = conversation.room, [message.event for message in messages]
        log.info("messages finished", messages=events, outcome=outcome)
        await tx.inbox.finish(room.key, events, outcome, now)
        who = visitor_link(room, conversation.roster)
        if outcome is Reason.ANSWERED and room.is_linked:
            # To the owner's client, a chat in which their account has spoken looks read.
            news = Phrase("room.answered", who=who)
            await self._notices.tell_once(tx, room.person, f"answered:{room.key}", news, HOUR)
        elif outcome not in (Reason.ANSWERED, Reason.WITHHELD):
            occasion = "" if outcome in _STANDING_REASONS else events[-1]
            await self._notices.report(tx, room, who, outcome, occasion)


def seat_in(room: Room, roster: Roster, owner: Owner) -> Seat:
    assert room.visitor, "only a conversation has a visitor"
    name = roster.name_of(room.visitor)
    return Seat(room.key, room.id, owner.id, room.visitor, name, owner.token)


def _rest(hold: Hold) -> Rest:
    log.info("messages held", reason=hold.reason)
    return Rest(hold.until)

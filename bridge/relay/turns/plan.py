"""Applying the rules of `bridge.core.decide` to a conversation's rows, within one transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

import structlog

from bridge.companions.protocol import Companion, Question, Seat
from bridge.config import Config
from bridge.core.conversations import Conversation, Exchange, Owner, Turn, Waiting
from bridge.core.decide import (
    Decision,
    Hold,
    Leave,
    Proceed,
    Propose,
    burst_hold,
    daily_limit,
    decide,
    decide_again,
    decide_draft,
    one_turn,
    question_text,
)
from bridge.core.devices import Trust
from bridge.core.ids import EventId
from bridge.core.limits import MAX_MESSAGES_PER_TURN, Limits, utf16_length
from bridge.core.reasons import Reason
from bridge.core.rooms import Room, Roster, misfit
from bridge.relay.accounts.admission import as_admitted
from bridge.relay.intake.typists import Typists
from bridge.relay.notices.drafts import propose
from bridge.relay.notices.queue import Notices
from bridge.relay.turns.finish import Endings
from bridge.relay.turns.recaps import recap_for
from bridge.relay.turns.replies import label_for
from bridge.store import Transaction
from bridge.store.queries.outbox import Outgoing

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Rest:
    until: datetime | None


@dataclass(frozen=True, slots=True)
class Ask:
    exchange: Exchange
    companion: Companion
    seat: Seat
    question: Question
    label: str
    recap: str | None


@dataclass(frozen=True, slots=True)
class Send:
    exchange: Exchange
    outgoing: Outgoing
    replaces: EventId | None = None
    """The preview, of which this part is the last edit."""


@dataclass(frozen=True, slots=True)
class Retract:
    events: Mapping[str, EventId]
    """The preview of a reply that never came, and its edits, by their parts."""


@dataclass(frozen=True, slots=True)
class Settle:
    """The turn has ended in the store; its companion is yet to hear of it."""

    turn: Turn


Plan = Rest | Ask | Send | Retract | Settle


class Planner:
    def __init__(
        self,
        companions: Mapping[str, Companion],
        limits: Limits,
        config: Config,
        typists: Typists,
        notices: Notices,
    ) -> None:
        self._companions = companions
        self._limits = limits
        self._config = config
        self._typists = typists
        self._notices = notices
        self._endings = Endings(notices)

    async def plan(self, tx: Transaction, room: Room, roster: Roster, now: datetime) -> Plan:
        if room.account in roster.joined and (events := await tx.outbox.retracted(room.key)):
            return Retract(events)
        waiting = await tx.inbox.waiting(room.key)
        turn = await tx.turns.open_in(room.key)
        if not waiting and not turn:
            return Rest(until=None)
        conversation = await self._conversation(tx, room, roster, waiting)
        if turn is None:
            return await self._begin(tx, conversation, waiting[:MAX_MESSAGES_PER_TURN], now)
        messages = [message for message in waiting if message.turn == turn.id]
        exchange = Exchange(conversation, turn, messages)
        return await self._continue(tx, exchange, now, is_overtaken=len(waiting) > len(messages))

    async def outlook(
        self, tx: Transaction, room: Room, roster: Roster, turn: Turn, now: datetime
    ) -> Decision | Propose:
        """What would become of the turn's reply, or of its next part. It changes nothing."""
        waiting, stored = await tx.inbox.waiting(room.key), await tx.turns.open_in(room.key)
        if stored is None or stored.id != turn.id:
            return Leave(Reason.WITHHELD)
        conversation = await self._conversation(tx, room, roster, waiting)
        messages = [message for message in waiting if message.turn == turn.id]
        unsent = await tx.outbox.next_part(turn.id)
        is_unbegun = (not unsent or unsent.is_first) and not await tx.outbox.preview_of(turn.id)
        return self._decide(
            Exchange(conversation, replace(stored, has_reply=True), messages),
            now,
            is_unbegun=is_unbegun or not stored.has_reply,
            is_overtaken=len(waiting) > len(messages),
        )

    async def _conversation(
        self, tx: Transaction, room: Room, roster: Roster, waiting: Sequence[Waiting]
    ) -> Conversation:
        assert room.visitor, "only a conversation has a visitor"
        owner = as_admitted(await tx.owners.get(room.person), self._config)
        oldest = min((message.sent_at for message in waiting), default=None)
        control_rooms = await tx.rooms.joined_control_rooms(room.person)
        needs_signature = room.is_linked and roster.is_encrypted
        return Conversation(
            room,
            roster,
            room.visitor,
            owner,
            misfit(room, roster),
            has_pending_command=any(each.hold for each in control_rooms)
            or await tx.commands.has_any(room.person),
            is_unsigned=needs_signature and await tx.accounts.trust(room.account) is Trust.UNSIGNED,
            has_control_room=bool(control_rooms),
            past=await tx.owners.past(owner, oldest) if owner and oldest else (),
        )

    async def _begin(
        self, tx: Transaction, conversation: Conversation, waiting: Sequence[Waiting], now: datetime
    ) -> Plan:
        room, limits = conversation.room, self._limits
        if conversation.owner:
            companion = self._companions[conversation.owner.backend]
            limits = replace(limits, max_length=companion.abilities.max_question_length)
        usage = await tx.turns.usage(room.person, conversation.visitor, now)
        decision = decide(waiting[0], conversation, usage, limits, now)
        if isinstance(decision, Hold):
            return await _rest(tx, room, decision)

        def goes_along(message: Waiting) -> bool:
            """Once the owner has let one grace period pass, later messages need none."""
            own = decide(message, conversation, usage, limits, now)
            is_in_grace = isinstance(own, Hold) and own.reason is Reason.GRACE
            return own == decision or (is_in_grace and decision == Proceed())

        alike = list(takewhile(goes_along, waiting))
        if isinstance(decision, Leave):
            if decision.reason is Reason.LOOP:
                await tx.rooms.change(room, pause=decision.reason)
            await self._endings.end_messages(tx, room, alike, decision.reason, now)
            return Rest(until=now)
        if len(alike) < len(waiting) and all(message.was_asked for message in alike):
            # What overtook their draft cannot join them in a new one.
            await self._endings.end_messages(tx, room, alike, Reason.OVERTAKEN, now)
            return Rest(until=now)
        if hold := burst_hold(alike, self._typists.until(room.key), now):
            return await _rest(tx, room, hold)
        return await self._start(tx, conversation, one_turn(alike, limits), limits, now)

    async def _start(
        self,
        tx: Transaction,
        conversation: Conversation,
        messages: Sequence[Waiting],
        limits: Limits,
        now: datetime,
    ) -> Ask:
        recap = await recap_for(tx, conversation.room) if conversation.rules.recap else None
        if recap and utf16_length(question_text(messages, recap)) > limits.max_length:
            recap = ""
        language = await self._notices.language(tx, conversation.room.person)
        is_billed = self._bills_repeats(conversation)
        turn = await tx.turns.start(conversation, recap, now, is_billed=is_billed)
        await tx.inbox.assign(messages, turn.id)
        log.info("turn started", turn=turn.id, messages=[each.event for each in messages])
        return await self._ask(
            tx, Exchange(conversation, turn, messages), language, is_repeat=False
        )

    async def _continue(
        self, tx: Transaction, exchange: Exchange, now: datetime, *, is_overtaken: bool
    ) -> Plan:
        turn, conversation = exchange.turn, exchange.conversation
        unsent = await tx.outbox.next_part(turn.id) if turn.has_reply else None
        preview = await tx.outbox.preview_of(turn.id) if unsent and unsent.is_first else None
        is_unbegun = bool(unsent and unsent.is_first and not preview)
        decision = self._decide(exchange, now, is_unbegun=is_unbegun, is_overtaken=is_overtaken)
        if turn.has_reply and not unsent:
            decision = Leave(Reason.ANSWERED)
        elif decision == Proceed() and not turn.has_reply and turn.is_billed:
            usage = await tx.turns.usage(conversation.room.person, conversation.visitor, now)
            decision = daily_limit(usage, self._limits) or decision
        match decision:
            case Hold():
                return await _rest(tx, conversation.room, decision)
            case Leave(outcome):
                await self._endings.end_turn(tx, exchange, outcome, now)
                return Settle(turn)
            case Propose():
                await propose(tx, self._notices, exchange, now)
                return Rest(until=now)
        if unsent:
            return Send(exchange, unsent, preview)
        language = await self._notices.language(tx, conversation.room.person)
        await tx.turns.repeat(turn, is_billed=self._bills_repeats(conversation))
        return await self._ask(tx, exchange, language, is_repeat=True)

    def _decide(
        self, exchange: Exchange, now: datetime, *, is_unbegun: bool, is_overtaken: bool
    ) -> Decision | Propose:
        """A reply `is_unbegun` while the visitor has seen none of it."""
        turn, conversation, limits = exchange.turn, exchange.conversation, self._limits
        if not exchange.messages:  # The owner wrote, or the visitor took it all back.
            return Leave(Reason.WITHHELD)
        decision = decide_again(turn, exchange.messages[-1], conversation, limits, now)
        if decision == Proceed() and is_unbegun:
            return decide_draft(turn, conversation, limits, now, is_overtaken=is_overtaken)
        return decision

    def _bills_repeats(self, conversation: Conversation) -> bool:
        """Whether an attempt whose end is never learnt has to be taken for billed."""
        assert conversation.owner, "the rules let no turn proceed without an owner"
        return not self._companions[conversation.owner.backend].abilities.remembers_turns

    async def _ask(
        self, tx: Transaction, exchange: Exchange, language: str, *, is_repeat: bool
    ) -> Ask:
        conversation, turn = exchange.conversation, exchange.turn
        assert conversation.owner, "the rules let no turn proceed without an owner"
        if conversation.room.hold:
            await tx.rooms.change(conversation.room, hold=None)
        recap = turn.recap if conversation.rules.recap else None
        question = Question(turn.id, question_text(exchange.messages, recap), is_repeat)
        seat = seat_in(conversation.room, conversation.roster, conversation.owner)
        label = label_for(conversation.owner, seat.owner_name).plain(language)
        return Ask(
            exchange, self._companions[conversation.owner.backend], seat, question, label, recap
        )


def seat_in(room: Room, roster: Roster, owner: Owner) -> Seat:
    assert room.visitor, "only a conversation has a visitor"
    name = roster.name_of(room.visitor)
    return Seat(
        room.key,
        room.id,
        owner.id,
        room.visitor,
        name,
        owner.token,
        roster.name_of(owner.id),
        owner.rules.persona,
        owner.rules.speaks,
    )


async def _rest(tx: Transaction, room: Room, hold: Hold) -> Rest:
    log.info("messages held", reason=hold.reason)
    # `!why` is itself a pending command, and is not to be its own answer.
    if hold.reason not in (room.hold, Reason.COMMAND_PENDING):
        await tx.rooms.change(room, hold=hold.reason)
    return Rest(hold.until)

"""Applying the rules of `bridge.core.decide` to a conversation, within one transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

import structlog

from bridge.companions.protocol import Abilities, ChatInfo, Companion
from bridge.config import Config
from bridge.core.briefing import Briefing
from bridge.core.calls import decide_call
from bridge.core.context import MOST_LINES
from bridge.core.conversations import Conversation, Owner, Waiting
from bridge.core.decide import (
    Decision,
    Hold,
    Leave,
    Proceed,
    Propose,
    burst_hold,
    decide,
    decide_again,
    decide_draft,
    limit_reached,
    one_turn,
)
from bridge.core.ids import EventId, UserId
from bridge.core.limits import MAX_MESSAGES_PER_TURN, MOST_STARTING_AT_ONCE, Limits, Usage
from bridge.core.reasons import Reason
from bridge.core.rooms import Room, Roster, misfit
from bridge.core.spending import Meter, Spender, Totals, month_of
from bridge.core.transcript import Transcript
from bridge.core.turns import FIXED_REPLIES, Cause, Turn
from bridge.relay import budgets
from bridge.relay.accounts.admission import as_admitted
from bridge.relay.intake.typists import Typists
from bridge.relay.notices.drafts import propose
from bridge.relay.tools import tools_for
from bridge.relay.turns import attention
from bridge.relay.turns.briefings import briefing_for
from bridge.relay.turns.finish import finish_messages, finish_turn
from bridge.relay.turns.replies import fixed_reply, label_for, marked
from bridge.relay.turns.speaking import Speakers
from bridge.store import Transaction
from bridge.store.queries.outbox import Outgoing

log = structlog.get_logger()

_SHORT_EXCHANGE = 20
"""In characters. It says how many messages to read, to fill a history of a given length."""


@dataclass(frozen=True, slots=True)
class Rest:
    room: Room
    until: datetime | None
    has_ended_turn: bool = False


@dataclass(frozen=True, slots=True)
class Ask:
    conversation: Conversation
    turn: Turn
    companion: Companion
    chat: ChatInfo
    transcript: Transcript
    briefing: Briefing
    label: str
    language: str
    is_repeat: bool
    spender: Spender
    month: str
    """The one in which the ledger has this attempt."""
    meter: Meter


@dataclass(frozen=True, slots=True)
class Send:
    conversation: Conversation
    turn: Turn
    outgoing: Outgoing


@dataclass(frozen=True, slots=True)
class Retract:
    events: Mapping[str, EventId]
    """The preview of a reply that never came, and its edits, by their parts."""


Plan = Rest | Ask | Send | Retract


class Planner:
    def __init__(
        self,
        config: Config,
        companions: Mapping[str, Companion],
        typists: Typists,
        speakers: Speakers,
    ) -> None:
        self._speakers = speakers
        self._config, self._companions, self._typists = config, companions, typists

    async def plan(self, tx: Transaction, stored: Conversation, roster: Roster) -> Plan:
        conversation, room = self._as_it_stands(stored, roster), stored.room
        if conversation.has_retractions and room.account in roster.joined:
            return Retract(await tx.outbox.retracted(room.key))
        plan: Plan = Rest(room, None)
        if conversation.turn:
            plan = await self._continue(tx, conversation, conversation.turn)
        elif conversation.waiting:
            plan = await self._begin(tx, conversation)
        if conversation.owner:
            await budgets.tell_of_limits(tx, self._config, self._spender(conversation.owner))
        return plan

    async def outlook(self, tx: Transaction, turn: Turn, roster: Roster) -> Decision | Propose:
        """What would become of the turn's reply, or of its next part. It changes nothing."""
        stored = await tx.conversations.get(turn.room)
        if not (stored and stored.turn and stored.turn.id == turn.id):
            return Leave(Reason.WITHHELD)
        unsent = await tx.outbox.next_part(turn.id) if stored.turn.has_reply else None
        replied = replace(stored.turn, has_reply=True)
        is_unbegun = not unsent or _is_unbegun(unsent, replied)
        return self._decide(self._as_it_stands(stored, roster), replied, tx.now, is_unbegun)

    async def for_call(
        self, tx: Transaction, stored: Conversation, roster: Roster, rang_at: datetime
    ) -> tuple[Conversation, Decision]:
        """The conversation as it stands, and whether a call may be held in it."""
        conversation, owner = self._as_it_stands(stored, roster), stored.owner
        conversation = replace(conversation, past=await tx.owners.past(owner, rang_at))
        usage = await tx.turns.usage(stored.room.person, stored.visitor, tx.now)
        if conversation.owner:
            monthly = await budgets.limits_on(tx, self._config, self._spender(conversation.owner))
            if reached := budgets.first_reached(monthly, for_call=True):
                usage = replace(usage, monthly_limit=reached.reason)
        limits = limits_for(self._config, stored.room.person)
        return conversation, decide_call(rang_at, conversation, usage, limits, tx.now)

    def _spender(self, owner: Owner) -> Spender:
        return budgets.spender_for(self._config, owner.id, owner.backend, owner.token)

    def _as_it_stands(self, stored: Conversation, roster: Roster) -> Conversation:
        """With what the homeserver and the config say."""
        return replace(
            stored,
            roster=roster,
            owner=as_admitted(stored.owner, self._config),
            misfit=misfit(stored.room, roster),
            is_in_call=stored.room.key in self._speakers,
            is_unsigned=stored.is_unsigned and roster.is_encrypted,
        )

    async def _begin(self, tx: Transaction, conversation: Conversation) -> Plan:
        room, now = conversation.room, tx.now
        limits = limits_for(self._config, room.person)
        fixed = [each for each in conversation.waiting if each.cause in FIXED_REPLIES]
        spoken = [each for each in conversation.waiting if each.cause is Cause.SPEECH]
        waiting = (fixed[:1] or spoken or conversation.waiting)[:MAX_MESSAGES_PER_TURN]
        if conversation.owner:
            companion = self._companions[conversation.owner.backend]
            limits = replace(limits, max_length=companion.abilities.max_question_length)
        usage = await self._usage(tx, conversation)
        decision = decide(waiting[0], conversation, usage, limits, now)
        if isinstance(decision, Hold):
            return await _hold(tx, room, decision)

        def goes_along(message: Waiting) -> bool:
            """Once the owner has let one grace period pass, later messages need none."""
            own = decide(message, conversation, usage, limits, now)
            is_in_grace = isinstance(own, Hold) and own.reason is Reason.GRACE
            return own == decision or (is_in_grace and decision == Proceed())

        alike = list(takewhile(goes_along, waiting))
        if isinstance(decision, Leave):
            if decision.reason is Reason.LOOP:
                await tx.rooms.change(room, pause=decision.reason)
            await finish_messages(tx, room, alike, decision.reason)
            return Rest(room, now)
        if fixed:
            return await _give_fixed_reply(tx, conversation, fixed[0])
        messages = one_turn(alike, limits)
        if spoken:
            return await self._ask(tx, conversation, messages)
        if len(messages) < len(conversation.waiting) and all(each.turn for each in messages):
            # What overtook their draft cannot join them in a new one.
            await finish_messages(tx, room, messages, Reason.OVERTAKEN)
            return Rest(room, now)
        if hold := burst_hold(alike, self._typists.until(room, conversation.visitor), now):
            return await _hold(tx, room, hold)
        return await self._ask(tx, conversation, messages)

    async def _continue(self, tx: Transaction, conversation: Conversation, turn: Turn) -> Plan:
        unsent = await tx.outbox.next_part(turn.id) if turn.has_reply else None
        is_unbegun = bool(unsent and _is_unbegun(unsent, turn))
        decision = self._decide(conversation, turn, tx.now, is_unbegun)
        if turn.has_reply and not unsent:
            decision = Leave(Reason.ANSWERED)
        elif decision == Proceed() and not turn.has_reply and self._may_be_billed(conversation):
            usage = await self._usage(tx, conversation)
            if not turn.is_billed:  # The day's count has this attempt already.
                usage = Usage(monthly_limit=usage.monthly_limit)
            limits = limits_for(self._config, conversation.room.person)
            decision = limit_reached(usage, limits) or decision
        match decision:
            case Hold():
                return await _hold(tx, conversation.room, decision)
            case Leave(outcome):
                room = await finish_turn(tx, conversation, outcome)
                return Rest(
                    room, tx.now if conversation.is_overtaken else None, has_ended_turn=True
                )
            case Propose():
                await propose(tx, conversation, turn)
                return Rest(conversation.room, tx.now)
        if unsent:
            return Send(conversation, turn, unsent)
        return await self._ask(tx, conversation, conversation.messages)

    def _decide(
        self, conversation: Conversation, turn: Turn, now: datetime, is_unbegun: bool
    ) -> Decision | Propose:
        if not (messages := conversation.messages):  # The owner wrote, or they were all deleted.
            return Leave(Reason.WITHHELD)
        limits = limits_for(self._config, conversation.room.person)
        decision = decide_again(turn, messages[-1], conversation, limits, now)
        if decision == Proceed() and is_unbegun:
            return decide_draft(turn, conversation, limits, now)
        return decision

    async def _usage(self, tx: Transaction, conversation: Conversation) -> Usage:
        """An owner's chats start their turns side by side, until a limit is near."""
        owner, visitor = conversation.room.person, conversation.visitor
        await tx.locks.count(f"{owner} {visitor}")
        usage = await tx.turns.usage(owner, visitor, tx.now)
        if usage.owner_day + MOST_STARTING_AT_ONCE >= limits_for(self._config, owner).owner_per_day:
            await tx.locks.count(owner)
            usage = await tx.turns.usage(owner, visitor, tx.now)
        if conversation.owner:
            spender = self._spender(conversation.owner)
            if reached := await budgets.what_stops_a_turn(tx, self._config, spender):
                return replace(usage, monthly_limit=reached.reason)
        return usage

    def _may_be_billed(self, conversation: Conversation) -> bool:
        """Of the next attempt. False where the backend will take it for a repeat."""
        owner, turn = conversation.owner, conversation.turn
        assert owner, "the rules let no turn proceed without an owner"
        if turn is None or turn.is_billed:
            return True
        is_same_server = turn.server in (None, self._config.backends[owner.backend].base_url)
        return not (is_same_server and self._companions[owner.backend].abilities.remembers_turns)

    async def _ask(
        self, tx: Transaction, conversation: Conversation, messages: Sequence[Waiting]
    ) -> Ask:
        """Start a turn for the messages, or repeat the open one."""
        room, owner, turn = conversation.room, conversation.owner, conversation.turn
        assert owner, "the rules let no turn proceed without an owner"
        companion, is_repeat = self._companions[owner.backend], turn is not None
        server, abilities = self._config.backends[owner.backend].base_url, companion.abilities
        # An attempt whose end is never learnt has to be taken for billed.
        is_billed = not abilities.remembers_turns
        spender, month = self._spender(owner), month_of(tx.now)
        if self._may_be_billed(conversation):
            await tx.ledger.add(month, spender, Totals(turns=1))
        if turn:
            await tx.turns.repeat(turn, server, is_billed=is_billed)
        else:
            cause = messages[0].cause
            cause = Cause.REDRAFT if messages[0].turn and cause is Cause.MESSAGES else cause
            turn = await tx.turns.start(room, cause, server, tx.now, is_billed=is_billed)
            await tx.inbox.assign([each.number for each in messages], turn.id)
            log.info(
                "turn started", turn=turn.id, cause=cause, messages=[m.event for m in messages]
            )
        if room.hold:
            await tx.rooms.change(room, hold=None)
        turn = replace(turn, server=server)
        taken = [replace(message, turn=turn.id) for message in messages]
        notes = await tx.notes.heard_by(conversation.visitor, owner)
        conversation = replace(conversation, turn=turn, waiting=taken, notes=notes)
        chat, language = (
            chat_info(conversation, owner),
            conversation.language or tx.default_language,
        )
        label = label_for(owner, chat.owner_name).plain(language)
        transcript = await tx.transcripts.read(room, transcript_depth(owner, abilities))
        house = self._config.assistant.house_instructions or ""
        briefing = await briefing_for(tx, conversation, transcript, house)
        return Ask(
            conversation,
            turn,
            companion,
            chat,
            transcript,
            briefing,
            label,
            language,
            is_repeat,
            spender,
            month,
            Meter(),
        )


def limits_for(config: Config, owner: UserId) -> Limits:
    limits = config.limits.of(owner)
    return Limits(
        visitor_per_minute=limits.turns_per_visitor_per_minute,
        visitor_per_day=limits.turns_per_visitor_per_day,
        owner_per_day=limits.turns_per_owner_per_day,
        max_age=limits.max_message_age,
        draft_lifetime=limits.max_draft_age,
    )


async def _give_fixed_reply(tx: Transaction, conversation: Conversation, waiting: Waiting) -> Rest:
    """It is stored like any reply, and the next plan sends it."""
    room, owner = conversation.room, conversation.owner
    assert owner, "the rules let no turn proceed without an owner"
    label = label_for(owner, conversation.roster.name_of(owner.id))
    parts = fixed_reply(waiting, label.plain(conversation.language or tx.default_language))
    turn = await tx.turns.start(room, waiting.cause, None, tx.now, is_billed=False)
    await tx.inbox.assign([waiting.number], turn.id)
    await tx.turns.record_reply(turn, waiting.text)
    await tx.outbox.add_reply(room.key, turn.id, marked(parts, owner.id, [waiting]), tx.now)
    return Rest(room, tx.now)


def transcript_depth(owner: Owner, abilities: Abilities) -> int:
    """How many messages to read."""
    depth = (abilities.history_length or 0) // _SHORT_EXCHANGE
    return depth + MOST_LINES + 1 if abilities.history_length or owner.rules.recap else depth


def chat_info(conversation: Conversation, owner: Owner) -> ChatInfo:
    room, roster, visitor = conversation.room, conversation.roster, conversation.visitor
    return ChatInfo(
        room.key,
        room.id,
        owner.id,
        visitor,
        roster.name_of(visitor),
        owner.token,
        roster.name_of(owner.id),
        owner.rules.persona,
        owner.rules.speaks and not conversation.is_in_call,
        tools_for(conversation),
    )


def _is_unbegun(next_part: Outgoing, turn: Turn) -> bool:
    """Whether the visitor has seen none of the reply, or only a preview that has to go."""
    return next_part.is_first and (turn.is_redacted or not next_part.replaces)


async def _hold(tx: Transaction, room: Room, hold: Hold) -> Rest:
    log.info("messages held", reason=hold.reason)
    # `!why` is itself a pending command, and is not to be its own answer.
    if hold.reason not in (room.hold, Reason.COMMAND_PENDING):
        await tx.rooms.change(room, hold=hold.reason)
    await attention.unanswered(tx, room, hold.reason)
    return Rest(room, hold.until)

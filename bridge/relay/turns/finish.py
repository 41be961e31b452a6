"""The one place where a turn ends, and what its owner hears of that."""

from collections.abc import Iterable, Sequence

import structlog

from bridge import metrics
from bridge.core.cards import Approval
from bridge.core.conversations import Conversation, Waiting
from bridge.core.ids import RoomKey
from bridge.core.lanes import ConversationLane
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.core.turns import Cause, Turn
from bridge.relay import notices
from bridge.relay.notices import visitor_link
from bridge.relay.notices.cards import finish_answer
from bridge.relay.notices.drafts import quotation
from bridge.relay.turns import attention
from bridge.relay.turns.failures import PATIENCE
from bridge.store import Transaction
from bridge.texts import Phrase

log = structlog.get_logger()

_STANDING = {
    *(Reason.CROWDED, Reason.OWNER_LEFT, Reason.VISITOR_LEFT, Reason.REMOVED, Reason.UNLINKED),
    *(Reason.NOT_ENROLLED, Reason.OFF, Reason.PAUSED, Reason.LOOP, Reason.BRIDGED),
    *(Reason.BLOCKED, Reason.NOT_ALLOWED, Reason.OUTSIDE_HOURS, Reason.NO_ZONE),
    *(Reason.VISITOR_DAILY_LIMIT, Reason.OWNER_DAILY_LIMIT, Reason.NO_CONTROL_ROOM),
    *(Reason.OPTED_OUT, Reason.OWNER_MONTHLY_LIMIT, Reason.BUDGET_SPENT),
}
"""States that last, of which an owner hears once; any other reason is news each time."""
_NO_NEWS = {Reason.ANSWERED, Reason.SILENT, Reason.WITHHELD, Reason.TAKEOVER, Reason.DRAFT_DROPPED}


async def finish_turn(tx: Transaction, conversation: Conversation, outcome: Reason) -> Room:
    """End the open turn, with its card and its messages. Gives the room as it then stands."""
    room, turn, draft = conversation.room, conversation.turn, conversation.draft
    assert turn, "only an open turn can end"
    if outcome in (Reason.UNDELIVERABLE, Reason.INTERRUPTED) and await _forgo_files(tx, room, turn):
        outcome = Reason.ANSWERED
    if not await tx.turns.finish(turn, outcome, tx.now):
        return room
    metrics.TURNS.labels(outcome).inc()
    if turn.failures or tx.now - turn.started_at >= PATIENCE:
        await notices.withdraw_delays(tx, room.person, turn.id)
    if draft:
        await tx.cards.close(draft, outcome, tx.now)
        await tx.outbox.withdraw_card(draft.id, tx.now)
    if outcome is not Reason.ANSWERED:
        await _withdraw_reply(tx, turn)
        if draft and draft.approval in (Approval.APPROVED, Approval.REWRITTEN):
            unsent = Phrase("draft.unsent", number=draft.number, why=Phrase(f"why.{outcome}"))
            await notices.tell(tx, room.person, unsent)
    elif not draft and _written(conversation.messages):
        room = await attention.answered(tx, room)
    is_companions = not (turn.own_text or turn.cause in (Cause.MEETING, Cause.SPEECH))
    if outcome is Reason.ANSWERED and is_companions and not room.knows_of_stop:
        room = await tx.rooms.change(room, knows_of_stop=True)
    if outcome is not Reason.OVERTAKEN:  # Else they stay open, for the next draft to cover.
        await finish_messages(tx, room, conversation.messages, outcome)
    return room


async def finish_turns_in(tx: Transaction, rooms: Iterable[RoomKey], outcome: Reason) -> None:
    for key in rooms:
        if (conversation := await tx.conversations.get(key)) and conversation.turn:
            await finish_turn(tx, conversation, outcome)


async def finish_messages(
    tx: Transaction, room: Room, messages: Sequence[Waiting], outcome: Reason
) -> None:
    events = [message.event for message in messages]
    log.info("messages finished", messages=events, outcome=outcome)
    if not await tx.inbox.finish(room.key, events, outcome, tx.now):
        return
    for answer in (message for message in messages if message.card):
        await finish_answer(tx, room, answer, outcome)
    if not (messages := _written(messages)):
        return
    if outcome in _NO_NEWS:
        await attention.unanswered(tx, room, outcome)
    elif outcome is Reason.WATCHED:
        await notices.tell(tx, room.person, quotation(room, messages), chat=room.key)
    else:
        await notices.report(tx, room, outcome, "" if outcome in _STANDING else messages[-1].event)


def _written(messages: Sequence[Waiting]) -> list[Waiting]:
    """By the visitor. The owner hears of what was spoken when the call ends."""
    return [each for each in messages if each.cause is Cause.MESSAGES]


async def _forgo_files(tx: Transaction, room: Room, turn: Turn) -> bool:
    """True if only a file could not be sent, which comes after all of the text."""
    refused = await tx.outbox.next_part(turn.id)
    if refused is None or refused.is_first or not (name := refused.filename):
        return False
    await tx.outbox.withdraw(turn.id, tx.now)
    news = Phrase("companion.refused_file", who=visitor_link(room), name=name)
    await notices.tell(tx, room.person, news, chat=room.key)
    return True


async def _withdraw_reply(tx: Transaction, turn: Turn) -> None:
    """Half a reply is redacted. Once its last edit is out, it is the reply itself, and stays."""
    unsent = await tx.outbox.next_part(turn.id)
    if not turn.has_reply or (unsent and unsent.is_first):
        await tx.outbox.retract_preview(turn.id, tx.now)
    await tx.outbox.withdraw(turn.id, tx.now)
    tx.wake(ConversationLane(turn.room))

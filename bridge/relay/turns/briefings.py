"""Putting together what a companion is told for one turn."""

from collections.abc import Sequence
from dataclasses import replace

from bridge.core.briefing import Briefing, OwnersAnswer
from bridge.core.context import Exchange
from bridge.core.conversations import Conversation
from bridge.core.reasons import Reason
from bridge.core.transcript import Transcript
from bridge.core.turns import Cause
from bridge.relay.knowledge import Knowledge
from bridge.relay.notices.cards import question_on
from bridge.store import Transaction


async def briefing_for(
    tx: Transaction, conversation: Conversation, transcript: Transcript, house_instructions: str
) -> Briefing:
    """All but the notes, which are searched outside the transaction."""
    owner, rules, zone = conversation.owner, conversation.rules, conversation.rules.zone
    meetings = []
    if owner and owner.calendar:
        meetings = await tx.meetings.with_visitor(owner.id, conversation.visitor, tx.now)
    answers, changes = [], []
    for word in conversation.messages:
        if word.cause is Cause.REDO:
            changes.append(word.text)
        elif word.card and (card := await tx.cards.get(word.card)):
            answers.append(OwnersAnswer(await question_on(tx, card), word.text))
    away_until = rules.away_until if rules.is_away(tx.now) else None
    return Briefing(
        tx.now.astimezone(zone),
        is_zone_known=rules.timezone is not None,
        away_until=away_until.astimezone(zone) if away_until else None,
        meetings=[(start.astimezone(zone), end.astimezone(zone)) for start, end in meetings],
        answers=answers,
        changes=changes,
        draft=_last_draft(conversation, transcript) if changes else "",
        is_spoken=any(each.cause is Cause.SPEECH for each in conversation.messages),
        house_instructions=house_instructions,
    )


def _last_draft(conversation: Conversation, transcript: Transcript) -> str:
    """What was said to one server is not passed on to another."""
    for last in transcript.turns[-1:]:
        is_same_server = conversation.turn and last.server == conversation.turn.server
        if last.outcome is Reason.OVERTAKEN and is_same_server and not last.is_redacted:
            return last.reply or ""
    return ""


async def with_notes(
    knowledge: Knowledge,
    briefing: Briefing,
    conversation: Conversation,
    texts: Sequence[str],
    history: Sequence[Exchange],
) -> Briefing:
    asked = [*texts, *(answer.question for answer in briefing.answers), *briefing.changes]
    found = await knowledge.notes.for_prompt(
        conversation.room.person,
        conversation.notes,
        "\n".join(asked),
        earlier=history[-1].question if history else "",
    )
    return replace(briefing, passages=found.passages, has_more_notes=found.has_more)

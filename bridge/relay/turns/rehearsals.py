"""A turn that an owner tries out. It is built as a real one is, but no chat knows of it."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from uuid import uuid4

from bridge.companions.errors import CompanionError
from bridge.companions.output import OutputFilter
from bridge.companions.protocol import Companion, Question
from bridge.core.context import build_context
from bridge.core.conversations import Conversation, Owner, Rehearsal, Waiting
from bridge.core.ids import EventId, RoomId, RoomKey, TurnId, UserId
from bridge.core.rooms import Role, Room, Roster
from bridge.core.spending import Meter
from bridge.core.transcript import Transcript
from bridge.core.turns import ToolUse, Turn
from bridge.relay.knowledge import Knowledge
from bridge.relay.turns.briefings import briefing_for, with_notes
from bridge.relay.turns.host import RelayHost
from bridge.relay.turns.plan import chat_info, transcript_depth
from bridge.relay.turns.replies import summary
from bridge.store import Database


@dataclass(frozen=True, slots=True)
class Rehearsed:
    reply: str = field(repr=False)
    """Empty if the companion would stay silent."""
    notes: frozenset[int]
    """The numbers of those that it had before it."""
    uses: Sequence[ToolUse]


@dataclass(frozen=True, slots=True)
class Rehearser:
    database: Database
    knowledge: Knowledge
    companion: Companion
    server: str
    meter: Meter = field(default_factory=Meter)

    async def rehearse(
        self, owner: Owner, owner_name: str, control: Room, visitor: UserId | None, text: str
    ) -> Rehearsed:
        """With no visitor, it is a stranger who writes. Raises `CompanionError`."""
        throwaway, abilities = UserId(f"@visitor:{uuid4().hex}.invalid"), self.companion.abilities
        visitor = visitor or throwaway
        async with self.database.transaction() as tx:
            chats = await tx.rooms.of(owner.id, Role.CONVERSATION)
            room = next((each for each in chats if each.visitor == visitor), None)
            transcript = Transcript()
            if room and not await tx.opt_outs.covers(owner.id, visitor, tx.now):
                transcript = await tx.transcripts.read(room, transcript_depth(owner, abilities))
            turn = Turn(TurnId(uuid4().hex), control.key, tx.now)
            names = {owner.id: owner_name, visitor: (room and room.visitor_name) or ""}
            conversation = Conversation(
                replace(control, visitor=visitor),
                Roster(names=names),
                visitor,
                owner,
                waiting=[Waiting(0, EventId(""), text, tx.now, turn.id)],
                turn=turn,
                notes=await tx.notes.heard_by(visitor, owner),
            )
            briefing = await briefing_for(
                tx, conversation, transcript, self.knowledge.house_instructions
            )
        # A backend with a memory starts afresh, so it is told nothing of the chat's past.
        length = abilities.history_length
        past = Transcript() if length is None else transcript
        context = build_context(
            past, self.server, with_recap=owner.rules.recap, history_length=length
        )
        if conversation.notes:
            history = context.history
            briefing = await with_notes(self.knowledge, briefing, conversation, [text], history)
        rehearsal = Rehearsal(conversation)
        chat = replace(
            chat_info(conversation, owner),
            conversation=RoomKey(-1 - secrets.randbits(31)),  # No room's key is below zero.
            room=RoomId(f"!{turn.id}"),
            visitor=throwaway,
            wants_speech=False,
            rehearsal=rehearsal,
        )
        question = Question(
            turn.id,
            context.question([text]),
            history=context.history,
            briefing=briefing,
            meter=self.meter,
        )
        try:
            asker = OutputFilter(RelayHost(self.database, self.knowledge))
            reply = summary(await asker.ask(self.companion, chat, question))
        finally:
            self.companion.settle(chat.conversation, turn.id)
            self.companion.dismiss(owner.id, throwaway)
            with suppress(CompanionError):  # What stays holds only the owner's own words.
                await self.companion.forget(owner.id, throwaway)
        notes = briefing.notes.union(*(use.result.notes for use in rehearsal.uses))
        is_silent = any(use.result.ends_turn for use in rehearsal.uses)
        return Rehearsed("" if is_silent else reply, notes, rehearsal.uses)

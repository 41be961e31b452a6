"""What a voice has to work with."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from uuid import uuid4

from bridge.companions.protocol import ChatInfo, Companion
from bridge.config import Config
from bridge.core.briefing import Briefing
from bridge.core.conversations import Conversation
from bridge.core.events import Message
from bridge.core.ids import EventId
from bridge.core.limits import clip
from bridge.core.reasons import Reason
from bridge.core.spending import Spender, Totals, month_of
from bridge.core.tokens import Keys
from bridge.core.transcript import Transcript
from bridge.core.turns import Cause
from bridge.relay.budgets import spender_for
from bridge.relay.knowledge import Knowledge
from bridge.relay.turns.briefings import briefing_for, with_notes
from bridge.relay.turns.speaking import Speakers
from bridge.store import Database, Transaction

_LONGEST_LINE = 4000


@dataclass(slots=True)
class Talk:
    config: Config
    database: Database
    knowledge: Knowledge
    speakers: Speakers
    """A voice that speaks ordinary turns is here, under its room's key, while it talks."""
    companion: Companion
    conversation: Conversation
    """As it stood when the call was to be taken, with the notes that the caller may hear."""
    chat: ChatInfo
    keys: Keys
    language: str
    greeting: str = field(repr=False)
    """It says that this is an AI, and that the owner gets a transcript."""
    began_at: datetime
    briefed: frozenset[int] = frozenset()
    """The notes that a voice holds for the whole call. It ends if one is taken back."""

    @property
    def spender(self) -> Spender:
        owner = self.conversation.owner
        assert owner, "a call is taken for an owner"
        return spender_for(self.config, owner.id, owner.backend, owner.token)

    async def ask(self, words: str) -> None:
        """The caller has said this. A turn answers it, through `speakers`."""
        async with self.database.transaction() as tx:
            await self._add(tx, words)

    async def briefing(self) -> Briefing:
        """For a voice that has a model of its own, and takes no turns."""
        conversation = replace(self.conversation, turn=None)
        async with self.database.transaction() as tx:
            briefing = await briefing_for(
                tx, conversation, Transcript(), self.knowledge.house_instructions
            )
        if conversation.notes:
            briefing = await with_notes(self.knowledge, briefing, conversation, [], [])
        self.briefed |= briefing.notes
        return replace(briefing, is_spoken=True)

    async def record_heard(self, words: str) -> None:
        """The caller has said this to such a voice."""
        async with self.database.transaction() as tx:
            if event := await self._add(tx, words):
                await tx.inbox.finish(self.chat.conversation, [event], Reason.ANSWERED, tx.now)

    async def record_said(self, words: str) -> None:
        """Such a voice has said this, as far as the caller heard. It counts as a turn."""
        if not words.strip():
            return
        room, spender = self.conversation.room, self.spender
        server = self.config.backends[spender.backend].base_url
        async with self.database.transaction() as tx:
            await tx.ledger.add(month_of(tx.now), spender, Totals(turns=1))
            if await self._is_kept(tx):
                turn = await tx.turns.start(room, Cause.SPEECH, server, tx.now, is_billed=False)
                heard = await tx.calls.unanswered_speech(room.key, self.began_at)
                await tx.inbox.assign(heard, turn.id)
                await tx.turns.record_reply(turn, clip(words, _LONGEST_LINE))
                await tx.turns.finish(turn, Reason.ANSWERED, tx.now)
                if await self.has_lost_a_note(tx):  # The removal has missed this line.
                    await tx.transcripts.withhold_reply(room.key, turn.id)

    async def has_lost_a_note(self, tx: Transaction) -> bool:
        """Whether the voice holds a note that the caller may no longer hear."""
        if not (briefed := self.briefed):
            return False
        notes = await tx.notes.heard_by(self.chat.visitor, await tx.owners.get(self.chat.owner))
        return not briefed <= {note.number for note in notes}

    async def _add(self, tx: Transaction, words: str) -> EventId | None:
        if not (words.strip() and await self._is_kept(tx)):
            return None
        text = self.keys.scrub(clip(words.strip(), _LONGEST_LINE))
        said = Message(EventId(f"speech:{uuid4().hex}"), self.chat.visitor, text, tx.now)
        await tx.inbox.add_cause(self.chat.conversation, said, Cause.SPEECH)
        return said.id

    async def _is_kept(self, tx: Transaction) -> bool:
        """False once the chat has been erased."""
        await tx.locks.rooms(self.chat.conversation)
        room = await tx.rooms.get(self.chat.conversation)
        return room is not None and room.visitor is not None

"""Posting a turn's input, and again without whatever the token or the server refuses."""

import contextlib
from dataclasses import dataclass, replace

from bridge.companions.errors import CompanionError, Forbidden, MissingScopes, Rejected
from bridge.companions.pouchy import briefings
from bridge.companions.pouchy.api import Api
from bridge.companions.pouchy.failures import may_have_taken_effect
from bridge.companions.pouchy.listener import Listener
from bridge.companions.pouchy.pictures import without_pictures
from bridge.companions.pouchy.position import StreamPosition
from bridge.companions.pouchy.turn import Turn
from bridge.companions.pouchy.wire import Ack, Done
from bridge.companions.protocol import Question
from bridge.core.limits import utf16_length

_REFUSALS = (MissingScopes, Forbidden, Rejected)


@dataclass(frozen=True, slots=True)
class Poster:
    api: Api
    position: StreamPosition
    listener: Listener

    def choose_channel(self, turn: Turn, question: Question, ack: Ack) -> str:
        """The instructions to post. Empty if the model has to fetch its briefing instead.

        A server that lists no scopes is old, and would ignore them.
        """
        is_taken = (
            briefings.SCOPE in (ack.scopes or ())
            and not self.position.refuses_instructions
            and utf16_length(turn.briefing) <= briefings.LONGEST_INSTRUCTIONS
        )
        turn.must_fetch = briefings.has_owners_word(question) and not is_taken
        return turn.briefing if is_taken else ""

    async def post(self, turn: Turn, question: Question, ack: Ack) -> Done:
        if not self.choose_channel(turn, question, ack):
            return await self._post_with_pictures(turn, question, ack)
        with contextlib.suppress(*_REFUSALS):
            return await self._post_with_pictures(turn, question, ack)
        self.position.refuses_instructions = True
        await self.position.save()  # After a crash, this says which kind of reply is to be trusted.
        try:
            return await self._post_with_pictures(turn, question, ack)
        except _REFUSALS:  # So the instructions were not to blame.
            self.position.refuses_instructions = False
            raise

    async def _post_with_pictures(self, turn: Turn, question: Question, ack: Ack) -> Done:
        instructions = self.choose_channel(turn, question, ack)
        if turn.must_fetch:  # Its reply may yet be discarded, so the visitor must not see it grow.
            question = replace(question, on_progress=None)
        if not question.pictures:
            return await self._post(turn, question, instructions)
        if ack.may_have("files"):
            with contextlib.suppress(*_REFUSALS):
                return await self._post(turn, question, instructions)
        return await self._post(turn, without_pictures(question), instructions)

    async def _post(self, turn: Turn, question: Question, instructions: str) -> Done:
        # A save that is under way must not land after the checkpoint of this turn's reply.
        async with self.position.saving:
            was_in_doubt, cursor = turn.may_be_running, self.position.cursor
        try:
            async with turn.posting():
                session = self.position.session
                done = await self.api.send_input(session, turn.wire_id, question, instructions)
                turn.has_verdict = True
                return done
        except CompanionError as error:
            if not was_in_doubt and not may_have_taken_effect(error):
                self._retract(turn, cursor)
            if turn.reply is None:
                raise
        return Done()

    def _retract(self, turn: Turn, cursor: int) -> None:
        """The input was turned away, so a message that was taken for its reply is none."""
        turn.may_be_running = turn.is_silenced = False
        turn.calls.clear()
        if turn.reply and not turn.reply.reply_to:
            self.position.rewind(cursor, turn.reply.id)
            turn.reply, turn.is_ambiguous = None, False
            self.listener.start()

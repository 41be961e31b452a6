"""An OpenAI-compatible server behind the `Companion` protocol."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bridge.companions.errors import AgentFailed, BadToken, CompanionError, Rejected
from bridge.companions.openai.changes import Change
from bridge.companions.openai.failures import Declined, Doubtful, TimedOut
from bridge.companions.openai.model import Model
from bridge.companions.openai.probes import Probe, greet, probe
from bridge.companions.openai.size import USUAL_LIMIT
from bridge.companions.openai.transport import Key, Timing, deadline
from bridge.companions.openai.turn import Turn
from bridge.companions.protocol import Abilities, ChatInfo, Grant, Host, Question, Reply, Tool
from bridge.config.models import OpenAiBackend
from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.media import File, PictureLimits
from bridge.core.spending import Meter
from bridge.core.tokens import find_token

MAX_UNSETTLED = 1000


class OpenAiCompanion:
    def __init__(
        self,
        config: OpenAiBackend,
        host: Host,
        *,
        timing: Timing | None = None,
        request_limit: int = USUAL_LIMIT,
    ) -> None:
        self.abilities = Abilities(
            max_question_length=16_000,
            takes_persona=True,
            pictures=PictureLimits() if config.vision else None,
            history_length=config.history_characters,
        )
        self._config = config
        self._host = host
        self._timing = timing or Timing()
        self._model = Model(config, request_limit)
        self._unsettled: dict[tuple[RoomKey, TurnId], tuple[ChatInfo, Reply, Meter]] = {}
        self._too_old: dict[RoomKey, TurnId] = {}
        """For a conversation whose history was objected to, the last turn that had to go."""
        self._tried: dict[tuple[RoomKey, TurnId], tuple[dict[Change, bool], int]] = {}
        """What a failed attempt hands on to the next: its changes, and how many passages fit."""

    async def run(self) -> None:
        """Nothing outlives a request, so there is nothing to own."""
        await asyncio.Event().wait()

    async def check(self, owner: UserId, token: str) -> Grant:
        if find_token(token):
            raise BadToken("a Pouchy token, which no other server may see")
        async with deadline(self._timing.check):
            await greet(self._model, Key.choose(self._config.api_key, token))
        return Grant(can_pair=False)

    async def probe(self, text: str, tools: Sequence[Tool], pictures: Sequence[File]) -> Probe:
        """A turn for nobody, with the operator's key. Its tools are not really run."""
        return await probe(self._model, Key.choose(self._config.api_key), text, tools, pictures)

    async def ask(self, chat: ChatInfo, question: Question) -> Reply:
        if (chat.conversation, question.turn) in self._unsettled:
            _, reply, unrecorded = self._unsettled[chat.conversation, question.turn]
            question.meter.counts, question.meter.is_free = unrecorded.counts, True
            return reply
        key = Key.choose(self._config.api_key, chat.token)
        turns = [exchange.turn for exchange in question.history]
        last_cut = self._too_old.get(chat.conversation)
        history = question.history[turns.index(last_cut) + 1 if last_cut in turns else 0 :]
        question = replace(question, history=history)
        greeting = partial(self._greet, key, chat)
        turn = Turn(self._model, key, self._host.use_tool, chat, question, greeting)
        if earlier := self._tried.pop((chat.conversation, question.turn), None):
            turn.tried, turn.passages = earlier
        try:
            async with deadline(self._timing.turn):
                reply = await turn.answer()
        except Rejected as error:  # It was refused with no history too, so that was not to blame.
            turn.history = history
            if question.is_repeat:  # An earlier attempt may have cut it in vain.
                self._too_old.pop(chat.conversation, None)
            if isinstance(error, Declined):
                await self._rule_out_the_account(key, chat, error)
            if isinstance(error, Doubtful) and error.is_outage:  # It may only have been unlucky.
                raise error.turned_into(AgentFailed(str(error))) from None
            raise
        except AgentFailed:
            self._tried[chat.conversation, question.turn] = turn.tried, turn.passages
            if len(self._tried) > MAX_UNSETTLED:
                del self._tried[next(iter(self._tried))]
            raise
        except TimedOut:  # The model may be at work on a request that it has not begun to answer.
            question.meter.counts.append(None)
            raise
        finally:
            if (cut := len(history) - len(turn.history)) and not chat.rehearsal:
                self._too_old[chat.conversation] = history[cut - 1].turn
        self._unsettled[chat.conversation, question.turn] = chat, reply, question.meter
        if len(self._unsettled) > MAX_UNSETTLED:
            del self._unsettled[next(iter(self._unsettled))]
        return reply

    async def _rule_out_the_account(self, key: Key, chat: ChatInfo, refusal: Declined) -> None:
        """A message is given up only if the server takes another. Else it waits."""
        try:
            await self._greet(key, chat)
        except CompanionError as error:
            error.may_be_billed |= refusal.may_be_billed
            raise error from None

    async def _greet(self, key: Key, chat: ChatInfo) -> None:
        async with deadline(self._timing.check):
            await greet(self._model, key, chat.tools)

    def settle(self, conversation: RoomKey, turn: TurnId) -> None:
        self._unsettled.pop((conversation, turn), None)
        self._tried.pop((conversation, turn), None)

    async def forget(self, owner: UserId, visitor: UserId | None) -> bool:
        """Its history is the transcript, which the relay erases."""
        self.dismiss(owner, visitor)
        return True

    def dismiss(self, owner: UserId, visitor: UserId | None = None) -> None:
        for turn, (chat, *_) in list(self._unsettled.items()):
            if chat.owner == owner and visitor in (None, chat.visitor):
                del self._unsettled[turn]

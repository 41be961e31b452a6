"""An OpenAI-compatible server behind the `Companion` protocol."""

import asyncio
from dataclasses import replace

from bridge.companions.errors import BadToken
from bridge.companions.openai.model import Model
from bridge.companions.openai.transport import Key, Timing, deadline
from bridge.companions.openai.turn import Turn
from bridge.companions.protocol import Abilities, ChatInfo, Grant, Host, Question, Reply
from bridge.config.models import OpenAiBackend
from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.media import PictureLimits
from bridge.core.tokens import find_token

MAX_UNSETTLED = 1000


class OpenAiCompanion:
    def __init__(self, config: OpenAiBackend, host: Host, *, timing: Timing | None = None) -> None:
        self.abilities = Abilities(
            max_question_length=16_000,
            takes_persona=True,
            pictures=PictureLimits() if config.vision else None,
            history_length=config.history_characters,
        )
        self._config = config
        self._host = host
        self._timing = timing or Timing()
        self._model = Model(config)
        self._unsettled: dict[tuple[RoomKey, TurnId], tuple[ChatInfo, Reply]] = {}
        self._too_old: dict[RoomKey, TurnId] = {}
        """For a conversation that has overflowed the model, the last turn that had to go."""

    async def run(self) -> None:
        """Nothing outlives a request, so there is nothing to own."""
        await asyncio.Event().wait()

    async def check(self, owner: UserId, token: str) -> Grant:
        if find_token(token):
            raise BadToken("a Pouchy token, which no other server may see")
        async with deadline(self._timing.check):
            await self._model.check(Key.choose(self._config.api_key, token))
        return Grant(can_pair=False)

    async def ask(self, chat: ChatInfo, question: Question) -> Reply:
        if (chat.conversation, question.turn) in self._unsettled:
            _, reply = self._unsettled[chat.conversation, question.turn]
            return reply
        key = Key.choose(self._config.api_key, chat.token)
        turns = [exchange.turn for exchange in question.history]
        last_cut = self._too_old.get(chat.conversation)
        history = question.history[turns.index(last_cut) + 1 if last_cut in turns else 0 :]
        turn = Turn(self._model, key, self._host, chat, replace(question, history=history))
        try:
            async with deadline(self._timing.turn):
                reply = await turn.answer()
        finally:
            if cut := len(history) - len(turn.history):
                self._too_old[chat.conversation] = history[cut - 1].turn
        self._unsettled[chat.conversation, question.turn] = chat, reply
        if len(self._unsettled) > MAX_UNSETTLED:
            del self._unsettled[next(iter(self._unsettled))]
        return reply

    def settle(self, conversation: RoomKey, turn: TurnId) -> None:
        self._unsettled.pop((conversation, turn), None)

    async def forget(self, owner: UserId, visitor: UserId | None) -> bool:
        """Its history is the transcript, which the relay erases."""
        self.dismiss(owner, visitor)
        return True

    def dismiss(self, owner: UserId, visitor: UserId | None = None) -> None:
        for turn, (chat, _) in list(self._unsettled.items()):
            if chat.owner == owner and visitor in (None, chat.visitor):
                del self._unsettled[turn]

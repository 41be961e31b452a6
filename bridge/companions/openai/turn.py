"""One attempt at a turn.

history + question ─► the model ─► text ─► the reply, with the new history
                       ▲   ▲  │
                       │   │  ├─► tool calls ─► the host ─┐
                       │   └──│──────── their results ◄───┘
                       │      └─► too long, or a feature declined ─┐
                       └──────────────── the same, with less ◄─────┘
"""

from collections.abc import Sequence

from bridge.companions.errors import AgentFailed, Moderated, Rejected
from bridge.companions.openai import prompt
from bridge.companions.openai.completion import Completion
from bridge.companions.openai.failures import Declined, Feature, Overflow
from bridge.companions.openai.history import Exchange
from bridge.companions.openai.memory import Memory
from bridge.companions.openai.model import Model
from bridge.companions.openai.transport import Key
from bridge.companions.protocol import Question, Reply, Seat, Tool
from bridge.companions.wire import Json

MAX_TOOL_ROUNDS = 3


class Turn:
    def __init__(
        self,
        model: Model,
        key: Key,
        memory: Memory,
        tools: Sequence[Tool],
        seat: Seat,
        question: Question,
    ) -> None:
        self._model = model
        self._key = key
        self._memory = memory
        self._tools = tools
        self._seat = seat
        self._question = question
        wanted = {Feature.TOOLS: tools, Feature.PICTURES: question.pictures}
        self._features = {feature for feature in model.features if wanted[feature]}
        self._past: Sequence[Exchange] = ()
        self._tool_messages: list[Json] = []
        self._shown = ""

    async def answer(self) -> Reply:
        self._past = (await self._memory.recall()).exchanges
        text = await self._converse()
        if not text:
            raise AgentFailed("an empty reply")
        self._show(text)
        exchange = Exchange(prompt.in_words(self._question, prompt.PICTURE_GONE), text)
        return Reply(text, await self._memory.checkpoint(exchange, keeping=len(self._past)))

    async def _converse(self) -> str:
        """The model's last words. Some say all of theirs beside a call, and nothing after it."""
        text = ""
        for _ in range(MAX_TOOL_ROUNDS):
            completion = await self._complete(may_call=True)
            text = completion.text or text
            if not completion.calls or Feature.TOOLS not in self._features:
                return text
            results = [await self._memory.use_tool(call) for call in completion.calls]
            self._tool_messages += prompt.tool_messages(completion, results)
        return (await self._complete(may_call=False)).text or text

    async def _complete(self, *, may_call: bool) -> Completion:
        on_progress = self._show if self._question.on_progress else None
        lacking = set()
        while True:  # Each pass asks for less, until `_ask_for_less` has nothing left to drop.
            try:
                request = self._request(may_call)
                completion = await self._model.complete(self._key, request, on_progress)
            except Rejected as error:
                if not self._ask_for_less(error):
                    raise
                if isinstance(error, Declined) and error.is_lasting:
                    lacking.add(error.feature)
            else:
                # Only success without a feature proves that it was the obstacle.
                for feature in lacking:
                    self._model.give_up(feature)
                return completion

    def _ask_for_less(self, error: Rejected) -> bool:
        match error:
            case Moderated():
                return False
            case Overflow() if self._past:
                self._past = self._past[(len(self._past) + 1) // 2 :]
            case Declined(feature=feature) if feature in self._features:
                self._features.remove(feature)
            case _ if Feature.PICTURES in self._features:  # The likeliest cause of any other "no".
                self._features.remove(Feature.PICTURES)
            case _:
                return False
        return True

    def _request(self, may_call: bool) -> Json:
        has_tools = Feature.TOOLS in self._features
        messages = [
            prompt.system_message(self._seat, has_tools=has_tools),
            *prompt.past_messages(self._past),
            prompt.user_message(self._question, shows_pictures=Feature.PICTURES in self._features),
        ]
        if not has_tools:
            return {"messages": messages}
        return {
            "messages": messages + self._tool_messages,
            "tools": [prompt.tool_definition(tool) for tool in self._tools],
            **({} if may_call else {"tool_choice": "none"}),
        }

    def _show(self, text: str) -> None:
        if self._question.on_progress and text and text != self._shown:
            self._shown = text
            self._question.on_progress(text)

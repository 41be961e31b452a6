"""One attempt at a turn.

history + question ─► the model ─► text ─► the reply
                       ▲   ▲  │
                       │   │  ├─► tool calls ─► the host ─┐
                       │   └──│──────── their results ◄───┘
                       │      └─► too long, or a feature declined ─┐
                       └──────────────── the same, with less ◄─────┘
"""

import json

from bridge.companions.errors import AgentFailed, CompanionError, Moderated, Rejected
from bridge.companions.openai import prompt
from bridge.companions.openai.completion import MAX_CALLS, Call, Completion
from bridge.companions.openai.failures import Declined, Feature, Overflow
from bridge.companions.openai.model import Model
from bridge.companions.openai.transport import Key
from bridge.companions.output import parse_output
from bridge.companions.protocol import ChatInfo, Host, Question, Reply
from bridge.core.turns import ToolCall, ToolResult
from bridge.core.wire import Json, parse_object

MAX_TOOL_ROUNDS = 3


class Turn:
    def __init__(
        self, model: Model, key: Key, host: Host, chat: ChatInfo, question: Question
    ) -> None:
        self._model = model
        self._key = key
        self._host = host
        self._chat = chat
        self._question = question
        wanted = {Feature.TOOLS: chat.tools, Feature.PICTURES: question.pictures}
        self._features = {feature for feature in model.features if wanted[feature]}
        self.history = question.history
        """What is left of it, once the model has found it too long."""
        self._calls_made = 0
        self._tool_messages: list[Json] = []
        self._has_generated = False
        self._text_so_far: str | None = None
        """Of the current request, if it is shown. None until the model produces something."""

    async def answer(self) -> Reply:
        try:
            text = await self._converse()
        except CompanionError as error:
            error.may_be_billed |= self._has_generated
            raise
        if not text:
            raise AgentFailed("an empty reply")
        return Reply(text)

    async def _converse(self) -> str:
        """The model's last words. Some say all of theirs beside a call, and nothing after it."""
        text = ""
        for rounds in range(MAX_TOOL_ROUNDS + 1):
            completion = self._parsed(await self._complete(may_call=rounds < MAX_TOOL_ROUNDS))
            text = completion.text or text
            results = [await self._use_tool(call) for call in completion.calls]
            if not results or Feature.TOOLS not in self._features:
                break
            self._tool_messages += prompt.tool_messages(completion, results)
        return text

    async def _use_tool(self, call: Call) -> ToolResult:
        """A model words its calls anew when a turn is repeated, so they go by their order."""
        self._calls_made += 1
        id = f"{self._question.turn}:{self._calls_made}"
        return await self._host.use_tool(
            self._chat, ToolCall(id, call.name, parse_object(call.arguments))
        )

    def _parsed(self, raw: Completion) -> Completion:
        """The model is shown no reasoning again, and gets the result of a call left in its text."""
        output = parse_output(raw.text, self._chat.tools)
        in_text = (
            Call(f"text{number:05}", call.name, json.dumps(dict(call.arguments)))
            for number, call in enumerate(output.calls, start=len(self._tool_messages))
        )
        return Completion(output.answer, (*raw.calls, *in_text)[:MAX_CALLS])

    async def _complete(self, *, may_call: bool) -> Completion:
        lacking = set()
        while True:  # Each pass asks for less, until `_ask_for_less` has nothing left to drop.
            request, self._text_so_far = self._request(may_call), None
            try:
                completion = await self._model.complete(self._key, request, self._on_output)
            except Rejected as error:
                if not self._ask_for_less(error):
                    raise
                was_billed = error.may_be_billed or self._text_so_far is not None
                if isinstance(error, Overflow) and was_billed:
                    # Another pass would be billed too, so it is left to the relay, which counts.
                    raise AgentFailed(str(error)) from None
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
            case Overflow() if self.history:
                self.history = self.history[(len(self.history) + 1) // 2 :]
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
            prompt.system_message(self._chat, has_tools=has_tools),
            *prompt.past_messages(self.history, has_tools=has_tools),
            prompt.user_message(self._question, shows_pictures=Feature.PICTURES in self._features),
        ]
        if not has_tools:
            return {"messages": messages}
        return {
            "messages": messages + self._tool_messages,
            "tools": [prompt.tool_definition(tool) for tool in self._chat.tools],
            **({} if may_call else {"tool_choice": "none"}),
        }

    def _on_output(self, piece: str) -> None:
        self._has_generated, self._text_so_far = True, self._text_so_far or ""
        if self._question.on_progress and piece:
            self._text_so_far += piece
            self._question.on_progress(self._text_so_far)

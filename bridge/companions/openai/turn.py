"""One attempt at a turn.

history + question ─► the model ─► text ─► the reply
                       ▲   ▲  │
                       │   │  ├─► tool calls ─► the host ─┐
                       │   └──│──────── their results ◄───┘
                       │      └─► a refusal ─► changes.py, or less to read ─┐
                       └──────────────── a changed request ◄────────────────┘
"""

import json
from collections.abc import Awaitable, Callable, Set
from dataclasses import replace

from bridge.companions.errors import AgentFailed, CompanionError, Moderated, Rejected, Unavailable
from bridge.companions.openai.changes import GUESS, GUESS_AFTER_A_CALL, GUESS_AT_FIRST, Change
from bridge.companions.openai.completion import MAX_CALLS, Call, Completion
from bridge.companions.openai.failures import Declined, Doubtful, OutOfTokens, Overflow
from bridge.companions.openai.model import Model
from bridge.companions.openai.prompt import Round, prompt
from bridge.companions.openai.size import fitted, passage_count, with_passages
from bridge.companions.openai.transport import Key
from bridge.companions.output import parse_output
from bridge.companions.protocol import ChatInfo, Question, Reply
from bridge.core.turns import ToolCall, ToolResult
from bridge.core.wire import Json, parse_object

MAX_TOOL_ROUNDS = 6
"""Enough for four readings, a proposal and a word to the owner, one at a time."""

UseTool = Callable[[ChatInfo, ToolCall], Awaitable[ToolResult]]


class Turn:
    def __init__(
        self,
        model: Model,
        key: Key,
        use_tool: UseTool,
        chat: ChatInfo,
        question: Question,
        greet: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`greet` raises unless the server takes a request that holds nobody's words. A turn that
        is such a request has none."""
        self._greet = greet
        self._has_greeted = False
        self._model = model
        self._key = key
        self._use_tool = use_tool
        self._chat = chat
        self._question = question
        self.history = question.history
        """What is left of it, once the server has objected to it."""
        self.passages = passage_count(question)
        """How many are left, once the server has found the request too long."""
        self.tried: dict[Change, bool] = {}
        """The changes made for this turn, each with whether it is to last once it has worked."""
        self.refusals: dict[Change, str] = {}
        """The server's reason for each change that was made in this attempt."""
        self.was_streamed = False
        self._known = model.changes_for(key)
        self._calls_made = 0
        self._rounds: list[Round] = []
        self._has_generated = False
        self._text_so_far: str | None = None
        """Of the current request, if it is shown. None until the model produces something."""

    @property
    def changes(self) -> frozenset[Change]:
        return self._known.union(self.tried)

    async def answer(self) -> Reply:
        try:
            text = await self._converse()
        except CompanionError as error:
            error.may_be_billed |= self._has_generated
            raise
        if text == "":
            raise AgentFailed("an empty reply")
        return Reply(text or "")

    async def _converse(self) -> str | None:
        """The model's last words, or None if a tool has ended the turn.

        Some models say all of theirs beside a call, and nothing after it.
        """
        text = ""
        while True:
            completion = await self._complete()
            text = completion.text or text
            is_stuck = any(
                _asked_for(completion) == _asked_for(it.completion) for it in self._rounds
            )
            if completion.calls and not is_stuck:
                results = [await self._result_of(call) for call in completion.calls]
                if any(result.ends_turn for result in results):
                    return None
                self._rounds.append(Round(completion, results))
            if not completion.calls or not self._chat.tools or Change.NO_TOOLS in self.changes:
                return text
            if is_stuck or len(self._rounds) == MAX_TOOL_ROUNDS:
                # A small model calls for as long as it sees a tool, whatever `tool_choice` says.
                self.tried[Change.NO_TOOLS] = False

    async def _result_of(self, call: Call) -> ToolResult:
        """A model words its calls anew when a turn is repeated, so they go by their order."""
        self._calls_made += 1
        id = f"{self._question.turn}:{self._calls_made}"
        return await self._use_tool(
            self._chat, ToolCall(id, call.name, parse_object(call.arguments))
        )

    async def _complete(self) -> Completion:
        while True:  # Each pass but one makes a change or drops something, and both run out.
            body, self._text_so_far = self._request(self.changes), None
            try:
                texts, meter = self._texts(), self._question.meter
                raw = await self._model.complete(self._key, body, texts, self._on_output, meter)
                return self._parsed(raw)
            except Rejected as error:
                if isinstance(error, Doubtful) and self._greet and not self._has_greeted:
                    was_billed = self._text_so_far is not None
                    if was_billed or (error.is_outage and not self._question.is_repeat):
                        raise error.turned_into(Unavailable(str(error))) from None
                    await self._greet()
                    self._has_greeted = True  # The fault may have passed: ask as before, once.
                else:
                    self._mend(error)

    def _mend(self, error: Rejected) -> None:
        """Changes the next request. Raises if none is to be made in this attempt."""
        was_billed = error.may_be_billed or self._text_so_far is not None
        if isinstance(error, OutOfTokens) and self._model.config.max_reply_tokens:
            raise AgentFailed("no reply within max_reply_tokens") from None
        blames_history = was_billed and not isinstance(error, Declined) and self.history
        is_changed = not blames_history and self._change(error)
        if not (is_changed or self._drop_history(error) or self._drop_passages(error)):
            raise error
        if was_billed:  # So would another pass be. That is left to the relay, which counts.
            raise error.turned_into(AgentFailed(str(error))) from None

    def _parsed(self, raw: Completion) -> Completion:
        """Its text is now fit for a visitor, and its calls include those left in the text."""
        self._model.learn(self._key, {change for change, lasts in self.tried.items() if lasts})
        self.was_streamed = raw.was_streamed
        output = parse_output(raw.text, self._chat.tools)
        self._model.reasons_unmarked |= output.began_unmarked
        if raw.is_cut_short:  # A call may lack its end, so none is made.
            if not output.answer or (self._model.reasons_unmarked and not output.has_reasoning):
                raise OutOfTokens("the reply outgrew the model's limit")
            return Completion(f"{output.answer}…", ())
        in_text = [
            Call(f"text{number:05}", call.name, json.dumps(dict(call.arguments)))
            for number, call in enumerate(output.calls, start=self._calls_made)
        ]
        message = {**raw.message, "content": output.answer} if in_text else raw.message
        calls = (*raw.calls, *in_text)[:MAX_CALLS]
        return replace(raw, text=output.answer, calls=calls, message=message)

    def _change(self, error: Rejected) -> bool:
        hinted = error.remedies if isinstance(error, Declined) else ()
        guesses = [GUESS, GUESS_AFTER_A_CALL] if self._rounds else [GUESS]
        is_unexplained = type(error) is Declined and not hinted and self._text_so_far is None
        if is_unexplained and not self._model.has_taken_stream_options:
            guesses.insert(0, GUESS_AT_FIRST)
        if isinstance(error, Moderated) or (isinstance(error, Overflow) and self.history):
            return False
        refused = self._request(self.changes)
        for remedy in (*hinted, *guesses):
            for change in remedy.changes:
                if self._request(self.changes | {change}) != refused:
                    self.tried[change] = remedy.is_lasting
                    self.refusals[change] = error.reason
                    return True
        return False

    def _drop_history(self, error: Rejected) -> bool:
        """Half, if it is too long. Else all, as there is no telling which part is objected to."""
        if not self.history:
            return False
        half = self.history[(len(self.history) + 1) // 2 :]
        self.history = half if isinstance(error, Overflow) else ()
        return True

    def _drop_passages(self, error: Rejected) -> bool:
        if not (self.passages and isinstance(error, Overflow)):
            return False
        self.passages //= 2
        return True

    def _request(self, changes: Set[Change]) -> Json:
        def request(question: Question) -> Json:
            settings = self._model.settings(changes)
            return settings | prompt(self._chat, question, self._rounds, changes)

        question = with_passages(replace(self._question, history=self.history), self.passages)
        body = request(fitted(question, request, self._model.request_limit))
        if "tools" not in body:
            body.pop("parallel_tool_calls", None)
            body.pop("tool_choice", None)
        return body

    def _texts(self) -> list[str]:
        if not self._greet:
            return []
        chat, briefing = self._chat, self._question.briefing
        past = (use for each in self.history for use in each.tool_uses)
        return [
            *(chat.persona, chat.owner_name, chat.visitor_name, self._question.text),
            *(text for each in self.history for text in (each.question, each.reply)),
            *(call.arguments for each in self._rounds for call in each.completion.calls),
            *(result.text for each in self._rounds for result in each.results),
            *(str(value) for use in past for value in use.call.arguments.values()),
            *(briefing.texts if briefing else ()),
        ]

    def _on_output(self, piece: str) -> None:
        self._has_generated, self._text_so_far = True, self._text_so_far or ""
        if self._question.on_progress and piece:
            self._text_so_far += piece
            self._question.on_progress(self._text_so_far)


def _asked_for(completion: Completion) -> list[tuple[str, Json]]:
    return [(call.name, parse_object(call.arguments)) for call in completion.calls]

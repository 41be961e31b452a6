"""What is known of one turn, from its first attempt until it is settled."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable

from bridge.companions.errors import AgentFailed
from bridge.companions.pouchy import briefings
from bridge.companions.pouchy.wire import Message
from bridge.companions.protocol import Question
from bridge.core.spending import TokenCount
from bridge.core.turns import ToolCall


class Turn:
    def __init__(self, question: Question, grace: float) -> None:
        self.id = question.turn
        self.briefing = ""
        self.is_withdrawn = question.is_withdrawn
        self.must_fetch = False
        """Only the tool can give the model the owner's word, so a reply without it is no reply."""
        self.has_ignored_owner = False
        """Such a reply has come since the last post."""
        self.calls: dict[str, str] = {}
        """The name of each tool that the model has called in this turn, by the call's id."""
        self.is_silenced = False
        """A tool has ended the turn, so whatever the server still says is for nobody."""
        self.may_be_running = question.is_repeat
        """The server may have taken the input, so a message may be its reply."""
        self.is_asked_anew = False
        """In this attempt, the server was found to have lost a post that it may have run."""
        self.reply: Message | None = None
        self.tokens: TokenCount | None = None
        self.has_failed = False
        self.is_too_long = False
        """Something too large to read has come. It was the reply, unless another is known."""
        self.is_blocked = False
        self.has_verdict = False
        """An answer to the input has come. Nothing else says whether moderation blocked it."""
        self.is_ambiguous = False
        """Several messages that name no turn have come, and any of them may be the reply."""
        self._number = 1
        self._has_started_over = False
        self._discarded: set[str] = set()
        """The wire ids whose replies ignored the owner. The server would only repeat those."""
        self._grace = grace
        self._post: asyncio.Timeout | None = None

    @property
    def wire_id(self) -> str:
        return self.id if self._number == 1 else f"{self.id}-{self._number}"

    @property
    def is_over(self) -> bool:
        return self.reply is not None or self.has_failed or self.is_too_long

    @property
    def holds_checkpoint(self) -> bool:
        """Whether a checkpoint stored now could lie beyond a reply that is stored nowhere."""
        is_wanted = not (self.is_blocked or self.is_silenced)
        return is_wanted and (self.may_be_running or self.reply is not None)

    def is_named_by(self, message: Message) -> bool:
        name = message.reply_to or ""
        stem, _, number = name.rpartition("-")
        is_ours = name == self.id or (stem == self.id and number.isdecimal())
        return is_ours and name not in self._discarded

    def note_calls(self, calls: Iterable[ToolCall]) -> None:
        if self.reply is None and (self.may_be_running or self.has_ignored_owner):
            self.calls |= {call.id: call.name for call in calls}

    def hear(self, message: Message) -> None:
        if message.is_empty:
            self.fail()
        elif self.reply is None and self.must_fetch and not self._has_fetched:
            self._discard(message)
        elif self.reply is None:
            self.reply = message
            if message.reply_to:  # Else it may be unprompted, and the turn still running.
                self._limit_the_post()

    def fail(self) -> None:
        self.has_failed, self.may_be_running = True, False
        self._limit_the_post()

    def start_over(self) -> None:
        """The server remembers the id but not the reply, so only another id gets an answer."""
        if self._has_started_over:
            raise AgentFailed("the reply is lost")
        self._has_started_over = True
        self._number += 1
        self.lose_track()

    def lose_track(self) -> None:
        """The server will not take the next post for a repeat of an earlier one."""
        self.is_asked_anew |= self.may_be_running
        self.may_be_running = False

    @contextlib.asynccontextmanager
    async def posting(self) -> AsyncIterator[None]:
        """Cut the post short if it still hangs a while after the stream has ended the turn.

        Not at once, because only its answer tells a reply from moderation's refusal.
        """
        if not self.may_be_running:
            self.calls.clear()
        self.has_failed = self.has_ignored_owner = self.has_verdict = False
        self.may_be_running = True
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None) as self._post:
                    yield
        finally:
            self._post = None

    @property
    def _has_fetched(self) -> bool:
        return briefings.TOOL.name in self.calls.values()

    def _discard(self, message: Message) -> None:
        self._discarded.add(message.reply_to or self.wire_id)
        while self.wire_id in self._discarded:
            self._number += 1
        self.has_ignored_owner = True
        self.fail()

    def _limit_the_post(self) -> None:
        if self._post and self._post.when() is None:
            self._post.reschedule(asyncio.get_running_loop().time() + self._grace)

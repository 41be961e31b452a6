"""What is known of one turn, from its first attempt until it is settled."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from bridge.companions.errors import AgentFailed
from bridge.companions.pouchy.wire import Message
from bridge.companions.protocol import Question


class Turn:
    def __init__(self, question: Question, grace: float) -> None:
        self.id = question.turn
        self.wire_id: str = question.turn
        self.may_be_running = question.is_repeat
        """The server may have taken the input, so a message may be its reply."""
        self.is_asked_anew = False
        """In this attempt, the server was found to have lost a post that it may have run."""
        self.reply: Message | None = None
        self.has_failed = False
        self.is_too_long = False
        """Something too large to read has come. It was the reply, unless another is known."""
        self.is_blocked = False
        self.has_verdict = False
        """An answer to the input has come. Nothing else says whether moderation blocked it."""
        self.is_ambiguous = False
        """Several messages that name no turn have come, and any of them may be the reply."""
        self._second_id = f"{question.turn}-2"
        self._grace = grace
        self._post: asyncio.Timeout | None = None

    @property
    def is_over(self) -> bool:
        return self.reply is not None or self.has_failed or self.is_too_long

    @property
    def holds_checkpoint(self) -> bool:
        """Whether a checkpoint stored now could lie beyond a reply that is stored nowhere."""
        return (self.may_be_running or self.reply is not None) and not self.is_blocked

    def is_named_by(self, message: Message) -> bool:
        return message.reply_to in (self.id, self._second_id)

    def hear(self, message: Message) -> None:
        if message.is_empty:
            self.fail()
        elif self.reply is None:
            self.reply = message
            if message.reply_to:  # Else it may be unprompted, and the turn still running.
                self._limit_the_post()

    def fail(self) -> None:
        self.has_failed, self.may_be_running = True, False
        self._limit_the_post()

    def start_over(self) -> None:
        """The server remembers the id but not the reply, so only another id gets an answer."""
        if self.wire_id == self._second_id:
            raise AgentFailed("the reply is lost")
        self.wire_id = self._second_id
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
        self.has_failed, self.has_verdict, self.may_be_running = False, False, True
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None) as self._post:
                    yield
        finally:
            self._post = None

    def _limit_the_post(self) -> None:
        if self._post and self._post.when() is None:
            self._post.reschedule(asyncio.get_running_loop().time() + self._grace)

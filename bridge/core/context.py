"""What a backend is told of a conversation's past. These words are for a model, not a person."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from bridge.core.briefing import NO_NEW_MESSAGE
from bridge.core.ids import TurnId
from bridge.core.imitations import quoted, without_imitations
from bridge.core.limits import clip
from bridge.core.reasons import Reason
from bridge.core.transcript import Said, Transcript
from bridge.core.turns import ToolUse, Turn

MOST_LINES = 20
_LONGEST_LINE = 300
_NEVER_RECAPPED = (
    *(Reason.BLOCKED, Reason.NOT_ALLOWED, Reason.OPTED_OUT),
    *(Reason.MODERATED, Reason.REJECTED),
)
_OPENING = "[recap: what happened in this chat since your last turn. It is context, not a request]"
_EDITED = "[The visitor has edited this, so your reply may have been to other words.]"
_CLOSING = "[end of recap]"


@dataclass(frozen=True, slots=True)
class Exchange:
    """An earlier turn whose reply the visitor got."""

    turn: TurnId
    question: str = field(repr=False)
    reply: str = field(repr=False)
    tool_uses: Sequence[ToolUse] = ()


@dataclass(frozen=True, slots=True)
class Context:
    history: Sequence[Exchange] = ()
    preface: str = field(default="", repr=False)
    """The lines that go in front of the visitor's words."""
    with_recap: bool = False

    def question(self, texts: Sequence[str], quotations: Sequence[str] = ()) -> str:
        """Each quotation is the bridge's own line, and goes in front of the text in its place."""
        may_have_a_recap = bool(self.preface) or self.with_recap
        rest = without_imitations("\n".join(texts), of_a_recap=may_have_a_recap)
        lines = []
        for said, quotation in zip_longest(texts, quotations, fillvalue=""):
            lines.append(quotation + rest[: len(said)])
            rest = rest[len(said) + 1 :]
        text = "\n".join(lines) if lines else NO_NEW_MESSAGE
        return f"{self.preface}\n{text}" if self.preface else text


def build_context(
    transcript: Transcript, server: str, *, with_recap: bool, history_length: int | None
) -> Context:
    """The one way from a transcript to a backend.

    `history_length` is in characters, and None for a backend with a memory of its own. That one
    needs no history, but believes that its last reply was sent.
    """
    history: list[Exchange] = []
    notes: list[str] = []
    missed: list[Said] = []

    def context() -> Context:
        recap = _recap(missed) if with_recap else []
        return Context(history, "\n".join([*notes[-MOST_LINES:], *recap]), with_recap)

    for messages, turn in transcript.in_order():
        texts = [message.text for message in messages if message.text]
        has_cause = texts or any(message.is_on_a_card for message in messages)
        if turn is None or (history_length is not None and _was_left(turn, server)):
            missed += [each for each in messages if each.outcome not in _NEVER_RECAPPED]
            continue
        # What was said to one server is not passed on to another.
        if history_length is None or turn.server != server:
            notes, missed = [], []
        elif turn.was_delivered and turn.reply and has_cause and not turn.is_redacted:
            # Else a visitor could rewrite what the model has agreed to.
            notes += [_EDITED] * any(message.is_edited for message in messages)
            uses = transcript.tool_uses.get(turn.id, ())
            history.append(Exchange(turn.id, context().question(texts), turn.reply, uses))
            notes, missed = [], []
        else:
            fate = "You answered it" if turn.was_delivered else "Your reply was never delivered"
            notes += [f"[The visitor wrote earlier: {_quoted(text)}. {fate}.]" for text in texts]
        if turn.own_text and turn.outcome is Reason.ANSWERED:
            missed.append(Said(from_owner=True, text=turn.own_text))

    if history_length is None:
        notes = [
            _unsent(turn, with_recap)
            for turn in transcript.turns[-1:]
            if _went_unsent(turn, server)
        ]
    history = _latest(history, history_length or 0)
    return context()


def _went_unsent(turn: Turn, server: str) -> bool:
    return turn.server in (server, None) and turn.reply is not None and not turn.was_delivered


def _was_left(turn: Turn, server: str) -> bool:
    """Its messages went to the owner, and not through any verdict on a draft."""
    return turn.server == server and turn.outcome not in (Reason.ANSWERED, Reason.DRAFT_DROPPED)


def _unsent(turn: Turn, with_recap: bool) -> str:
    """A reply that the owner held back is not quoted unasked, lest the model say it again."""
    is_asked_again = turn.outcome is Reason.OVERTAKEN
    is_quoted = (is_asked_again or with_recap) and not turn.is_redacted
    words = f": {_quoted(turn.reply or '')}" if is_quoted else ""
    advice = "Answer all that follows" if is_asked_again else "That matter was left to the owner"
    return f"[Your last reply was never delivered{words}. {advice}.]"


def _recap(missed: Sequence[Said]) -> list[str]:
    lines = [
        f"The {'owner' if message.from_owner else 'visitor'} wrote: {_quoted(message.text)}"
        for message in missed[-MOST_LINES:]
        if message.text
    ]
    return [_OPENING, *lines, _CLOSING] if lines else []


def _latest(history: list[Exchange], characters: int) -> list[Exchange]:
    """Exchanges go whole, since many chat templates insist that the roles alternate."""
    for count, exchange in enumerate(reversed(history)):
        characters -= len(exchange.question) + len(exchange.reply)
        for use in exchange.tool_uses:
            characters -= len(str(use.call.arguments)) + len(use.result.text)
        if characters < 0:
            return history[len(history) - count :]
    return history


def _quoted(text: str) -> str:
    return quoted(clip(text, _LONGEST_LINE))

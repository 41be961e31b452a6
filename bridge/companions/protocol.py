"""What the relay asks of a backend, and what a backend may ask of the relay."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NewType, Protocol, runtime_checkable

from bridge.companions.errors import Refused, Unavailable
from bridge.companions.live import LiveSession
from bridge.core.briefing import Briefing
from bridge.core.context import Exchange
from bridge.core.conversations import Rehearsal
from bridge.core.ids import RoomId, RoomKey, TurnId, UserId
from bridge.core.media import File, PictureLimits
from bridge.core.spending import Meter
from bridge.core.turns import ToolCall, ToolResult

Checkpoint = NewType("Checkpoint", str)
"""What a backend needs to resume one conversation. The relay stores it sealed and unread."""


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, object]
    """A JSON Schema."""
    ends_turn: bool = False
    """Using it ends whichever turn is open, so only that turn may."""


@dataclass(frozen=True, slots=True)
class ChatInfo:
    """For whom a companion speaks in one conversation, and to whom."""

    conversation: RoomKey
    room: RoomId
    owner: UserId
    visitor: UserId
    visitor_name: str = field(repr=False)
    token: str = field(repr=False)
    """Empty for a backend that takes none."""
    owner_name: str = field(default="", repr=False)
    persona: str = field(default="", repr=False)
    """All that the owner has told a backend without a memory of its own."""
    wants_speech: bool = False
    tools: Sequence[Tool] = ()
    """Those that are offered in this turn."""
    rehearsal: Rehearsal | None = field(default=None, compare=False)


async def _never() -> bool:
    return False


@dataclass(frozen=True, slots=True)
class Question:
    turn: TurnId
    text: str = field(repr=False)
    is_repeat: bool = False
    """An earlier attempt at this turn, perhaps before a crash, may have reached the backend."""
    pictures: Sequence[File] = ()
    """JPEGs within the backend's `PictureLimits`."""
    on_progress: Callable[[str], None] | None = field(default=None, repr=False, compare=False)
    """Told the whole of the reply so far, as it grows or starts afresh. A backend passes on the
    model's raw text, for `OutputFilter`."""
    history: Sequence[Exchange] = ()
    """Within the backend's `history_length`."""
    briefing: Briefing | None = None
    """It must reach the model in a way that a visitor cannot imitate."""
    is_withdrawn: Callable[[], Awaitable[bool]] = field(default=_never, repr=False, compare=False)
    """Whether a note or a message in it has been taken back. Ask after any long wait."""
    meter: Meter = field(default_factory=Meter, repr=False, compare=False)
    """A backend that reports tokens adds them here, even if the attempt then fails."""

    async def confirm(self) -> None:
        if await self.is_withdrawn():
            raise Unavailable("the question was withdrawn")


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = field(repr=False)
    checkpoint: Checkpoint | None = field(default=None, repr=False)
    """To be stored in the same transaction as the text."""
    files: Sequence[File] = ()
    speech: File | None = None
    """The text, spoken; only where the chat wants it."""
    lost_files: Sequence[str] = field(default=(), repr=False)
    """The names of attachments that could not, or may not, be fetched."""


class ForOwnerKind(StrEnum):
    UNPROMPTED = "unprompted"
    CONFIRMATION = "confirmation"


@dataclass(frozen=True, slots=True)
class ForOwner:
    """Something that the companion says outside a reply. It is for the owner alone."""

    id: str
    kind: ForOwnerKind
    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Grant:
    """What a checked token allows beyond answering."""

    can_pair: bool


@dataclass(frozen=True, slots=True)
class Portrait:
    """Who the companion is, where the backend says."""

    name: str | None = None
    picture: File | None = None


@dataclass(frozen=True, slots=True)
class Utterance:
    is_callers: bool
    words: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class RealtimeAccess:
    """To one OpenAI Realtime session, which already holds the backend's instructions."""

    secret: str = field(repr=False)
    model: str


@dataclass(frozen=True, slots=True)
class ElevenLabsAccess:
    token: str = field(repr=False)
    instructions: str = field(repr=False)
    voice: str
    language: str


CallAccess = RealtimeAccess | ElevenLabsAccess


@dataclass(frozen=True, slots=True)
class Abilities:
    max_question_length: int
    """In UTF-16 code units."""
    needs_token: bool = False
    takes_token: bool = True
    takes_persona: bool = False
    can_speak: bool = False
    pictures: PictureLimits | None = None
    history_length: int | None = None
    """How many characters of the past it is given. None if it has a memory of its own."""
    remembers_turns: bool = False
    """A turn that is asked again under the same id is not billed again, unless it had failed."""


class Host(Protocol):
    """The relay, as a backend sees it. Every call is safe to repeat."""

    async def use_tool(self, chat: ChatInfo, call: ToolCall) -> ToolResult:
        """Run a tool. One that is not offered gives a result that is not `ok`."""

    async def load_checkpoint(self, chat: ChatInfo) -> Checkpoint | None: ...

    async def save_checkpoint(self, chat: ChatInfo, checkpoint: Checkpoint) -> None: ...

    async def pass_to_owner(self, chat: ChatInfo, message: ForOwner) -> None:
        """Tell the owner, once for each `message.id`."""

    async def report_refusal(self, chat: ChatInfo, error: Refused) -> None:
        """The backend refused the owner's token outside a turn."""


class Companion(Protocol):
    """A backend. Its methods raise only the errors of `bridge.companions.errors`."""

    @property
    def abilities(self) -> Abilities: ...

    async def run(self) -> None:
        """Own the backend's connections and background tasks until cancelled."""

    async def check(self, owner: UserId, token: str) -> Grant:
        """Prove that the backend can answer for this owner, with this token if it takes one."""

    async def ask(self, chat: ChatInfo, question: Question) -> Reply:
        """One attempt at a turn. The relay retries, with the same turn id."""

    def settle(self, conversation: RoomKey, turn: TurnId) -> None:
        """The relay has stored the turn's reply, or given the turn up."""

    async def forget(self, owner: UserId, visitor: UserId | None) -> bool:
        """Erase the backend's memory of one visitor, or of all. False if it keeps that anyway."""

    def dismiss(self, owner: UserId, visitor: UserId | None = None) -> None:
        """Close the owner's sessions, with one visitor or with all, in the background."""


@runtime_checkable
class HasPortrait(Protocol):
    async def portrait(self, token: str) -> Portrait: ...


@runtime_checkable
class CanPair(Protocol):
    async def pair(self, chat: ChatInfo, visitor_token: str) -> None:
        """Introduce the visitor's own companion to the owner's."""


@runtime_checkable
class CanCall(Protocol):
    def call(
        self, chat: ChatInfo, language: str, transcript: Sequence[Utterance]
    ) -> AbstractAsyncContextManager[CallAccess | None]:
        """Access to a voice provider, or None if the token does not allow calls.

        However the context is left, the backend is then given the transcript as it stands.
        """


@runtime_checkable
class HasAudioMode(Protocol):
    async def say(self, chat: ChatInfo, request: str) -> Reply:
        """A spoken answer to the bridge's own words, between the conversation's turns."""

    def audio_mode(self, chat: ChatInfo) -> AbstractAsyncContextManager[LiveSession | None]:
        """None if the server is not set up for it. The visitor's text turns wait meanwhile."""

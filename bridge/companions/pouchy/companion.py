"""Pouchy behind the `Companion` protocol."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from bridge.companions.errors import (
    BadToken,
    Forbidden,
    MissingScopes,
    NotPersonalToken,
    Rejected,
    VisitorTokenRejected,
)
from bridge.companions.pool import Pool
from bridge.companions.pouchy.api import Api
from bridge.companions.pouchy.briefings import REMINDER
from bridge.companions.pouchy.failures import PAIR_SCOPE, NotFound
from bridge.companions.pouchy.media import fetch_portrait
from bridge.companions.pouchy.pictures import UNSEEN
from bridge.companions.pouchy.session import Session, open_session
from bridge.companions.pouchy.timing import Timing
from bridge.companions.pouchy.transport import Transport
from bridge.companions.protocol import (
    Abilities,
    CallAccess,
    ChatInfo,
    Grant,
    Host,
    Portrait,
    Question,
    Reply,
    Utterance,
)
from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.media import PictureLimits

_PROJECT_KEYS = ("pchy_sk_", "pchy_admin_")
_CHECK_SURFACE = "dailiao:check"
_NO_SESSION = "none"
_LONGEST_INPUT = 32_000


class PouchyCompanion:
    abilities = Abilities(
        max_question_length=_LONGEST_INPUT - len(UNSEEN) - len(REMINDER),
        needs_token=True,
        can_speak=True,
        pictures=PictureLimits(per_turn=4),
        remembers_turns=True,
    )

    def __init__(
        self,
        base_url: str,
        host: Host,
        *,
        max_sessions: int,
        idle_seconds: float,
        timing: Timing | None = None,
    ) -> None:
        self._timing = timing or Timing()
        self._transport = Transport(base_url)
        self._pool = Pool(
            lambda chat: open_session(self._api(chat.token), host, chat),
            size=max_sessions,
            idle_seconds=idle_seconds,
            turn_seconds=self._timing.turn,
        )

    async def run(self) -> None:
        try:
            await self._pool.run()
        finally:
            await self._transport.close()

    async def check(self, owner: UserId, token: str) -> Grant:
        if token.lower().startswith(_PROJECT_KEYS):
            raise NotPersonalToken("a project's key")
        api = self._api(token)
        try:
            ack = await api.handshake(_CHECK_SURFACE, owner, name="")
        except MissingScopes as error:
            raise MissingScopes(sorted({*error.scopes, *await _probe_scopes(api)})) from None
        return Grant(can_pair=ack.may_have(PAIR_SCOPE))

    async def portrait(self, token: str) -> Portrait:
        try:
            avatar = await self._api(token).avatar()
        except NotFound:
            return Portrait()
        return await fetch_portrait(self._api(token), avatar)

    async def ask(self, chat: ChatInfo, question: Question) -> Reply:
        return await self._pool.ask(chat, question)

    def settle(self, conversation: RoomKey, turn: TurnId) -> None:
        self._pool.settle(conversation, turn)

    @contextlib.asynccontextmanager
    async def call(
        self, chat: ChatInfo, language: str, transcript: Sequence[Utterance]
    ) -> AsyncIterator[CallAccess | None]:
        async with self._pool.hold(chat) as session:
            assert isinstance(session, Session)
            try:
                yield await session.start_call(language, transcript)
            finally:
                # Closing sends the transcript, and waits for a text turn to be settled.
                if session.calls.session and not session.has_stray_turn:
                    self._pool.close_when_idle(chat.conversation)

    async def pair(self, chat: ChatInfo, visitor_token: str) -> None:
        if visitor_token.lower().startswith(_PROJECT_KEYS):
            raise VisitorTokenRejected("a project's key")
        # `/pair` does not say whose token it refuses, so the owner's is proved first.
        api = self._api(chat.token)
        ack = await api.open_session(chat)
        if not ack.may_have(PAIR_SCOPE):
            raise MissingScopes([PAIR_SCOPE])
        try:
            await api.pair(chat.visitor, visitor_token)
        except (BadToken, MissingScopes, Forbidden, Rejected):
            raise VisitorTokenRejected("the visitor's token was refused") from None
        except NotFound:
            raise Rejected("the server cannot pair") from None

    async def forget(self, owner: UserId, visitor: UserId | None) -> bool:
        """The API cannot erase a memory; the owner does that in Pouchy."""
        return False

    def dismiss(self, owner: UserId, visitor: UserId | None = None) -> None:
        self._pool.dismiss(owner, visitor)

    def _api(self, token: str) -> Api:
        return Api(self._transport, self._timing, token)


async def _probe_scopes(api: Api) -> set[str]:
    """A refused handshake names one scope only, so ask the other routes what they lack.

    The session does not exist, so nothing can be billed: the answer is a 403 or else a 404.
    """
    async with contextlib.aclosing(api.read_window(_NO_SESSION, 0)) as window:
        answers = await asyncio.gather(
            _probe_input(api), anext(window, None), return_exceptions=True
        )
    return {scope for a in answers if isinstance(a, MissingScopes) for scope in a.scopes}


async def _probe_input(api: Api) -> None:
    async with asyncio.timeout(api.timing.request):
        await api.send_input(_NO_SESSION, "probe", Question(TurnId("probe"), ""))

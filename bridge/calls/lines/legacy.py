"""The line of a legacy call, which is signalled with `m.call.*` events.

    the caller:  invite, candidates ─────────► select_answer ─► negotiate ───────► hangup
    we:                             └► answer ┘                           └► negotiate

We answer as one more of the owner's devices, and the caller chooses among those that answer.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from itertools import count
from uuid import uuid4

import structlog

from bridge.calls.lines import ice
from bridge.calls.media.process import Media, start_media
from bridge.calls.protocol import Audio, CallEnded, Line, Ring
from bridge.core.calls import Ending
from bridge.core.events import ON_BEHALF_OF, Signal
from bridge.core.ids import server_of
from bridge.core.wire import Json, count_at, id_at, objects_at, text_at
from bridge.matrix.errors import MatrixError
from bridge.tasks import stop

log = structlog.get_logger()

ENDPOINT = "bridge.calls.media.peer"
LONGEST_RING = timedelta(minutes=5)
MOST_OFFERS = 40
"""After the first. Holding and resuming take one each."""

_LONGEST_SDP = 40_000
_MOST_CANDIDATES_AT_ONCE = 200
_PICK_UP_SECONDS = 60.0
_CHOICE_SECONDS = 2.0
_HANGUP_SECONDS = 3.0


def line_for(ring: Ring) -> Line | None:
    invite = ring.signal.content
    is_for_us = invite.get("invitee") in (None, "", ring.account.user)
    is_whole = id_at(invite, "call_id") and count_at(invite, "lifetime")
    if ring.signal.kind == "m.call.invite" and is_for_us and is_whole and not _is_doubtful(ring):
        return LegacyLine(ring)
    return None


def _is_doubtful(ring: Ring) -> bool:
    """In an encrypted room, a homeserver could have forged a plain invite."""
    roster = ring.account.rosters.known(ring.room.id)
    return bool(roster and roster.is_encrypted and not ring.signal.was_encrypted)


class LegacyLine:
    def __init__(self, ring: Ring) -> None:
        self._ring, self._invite = ring, ring.signal.content
        longest = LONGEST_RING // timedelta(milliseconds=1)
        lifetime = timedelta(milliseconds=min(self._invite["lifetime"], longest))
        self.rings_until = ring.signal.sent_at + lifetime
        self._party, self._parts = uuid4().hex, count()
        self._candidates = ice.Candidates(ring.config.calls.private_networks)
        self._offers: asyncio.Queue[str] = asyncio.Queue()
        self._offers_left = MOST_OFFERS
        self._end: CallEnded | None = None
        self._is_over = asyncio.Event()
        self._may_have_answered = self._has_answered = False
        self._is_chosen = asyncio.Event()
        self._has_rival = False
        """Another of the owner's devices has acted on this call."""
        self._is_out = False
        """The caller has left, or has chosen another device. Nothing more is sent."""

    def take(self, signal: Signal) -> None:
        content, invite = signal.content, self._ring.signal
        is_this_call = content.get("call_id") == self._invite["call_id"]
        if not is_this_call or signal.state_key is not None:
            return
        if signal.sender == self._ring.room.person:
            is_act = signal.kind in ("m.call.answer", "m.call.reject", "m.call.hangup")
            if is_act and content.get("party_id") != self._party:
                self._has_rival = True
                self._finish(Ending.OWNER_CAME)
        elif signal.sender == invite.sender and (signal.was_encrypted or not invite.was_encrypted):
            self._take_callers(signal.kind, content)

    def _take_callers(self, kind: str, content: Json) -> None:
        if kind == "m.call.hangup":
            self._is_out = True
            self._finish(Ending.CALLER_LEFT)
        elif content.get("party_id") != self._invite.get("party_id"):  # Version 0 has none.
            return
        elif kind == "m.call.candidates":
            for each in objects_at(content, "candidates")[:_MOST_CANDIDATES_AT_ONCE]:
                self._candidates.add(text_at(each, "candidate"))
        elif kind == "m.call.select_answer" and content.get("selected_party_id") == self._party:
            self._is_chosen.set()
        elif kind == "m.call.select_answer" and not self._is_chosen.is_set():
            self._is_out = True
            self._finish(Ending.OWNER_CAME)
        elif kind == "m.call.negotiate" and text_at(content, "description", "type") == "offer":
            if self._offers_left:
                self._offers_left -= 1
                self._offers.put_nowait(text_at(content, "description", "sdp"))
            else:
                self._finish(Ending.LINE_FAILED, "the caller changed the call too often")

    async def ended(self) -> CallEnded:
        await self._is_over.wait()
        assert self._end, "it is set first"
        return CallEnded(self._end.ending, str(self._end))

    def _finish(self, ending: Ending, cause: str = "") -> None:
        self._end = self._end or CallEnded(ending, cause)
        self._is_over.set()

    @asynccontextmanager
    async def answered(self) -> AsyncIterator[Audio]:
        async with AsyncExitStack() as stack:
            await self._check()
            media = await stack.enter_async_context(start_media(ENDPOINT))
            stack.push_async_callback(self._hang_up)
            await self._while_ringing(self._answer(media))
            # From here on a failure ends the line. Until now it rang on, for the owner.
            for work in (self._watch, self._trickle, self._renegotiate):
                stack.push_async_callback(stop, asyncio.create_task(self._guarded(work, media)))
            await self._while_ringing(media.request("connected"))
            self._is_chosen.set()  # A caller of version 0 does not say so.
            yield media

    async def _while_ringing(self, work: Coroutine[object, None, object]) -> None:
        """Do it, unless the call ends first."""
        tasks = asyncio.create_task(work), asyncio.create_task(self._is_over.wait())
        try:
            await asyncio.wait(tasks, timeout=_PICK_UP_SECONDS, return_when="FIRST_COMPLETED")
            if self._is_over.is_set():
                raise await self.ended()
            if not tasks[0].done():
                raise CallEnded(Ending.LINE_FAILED, "picking up took too long")
            tasks[0].result()
        finally:
            await stop(*tasks)

    async def _answer(self, media: Media) -> None:
        account, config = self._ring.account, self._ring.config
        servers = await ice.turn_servers(
            await account.turn_servers(),
            config.calls.private_networks,
            is_operators=server_of(account.user) == server_of(config.matrix.user_id),
        )
        offer = self._cleaned(text_at(self._invite, "offer", "sdp"))
        answer = await media.request("answer", {"sdp": offer, "servers": servers}, seconds=45)
        await self._send("m.call.answer", {"answer": _description(answer)})
        self._has_answered = True

    def _cleaned(self, sdp: str) -> str:
        if len(sdp) > _LONGEST_SDP:
            raise CallEnded(Ending.LINE_FAILED, "the caller's offer is too long")
        return self._candidates.take_from(sdp)

    async def _guarded(self, work: Callable[[Media], Awaitable[None]], media: Media) -> None:
        try:
            await work(media)
        except CallEnded as ended:
            self._finish(ended.ending, str(ended))
        except MatrixError as error:
            self._finish(Ending.LINE_FAILED, str(error))

    async def _watch(self, media: Media) -> None:
        raise await media.ended()

    async def _trickle(self, media: Media) -> None:
        while True:
            await media.request("candidate", await self._candidates.accepted.get())

    async def _renegotiate(self, media: Media) -> None:
        await self._is_chosen.wait()
        while True:
            offer = self._cleaned(await self._offers.get())
            description = _description(await media.request("renegotiate", {"sdp": offer}))
            await self._send("m.call.negotiate", {"description": description, "lifetime": 60_000})

    async def _hang_up(self) -> None:
        """A hangup stops the owner's devices too, so in doubt the caller's choice decides."""
        if self._is_out or not self._may_have_answered:
            return
        try:
            if self._has_rival or not self._has_answered:
                async with asyncio.timeout(_CHOICE_SECONDS):
                    await self._is_chosen.wait()
            has_failed = self._end and self._end.ending is Ending.LINE_FAILED
            reason = "unknown_error" if has_failed else "user_hangup"
            async with asyncio.timeout(_HANGUP_SECONDS):
                await self._send("m.call.hangup", {"reason": reason})
        except (CallEnded, MatrixError, TimeoutError) as error:
            log.debug("no hangup is sent", cause=type(error).__name__)
        if self._has_answered:
            self._finish(Ending.LINE_FAILED, "we hung up")

    async def _check(self) -> None:
        if self._is_over.is_set():
            raise await self.ended()
        if _is_doubtful(self._ring):
            raise CallEnded(Ending.LINE_FAILED, "the chat is encrypted, and the call was not")

    async def _send(self, kind: str, fields: Json) -> None:
        async def last_check() -> None:
            if self._is_out or kind != "m.call.hangup":
                await self._check()
            self._may_have_answered = True  # A request can fail and still arrive.

        ours = {"call_id": self._invite["call_id"], "party_id": self._party, "version": "1"}
        content = {**fields, **ours, ON_BEHALF_OF: self._ring.room.person}
        part = f"call-{self._party}-{next(self._parts)}"
        await self._ring.account.send(self._ring.room.id, content, part, last_check, kind=kind)


def _description(answer: Json) -> Json:
    return {"type": "answer", "sdp": text_at(answer, "sdp")}

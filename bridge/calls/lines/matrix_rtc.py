"""MatrixRTC calls, as Element Call and Element X make them in their default mode.

    ring ─► the caller's membership ─► tokens ─► LiveKit ─► our membership ─► keys ─► sound

Nobody sees that we pick up until our membership is sent. So all that can fail comes before it, and
leaves the call ringing for the owner.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import structlog

from bridge.calls.lines.rtc_keys import FrameKeys
from bridge.calls.lines.rtc_members import Member, OwnMembership, member_in, service_in
from bridge.calls.lines.rtc_servers import Tunnel, ask_for_access
from bridge.calls.media.process import Media, start_media
from bridge.calls.protocol import Audio, CallEnded, Line, Ring
from bridge.core.calls import Ending
from bridge.core.events import Signal
from bridge.core.ids import RoomKey
from bridge.core.wire import count_at, id_at, text_at
from bridge.matrix.errors import MatrixError
from bridge.matrix.rtc import MEMBER
from bridge.tasks import stop

log = structlog.get_logger()

Result = TypeVar("Result")

ENDPOINT = "bridge.calls.media.livekit_room"
CONNECT_SECONDS = 45.0
CALLER_SECONDS = 15.0
"""For the caller to do their part, once we have joined."""
ABSENCE_SECONDS = 5.0
"""A caller whose network changes leaves LiveKit, and is back within this time."""
SETTLE_SECONDS = 1.0
"""For the caller to take our key and our track. Half of it lets our last word reach them."""
_SUBSCRIBE_SECONDS = 5.0
_CHECK_SECONDS = 0.5

_RINGS = ("m.rtc.notification", "org.matrix.msc4075.rtc.notification")
_OLDER_RINGS = ("m.call.notify", "org.matrix.msc4075.call.notify")
_DECLINES = ("m.rtc.decline", "org.matrix.msc4310.rtc.decline")
_MEMBERSHIPS = (MEMBER, "m.rtc.member", "org.matrix.msc4143.rtc.member")
_USUAL_RING_MILLIS, _LONGEST_RING_MILLIS = 60_000, 120_000
_SAME_RING = timedelta(seconds=10)
_SPARE = timedelta(minutes=2)

_latest: WeakValueDictionary[RoomKey, "_RtcLine"] = WeakValueDictionary()
"""Some clients ring twice for one call, in the older form and in the newer."""


def line_for(ring: Ring) -> Line | None:
    kind, content = ring.signal.kind, ring.signal.content
    style = text_at(content, "notify_type" if kind in _OLDER_RINGS else "notification_type")
    if kind not in (*_RINGS, *_OLDER_RINGS) or style != "ring":
        return None
    if (last := _latest.get(ring.room.key)) and last.is_repeated_by(ring.signal):
        return None
    line = _latest[ring.room.key] = _RtcLine(ring)
    return line


class _RtcLine:
    def __init__(self, ring: Ring) -> None:
        self._ring, self._account, self._room = ring.signal, ring.account, ring.room.id
        self._limits = ring.config.calls
        millis = count_at(ring.signal.content, "lifetime") or _USUAL_RING_MILLIS
        lifetime = timedelta(milliseconds=min(millis, _LONGEST_RING_MILLIS))
        self.rings_until = ring.signal.sent_at + lifetime
        self._keys = FrameKeys(ring.account, self._room, ring.signal.sender)
        self._caller: Member | None = None
        self._owner: asyncio.Future[Member] = asyncio.get_running_loop().create_future()
        self._ending: asyncio.Future[CallEnded] = asyncio.get_running_loop().create_future()
        self._has_happened: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._tasks: list[asyncio.Task[None]] = []

    def is_repeated_by(self, ring: Signal) -> bool:
        is_near = abs(ring.sent_at - self._ring.sent_at) < _SAME_RING
        return ring.kind != self._ring.kind and is_near and not self._ending.done()

    def take(self, signal: Signal) -> None:
        self._keys.take(signal)
        is_membership = signal.kind in _MEMBERSHIPS
        has_joined = is_membership and "application" in signal.content
        if signal.sender == self._account.user:
            is_ours = text_at(signal.content, "device_id") == self._account.device
            if signal.kind in _DECLINES or (has_joined and not is_ours):
                if (owner := member_in(signal)) and not self._owner.done():
                    self._owner.set_result(owner)
                self._end(CallEnded(Ending.OWNER_CAME))
        elif signal.sender == self._ring.sender and is_membership:
            is_this_device = self._caller is None or signal.state_key == self._caller.state_key
            if is_this_device and not has_joined:
                self._end(CallEnded(Ending.CALLER_LEFT))

    async def ended(self) -> CallEnded:
        return await asyncio.shield(self._ending)

    @asynccontextmanager
    async def answered(self) -> AsyncIterator[Audio]:
        async with AsyncExitStack() as stack:
            yield await self._unless_ended(self._pick_up(stack))

    async def _pick_up(self, stack: AsyncExitStack) -> Media:
        is_encrypted = await self._is_encrypted()
        if is_encrypted and not self._ring.was_encrypted:
            raise _failure("the ring was not encrypted, though the room is")
        caller = self._caller = await self._find_caller()
        device_key = await self._device_key_of(caller) if is_encrypted else None
        offered = service_in(await self._account.rtc.transports()) if caller.is_multi_sfu else ""
        service = offered or caller.service
        media = await self._connect(stack, caller, service, is_encrypted=is_encrypted)
        if device_key:  # It must be there before our first word, and their app may be slow.
            await self._keys.give_ours_to(caller)

        membership = OwnMembership(self._account, self._room)
        await membership.prepare()
        stack.push_async_callback(membership.leave)
        stack.push_async_callback(self._stop_tasks)
        await membership.join(service, self._limits.max_duration + _SPARE)
        self._start(membership.keep())
        self._start(self._follow(media))
        if device_key:
            self._start(self._pass_keys(media, device_key))
            self._start(self._let_owner_hear())
            await self._keys.give_ours_to(caller)  # An app may drop the key of a non-member.
            await self._wait_for("key", "the caller's key did not come")
        else:
            self._start(self._end_once_encrypted())
        await self._wait_for("present", "the caller is not on their LiveKit server")
        with suppress(TimeoutError):  # An older server does not say.
            await asyncio.wait_for(self._has_happened["heard"].wait(), _SUBSCRIBE_SECONDS)
        await asyncio.sleep(SETTLE_SECONDS)
        stack.push_async_callback(asyncio.sleep, SETTLE_SECONDS / 2)
        return media

    async def _wait_for(self, name: str, or_else: str) -> None:
        try:
            await asyncio.wait_for(self._has_happened[name].wait(), CALLER_SECONDS)
        except TimeoutError:
            raise _failure(or_else) from None

    async def _find_caller(self) -> Member:
        """A device that has crashed may still seem to be there, so the ring's own comes first."""
        signals = await self._account.rtc.memberships(self._room)
        now = self._account.connection.clock()
        members = [m for m in map(member_in, signals) if m and not m.has_expired(now)]
        theirs = [each for each in members if each.user == self._ring.sender]
        if not theirs:
            raise _failure("the caller's app uses a kind of call that is not supported")
        named = id_at(self._ring.content, "m.relates_to", "event_id")
        caller = max(theirs, key=lambda each: (each.event == named, each.sent_at))
        for each in members:  # A ring whose key was late comes after what followed it.
            is_owner = each.user == self._account.user and each.device != self._account.device
            if is_owner and each.sent_at >= self._ring.sent_at:
                raise CallEnded(Ending.OWNER_CAME)
        if not caller.service:
            raise _failure("the caller names no LiveKit server")
        return caller

    async def _device_key_of(self, caller: Member) -> str:
        if key := await self._account.device_key(caller.user, caller.device):
            return key
        raise _failure("the caller's device has no encryption keys")

    async def _connect(
        self, stack: AsyncExitStack, caller: Member, ours: str, *, is_encrypted: bool
    ) -> Media:
        """We publish on our server, and listen on the caller's. Often they are the same."""
        networks, tunnels = self._limits.private_networks, []
        for service in dict.fromkeys(each.rstrip("/") for each in (caller.service, ours)):
            request = {"room": self._room, "device_id": self._account.device}
            openid = {"openid_token": await self._account.rtc.openid_token()}
            access = await ask_for_access(service, request | openid, networks)
            tunnel = Tunnel(access.url, networks)
            await stack.enter_async_context(tunnel.opened())
            tunnels.append((tunnel, access.token))
        media = await stack.enter_async_context(start_media(ENDPOINT))
        for tunnel, token in tunnels:
            wanted = {
                "url": tunnel.url,
                "token": token,
                "key": self._keys.ours if is_encrypted else None,
                "hears": caller.identity if tunnel is tunnels[0][0] else None,
                "publishes": tunnel is tunnels[-1][0],
            }
            try:
                await media.request("connect", wanted)
            except CallEnded as failure:
                raise tunnel.failure or failure from None
        return media

    async def _follow(self, media: Media) -> None:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(None) as absence:
                async for name, _ in media.events():
                    if name in ("present", "left"):
                        absence.reschedule(
                            loop.time() + ABSENCE_SECONDS if name == "left" else None
                        )
                    if name in ("present", "heard"):
                        self._has_happened[name].set()
        except TimeoutError:
            raise CallEnded(Ending.CALLER_LEFT) from None
        raise await media.ended()

    async def _pass_keys(self, media: Media, device_key: str) -> None:
        while True:
            await media.request("key", await self._keys.next_from(device_key))
            self._has_happened["key"].set()

    async def _let_owner_hear(self) -> None:
        """They then hear the farewell, and their app shows no member whom it cannot decrypt."""
        await self._keys.give_ours_to(await asyncio.shield(self._owner))

    async def _end_once_encrypted(self) -> None:
        while not await self._is_encrypted():  # noqa: ASYNC110 (Nothing announces a new roster.)
            await asyncio.sleep(_CHECK_SECONDS)
        raise _failure("the room was encrypted during the call")

    async def _is_encrypted(self) -> bool:
        roster = await self._account.rosters.get(self._room)
        if self._account.user not in roster.joined:  # The room may be encrypted; we cannot tell.
            raise _failure("not in the room")
        return roster.is_encrypted

    async def _unless_ended(self, work: Awaitable[Result]) -> Result:
        task = asyncio.ensure_future(work)
        either: list[asyncio.Future[Any]] = [task, self._ending]
        try:
            await asyncio.wait(either, timeout=CONNECT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await stop(task)
        if self._ending.done():
            raise self._ending.result()
        if task.cancelled():
            raise _failure("connecting took too long")
        return task.result()

    def _start(self, work: Coroutine[object, None, None]) -> None:
        self._tasks.append(task := asyncio.create_task(work))
        task.add_done_callback(self._task_ended)

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        match None if task.cancelled() else task.exception():
            case CallEnded() as ended:
                self._end(ended)
            case MatrixError() as error:
                self._end(_failure(str(error)))
            case Exception() as error:
                log.error("call failed", exc_info=error)
                self._end(_failure("an internal error"))

    async def _stop_tasks(self) -> None:
        await stop(*self._tasks)

    def _end(self, ended: CallEnded) -> None:
        if not self._ending.done():
            self._ending.set_result(ended)


def _failure(cause: str) -> CallEnded:
    return CallEnded(Ending.LINE_FAILED, cause)

"""Who is in a MatrixRTC call: reading the others' memberships, and holding our own."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import structlog

from bridge.calls.protocol import CallEnded
from bridge.core.calls import Ending
from bridge.core.events import Signal
from bridge.core.ids import DeviceId, EventId, RoomId, UserId
from bridge.core.wire import Json, count_at, id_at, objects_at, text_at
from bridge.matrix.account import Account
from bridge.matrix.errors import Denied, MatrixError, Unreachable
from bridge.matrix.rtc import MEMBER

log = structlog.get_logger()

SESSION = {"application": "m.call", "call_id": "", "scope": "m.room"}
"""What marks a room's one call."""
_USUAL_MILLIS = 4 * 3600 * 1000
_DELAY_SECONDS = 20.0
"""The homeserver leaves for us this long after our last sign of life."""
_LEAVE_SECONDS = 3.0


@dataclass(frozen=True, slots=True)
class Member:
    user: UserId
    device: DeviceId
    event: EventId
    state_key: str
    sent_at: datetime
    lasts_millis: int
    service: str = field(repr=False)
    """The JWT service of the server on which they publish."""
    is_multi_sfu: bool
    """They listen to each member on that member's server. An older client uses one for all."""

    @property
    def identity(self) -> str:
        return f"{self.user}:{self.device}"

    def has_expired(self, now: datetime) -> bool:
        return (now - self.sent_at) / timedelta(milliseconds=1) > self.lasts_millis


def member_in(signal: Signal) -> Member | None:
    """None for anything but a join of the room's call."""
    content, device = signal.content, DeviceId(id_at(signal.content, "device_id"))
    is_call = text_at(content, "application") == "m.call" and not text_at(content, "call_id")
    if signal.kind != MEMBER or signal.state_key is None or not (is_call and device):
        return None
    return Member(
        signal.sender,
        device,
        signal.id,
        signal.state_key,
        signal.sent_at,
        count_at(content, "expires") or _USUAL_MILLIS,
        service_in(objects_at(content, "foci_preferred")),
        text_at(content, "focus_active", "focus_selection") == "multi_sfu",
    )


def service_in(transports: Sequence[Json]) -> str:
    usable = (each for each in transports if each.get("type") == "livekit")
    return text_at(next(usable, {}), "livekit_service_url")


class OwnMembership:
    def __init__(self, account: Account, room: RoomId) -> None:
        self._rtc, self._room, self._device = account.rtc, room, account.device
        self._key = f"_{account.user}_{self._device}_m.call"
        self.identity = f"{account.user}:{self._device}"
        self._delayed_leave = ""

    async def prepare(self) -> None:
        """This comes before the join, so that no crash can leave us in the call."""
        self._delayed_leave = await self._rtc.leave_later(self._room, self._key, _DELAY_SECONDS)

    async def join(self, service: str, lasts: timedelta) -> None:
        transport = {"type": "livekit", "livekit_service_url": service, "livekit_alias": self._room}
        content = SESSION | {
            "device_id": self._device,
            "membershipID": self.identity,
            "expires": lasts // timedelta(milliseconds=1),
            "m.call.intent": "audio",
            "focus_active": {"type": "livekit", "focus_selection": "multi_sfu"},
            "foci_preferred": [transport],
        }
        try:
            await self._rtc.set_membership(self._room, self._key, content)
        except Denied as refusal:
            cause = f"the room does not let you join its calls: {refusal}"
            raise CallEnded(Ending.LINE_FAILED, cause) from None

    async def keep(self) -> None:
        """Put the delayed leave off, for ever."""
        while self._delayed_leave:
            await asyncio.sleep(_DELAY_SECONDS / 4)
            try:
                with suppress(Unreachable):
                    await self._rtc.change_delayed(self._delayed_leave, "restart")
            except Denied:
                raise CallEnded(Ending.LINE_FAILED, "the homeserver took us for gone") from None

    async def leave(self) -> None:
        """A delayed leave that stayed would end this device's next call."""
        try:
            async with asyncio.timeout(_LEAVE_SECONDS):
                await self._rtc.set_membership(self._room, self._key, {})
                if self._delayed_leave:
                    await self._rtc.change_delayed(self._delayed_leave, "cancel")
        except (MatrixError, TimeoutError) as error:
            log.warning("a call was not left cleanly", cause=type(error).__name__)

"""Having one of the owner's own clients verify a linked device, and so sign it.

A verification lives in memory only: its secret is not to be stored, and a new one is quick.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from enum import StrEnum
from uuid import uuid4

from bridge.core.clock import Clock
from bridge.core.ids import UserId
from bridge.core.wire import Json, number_at, object_at, text_at, texts_at
from bridge.matrix.crypto.olm import Olm
from bridge.matrix.crypto.peers import Peers
from bridge.matrix.crypto.sas import METHOD, Comparison, Stage

PREFIX = "m.key.verification."
_LIFETIME = timedelta(minutes=10)
_OVER = (Stage.DONE, Stage.CANCELLED)


class Cancelled(StrEnum):
    """Why a verification has ended early."""

    DECLINED = "declined"
    TIMED_OUT = "timed_out"
    MISMATCH = "mismatch"
    UNSUPPORTED = "unsupported"


_BY_CODE = {
    "m.timeout": Cancelled.TIMED_OUT,
    **dict.fromkeys(("m.user", "m.accepted"), Cancelled.DECLINED),
    **dict.fromkeys(
        # The last is how nheko spells the one before it.
        ("m.mismatched_sas", "m.mismatched_commitment", "m.key_mismatch", "m.key_match"),
        Cancelled.MISMATCH,
    ),
}

Show = Callable[[Sequence[tuple[str, str]] | Cancelled], Awaitable[None]]
"""Show the owner these emoji, or tell them why there will be none."""


class Verification:
    def __init__(self, olm: Olm, peers: Peers, show: Show, clock: Clock) -> None:
        self._olm = olm
        self._peers = peers
        self._show = show
        self._clock = clock
        self._user = UserId(olm.user_id)
        self._requested: tuple[str, list[str]] | None = None
        self._comparison: Comparison | None = None
        self._began = clock()
        self._one_at_a_time = asyncio.Lock()

    @property
    def is_under_way(self) -> bool:
        is_over = self._comparison is None or self._comparison.stage in _OVER
        return bool(self._requested or not is_over) and self._clock() < self._began + _LIFETIME

    async def request(self) -> None:
        """Ask all of the owner's other devices."""
        async with self._one_at_a_time:
            await self._abandon()
            devices = [device.id for device in await self._peers.devices_of(self._user)]
            self._requested = transaction, _ = uuid4().hex, devices
            self._began = self._clock()
            sent_at = int(self._clock().timestamp() * 1000)
            await self._send("request", devices, self._hello(transaction) | {"timestamp": sent_at})

    async def answer(self, *, is_match: bool) -> bool:
        """Pass on the owner's answer. False if no emoji are waiting for it."""
        async with self._one_at_a_time:
            comparison = self._comparison
            is_fresh = self._clock() < self._began + _LIFETIME
            if not (comparison and comparison.stage is Stage.COMPARING and is_fresh):
                return False
            if is_match:
                comparison.confirm()
            else:
                comparison.cancel("m.mismatched_sas")
            await self._send_outgoing(comparison)
            return True

    async def receive(self, event: Json) -> None:
        if event.get("sender") != self._user:  # Only the owner can sign the device.
            return
        step, content = text_at(event, "type").removeprefix(PREFIX), object_at(event, "content")
        transaction = text_at(content, "transaction_id")
        async with self._one_at_a_time:
            if self._comparison and self._comparison.transaction == transaction:
                await self._advance(self._comparison, step, content)
            elif step == "request" and self._is_recent(content):
                if comparison := await self._begin(content):
                    await self._send("ready", [comparison.theirs], self._hello(transaction))
            elif step == "ready" and self._requested and self._requested[0] == transaction:
                await self._start(content, asked=self._requested[1])
            elif step == "cancel" and self._requested and self._requested[0] == transaction:
                await self._decline(content, asked=self._requested[1])

    async def _decline(self, cancel: Json, asked: list[str]) -> None:
        """The owner's no goes for all of their devices. Any other refusal is one device's own."""
        if cancel.get("code") == "m.user":
            self._requested = None
            await self._send("cancel", asked, cancel)
            await self._show(Cancelled.DECLINED)

    async def _start(self, ready: Json, asked: list[str]) -> None:
        if comparison := await self._begin(ready):
            comparison.start()
            await self._send_outgoing(comparison)
            others = [device for device in asked if device != comparison.theirs]
            taken = {"transaction_id": comparison.transaction, "code": "m.accepted", "reason": ""}
            await self._send("cancel", others, taken)

    async def _begin(self, content: Json) -> Comparison | None:
        ours, theirs = self._olm.device_id, text_at(content, "from_device")
        keys = {device.id: device.ed25519 for device in await self._peers.devices_of(self._user)}
        if theirs not in keys:
            return None
        if METHOD not in texts_at(content, "methods"):
            await self._show(Cancelled.UNSUPPORTED)
            return None
        await self._abandon()
        keys[ours] = self._olm.ed25519
        transaction = text_at(content, "transaction_id")
        self._comparison = Comparison(transaction, self._user, (ours, theirs), keys)
        self._requested, self._began = None, self._clock()
        return self._comparison

    async def _advance(self, comparison: Comparison, step: str, content: Json) -> None:
        before = comparison.stage
        comparison.receive(step, content)
        await self._send_outgoing(comparison)
        if comparison.stage is not before and comparison.stage is Stage.COMPARING:
            await self._show(comparison.emoji)
        elif comparison.stage is not before and comparison.stage is Stage.CANCELLED:
            await self._show(_cause(comparison.code))

    async def _abandon(self) -> None:
        comparison, self._comparison = self._comparison, None
        if comparison and comparison.stage not in _OVER:
            comparison.cancel("m.user")
            await self._send_outgoing(comparison)

    def _is_recent(self, request: Json) -> bool:
        age = self._clock().timestamp() - (number_at(request, "timestamp") or 0) // 1000
        return abs(age) < _LIFETIME.total_seconds()

    def _hello(self, transaction: str) -> Json:
        device = self._olm.device_id
        return {"from_device": device, "methods": [METHOD], "transaction_id": transaction}

    async def _send_outgoing(self, comparison: Comparison) -> None:
        while comparison.outgoing:
            step, content = comparison.outgoing[0]
            await self._send(step, [comparison.theirs], content)
            del comparison.outgoing[0]

    async def _send(self, step: str, devices: list[str], content: Json) -> None:
        if devices:
            await self._peers.send(PREFIX + step, {self._user: dict.fromkeys(devices, content)})


def _cause(code: str) -> Cancelled:
    """Any other code means that the two sides do not understand each other."""
    return _BY_CODE.get(code, Cancelled.UNSUPPORTED)

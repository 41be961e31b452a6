"""The keys of a MatrixRTC call's frames. Each member sends their own to the others, by Olm."""

import asyncio
import secrets
import time
from base64 import b64encode
from collections import deque

from unpaddedbase64 import decode_base64

from bridge.calls.lines.rtc_members import SESSION, Member
from bridge.core.events import Signal
from bridge.core.ids import RoomId, UserId
from bridge.core.wire import Json, count_at, text_at
from bridge.matrix.account import Account
from bridge.matrix.events import CALL_KEYS

_LAST_INDEX = 255
_MOST_WAITING = 256
_KEY_BYTES = (16, 32)


class FrameKeys:
    def __init__(self, account: Account, room: RoomId, caller: UserId) -> None:
        self.ours = b64encode(secrets.token_bytes(16)).decode()
        self._account, self._room, self._caller = account, room, caller
        self._waiting: deque[tuple[str, Json]] = deque(maxlen=_MOST_WAITING)
        self._has_come = asyncio.Event()

    def take(self, signal: Signal) -> None:
        """It is kept until the caller's membership says which device is to be believed."""
        if signal.kind != CALL_KEYS or not signal.device_key or signal.sender != self._caller:
            return
        index = count_at(signal.content, "keys", "index")
        try:
            key = decode_base64(text_at(signal.content, "keys", "key"))
        except ValueError:
            return
        if index is not None and index <= _LAST_INDEX and len(key) in _KEY_BYTES:
            entry = {"index": index, "key": b64encode(key).decode()}
            self._waiting.append((signal.device_key, entry))
            self._has_come.set()

    async def next_from(self, device_key: str) -> Json:
        """The `key` and `index` that the device with this Curve25519 key has sent next."""
        while True:
            while self._waiting:
                sender, entry = self._waiting.popleft()
                if sender == device_key:
                    return entry
            self._has_come.clear()
            await self._has_come.wait()

    async def give_ours_to(self, member: Member) -> None:
        account = self._account
        content = {
            "keys": {"index": 0, "key": self.ours},
            "room_id": self._room,
            "member": {
                "id": f"{account.user}:{account.device}",
                "claimed_device_id": account.device,
            },
            "session": SESSION,
            "sent_ts": round(time.time() * 1000),
        }
        await account.send_to_device(member.user, member.device, CALL_KEYS, content)

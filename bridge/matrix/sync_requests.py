"""Asking for a `/sync`, and knowing how old its answer is."""

import math
import time
from dataclasses import dataclass
from urllib.parse import quote
from uuid import uuid4

from nio import Api

from bridge.core.wire import Json, text_at
from bridge.matrix.client import Client
from bridge.matrix.direct import DIRECT
from bridge.matrix.errors import MatrixError, Unreachable
from bridge.matrix.rosters import ROSTER_EVENTS

LONG_POLL_SECONDS = 20.0
FIRST_DEADLINE, _LONGEST_DEADLINE = 60.0, 900.0
"""For catching up. An attempt gets twice as long as the last one took."""
TIMELINE_LENGTH = 20
"""For each room. A sync is read whole, and what it leaves out is read page by page."""
_POLL_MARGIN_SECONDS = 15.0
_PROMPT_SECONDS = 10.0
_NOTHING = {"not_types": ["*"]}


@dataclass(frozen=True, slots=True)
class SyncTimes:
    """The times of a sync, by the monotonic clock."""

    asked_at: float = -math.inf
    answered_at: float = -math.inf


@dataclass(frozen=True, slots=True)
class _Unanswered:
    since: str | None
    filter: Json
    asked_at: float


class SyncRequests:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._filter_id = ""
        self._unanswered: _Unanswered | None = None
        self._deadline = FIRST_DEADLINE

    async def wait_for_news(self, since: str) -> tuple[SyncTimes, Json]:
        asked_at, usual = time.monotonic(), await self._usual_filter()
        seconds = LONG_POLL_SECONDS + _POLL_MARGIN_SECONDS
        try:
            answer = await self._sync(since, usual, LONG_POLL_SECONDS, seconds)
        except MatrixError:
            self._filter_id = ""  # The server may have lost it.
            raise
        return SyncTimes(asked_at, time.monotonic()), answer

    async def catch_up(self, since: str | None, seconds: float | None) -> tuple[SyncTimes, Json]:
        """A sync that waits for nothing, though a large account's can take minutes.

        Synapse keeps its work for whoever repeats the very same request, so a failed one is
        repeated. That answer may be as old as the first attempt.
        """
        began, request = time.monotonic(), self._unanswered
        if request is None or request.since != since:
            fresh = _filter(is_first=not since, is_fresh=True)
            request = self._unanswered = _Unanswered(since, fresh, began)
        try:
            answer = await self._sync(since, request.filter, 0, seconds or self._deadline)
        finally:
            taken = time.monotonic() - began
            self._deadline = min(max(FIRST_DEADLINE, 2 * taken), _LONGEST_DEADLINE)
        self._unanswered, self._deadline = None, FIRST_DEADLINE
        is_prompt = request.asked_at == began and taken < _PROMPT_SECONDS
        return SyncTimes(request.asked_at, began + taken if is_prompt else request.asked_at), answer

    async def _sync(
        self, since: str | None, wanted: Json | str, wait: float, seconds: float
    ) -> Json:
        # The timeout is sent even if it is 0, since some servers' default is 30 seconds.
        return await self._client.call(
            Api.sync,
            since,
            timeout=round(wait * 1000),
            filter=wanted,
            set_presence="offline",
            seconds=seconds,
        )

    async def _usual_filter(self) -> str:
        """The filter's id. Synapse spends milliseconds validating a filter that is sent whole."""
        if not self._filter_id:
            path = f"/user/{quote(self._client.user_id, safe='')}/filter"
            stored = await self._client.request("POST", path, _filter())
            if not (filter_id := text_at(stored, "filter_id")):
                raise Unreachable("a filter without an id")
            self._filter_id = filter_id
        return self._filter_id


def _filter(*, is_first: bool = False, is_fresh: bool = False) -> Json:
    # Synapse answers a repeated request from a cache for two minutes, which would make an account
    # that has just restarted look caught up. A filter that was never seen before misses the cache.
    presence = {"not_types": ["*", uuid4().hex]} if is_fresh else _NOTHING
    return {
        "presence": presence,
        "account_data": {"types": [DIRECT]},
        "room": {
            "ephemeral": {"types": ["m.typing"]},
            "account_data": _NOTHING,
            "state": _NOTHING if is_first else {"types": ROSTER_EVENTS},
            "timeline": {"limit": 1 if is_first else TIMELINE_LENGTH},
        },
    }
